// Package mcp offers the tools of the owner's MCP servers, through the catalog
// and the gate. A server starts when it is first needed, and all conversations share it.
package mcp

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/text"
	"example.com/weft/internal/tool"
)

// Options are what Servers are built from.
type Options struct {
	Settings func() *config.Settings
	Secrets  *secret.Env
	Policy   tool.Policy
	Network  *egress.Gate
}

// Servers is a tool.Source. It is safe for concurrent use.
type Servers struct {
	Options
	// SignIn, if set before any use, sends the owner to a server's sign-in page.
	SignIn SignIn

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	mu      sync.Mutex
	servers map[string]*server
}

// New starts nothing.
func New(options Options) *Servers {
	m := &Servers{Options: options, servers: map[string]*server{}}
	m.life, m.stop = context.WithCancel(context.Background())
	return m
}

// Close stops every server, and returns once they have gone.
func (m *Servers) Close() error {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.running.Wait()
	return nil
}

// Refresh stops the servers that the settings no longer describe, once their
// calls are done, and has those that failed tried again at their next use.
func (m *Servers) Refresh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, s := range m.servers {
		if entry := m.Settings().MCPServers[name]; !entry.On() || !s.describes(entry) || s.failure() != nil {
			s.retire()
			delete(m.servers, name)
		}
	}
}

// server returns the one that the settings describe now, enabled or not.
func (m *Servers) server(name string) (*server, error) {
	entry, ok := m.Settings().MCPServers[name]
	if !ok {
		return nil, fmt.Errorf("no MCP server is named %q; `weft extensions` lists them", name)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if old := m.servers[name]; old != nil && old.describes(entry) {
		return old, nil
	} else if old != nil {
		old.retire()
	}
	s := &server{Servers: m, name: name}
	s.entry, s.unset = m.expand(entry)
	m.servers[name] = s
	return s, nil
}

const prefix = "mcp_"

// Prefix starts the name of each server's tools.
func (*Servers) Prefix() string { return prefix }

// labels gives each server's name as its tools' names have it.
func (m *Servers) labels() map[string]string {
	entries, labels := m.Settings().MCPServers, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		labels[name] = tool.Spell(name, 24, func(spelled string) bool {
			_, exact := entries[spelled]
			return spelled != name && (exact || slices.Contains(slices.Collect(maps.Values(labels)), spelled))
		})
	}
	return labels
}

// owner returns the server that a tool's name belongs to: the one with the longest label that fits.
func owner(labels map[string]string, toolName string) (name string) {
	for candidate, label := range labels {
		if strings.HasPrefix(toolName, prefix+label+"_") && len(label) > len(labels[name]) {
			name = candidate
		}
	}
	return name
}

func (m *Servers) enabled() []string {
	entries := m.Settings().MCPServers
	return slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(name string) bool { return !entries[name].On() })
}

// Hint names the enabled servers.
func (m *Servers) Hint() string {
	if names := m.enabled(); len(names) > 0 {
		return "find_tools also finds the tools of: " + tool.Some(names, 200) + "."
	}
	return ""
}

// Tools returns the enabled servers' tools as they were last listed. It starts
// only a server that has never been asked.
func (m *Servers) Tools(ctx context.Context) (tools []tool.Tool, problems []string) {
	var mu sync.Mutex
	var listing sync.WaitGroup
	for _, name := range m.enabled() {
		listing.Go(func() {
			found, problem := m.toolsOf(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			if tools = append(tools, found...); problem != "" {
				problems = append(problems, problem)
			}
		})
	}
	listing.Wait()
	slices.SortFunc(tools, func(a, b tool.Tool) int { return strings.Compare(a.Name, b.Name) })
	slices.Sort(problems)
	return tools, problems
}

func (m *Servers) toolsOf(ctx context.Context, name string) (tools []tool.Tool, problem string) {
	s, err := m.server(name)
	var known record
	if err == nil {
		known, err = m.record(name)
	}
	if err == nil && known.Tools == nil {
		known, err = s.list(ctx)
	} else if err == nil && s.up() {
		brief, cancel := context.WithTimeout(ctx, 2*time.Second) // it may be busy with a call
		defer cancel()
		if now, err := s.list(brief); err == nil {
			known = now
		}
	}
	if err != nil { // it quotes the server, so the model is not told
		slog.Warn("an MCP server's tools could not be listed", "error", err)
		return nil, fmt.Sprintf("The MCP server %s cannot be used now; `weft extensions review %[1]s` says why.", name)
	}
	for _, t := range m.offered(name, known) {
		if t.Changed != nil {
			problem = fmt.Sprintf("Tools of %s have changed, and are left out until the owner runs `weft extensions review %[1]s`.", name)
		} else {
			tools = append(tools, s.tool(t))
		}
	}
	return tools, problem
}

// Tool returns a tool by its name in the catalog.
func (m *Servers) Tool(ctx context.Context, toolName string) (tool.Tool, error) {
	name := owner(m.labels(), toolName)
	if name == "" {
		return tool.Tool{}, fmt.Errorf("no tool is named %q; search with find_tools", text.Head(toolName, 100))
	}
	if !m.Settings().MCPServers[name].On() {
		return tool.Tool{}, fmt.Errorf("the MCP server %s is not enabled; the owner can run `weft extensions enable %[1]s`", name)
	}
	s, err := m.server(name)
	if err != nil {
		return tool.Tool{}, err
	}
	known, err := m.record(name)
	if err != nil {
		return tool.Tool{}, err
	}
	wanted := func(t Tool) bool { return t.Catalog == toolName && t.Changed == nil }
	if !slices.ContainsFunc(m.offered(name, known), wanted) {
		if known, err = s.list(ctx); err != nil {
			return tool.Tool{}, err
		}
	}
	var names []string
	for _, t := range m.offered(name, known) {
		if names = append(names, t.Catalog); wanted(t) {
			return s.tool(t), nil
		} else if t.Catalog == toolName {
			return tool.Tool{}, errChanged(name)
		}
	}
	return tool.Tool{}, fmt.Errorf("%s has no tool named %q; the nearest is %s", name, text.Head(toolName, 100), text.Nearest(toolName, names))
}

func errChanged(server string) error {
	return fmt.Errorf("this tool's definition has changed; it cannot be used until the owner runs `weft extensions review %s`", server)
}
