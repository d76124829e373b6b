package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/tool"
)

// A Definition is what a server says of a tool.
type Definition struct {
	Description    string `json:"description"`
	Schema         string `json:"schema"`
	ClaimsReadOnly bool   `json:"claimsReadOnly"`
}

// A Tool is a server's tool, pinned as it was first seen or last accepted.
type Tool struct {
	// Name is the server's name for it, and Catalog the model's.
	Name    string `json:"name"`
	Catalog string `json:"catalog,omitempty"`
	Definition
	// ReadOnly is set once the owner has accepted the claim.
	ReadOnly bool `json:"readOnly"`
	// Changed is what the server says now, if that differs. The tool cannot be used meanwhile.
	Changed *Definition `json:"changed,omitempty"`
	// Gone tools keep their pin, so that taking one away and back again changes nothing.
	Gone bool `json:"gone,omitempty"`
}

// Now returns what the server last said of the tool.
func (t Tool) Now() Definition { return *cmp.Or(t.Changed, &t.Definition) }

// edition stands for exactly this tool as it is defined.
func (t Tool) edition() string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", t.Name, t.Description, t.Schema)))
}

// A record holds a server's tools by name. They are nil if it was never asked.
type record struct {
	Tools map[string]Tool `json:"tools"`
}

// fileName spells a server's name for the disk, the same whatever other servers there are.
func fileName(server string) string {
	return tool.Spell(server, 24, func(spelled string) bool { return spelled != server })
}

func (m *Servers) recordPath(server string) string {
	return filepath.Join(m.Policy.Home.Extensions(), fileName(server)+".tools.json")
}

func (m *Servers) decodeRecord(server string, data []byte) (r record, err error) {
	if len(data) > 0 && json.Unmarshal(data, &r) != nil {
		err = fmt.Errorf("%s is damaged; delete it and run `weft extensions review %s`", m.recordPath(server), server)
	}
	return r, err
}

func (m *Servers) record(server string) (record, error) {
	data, err := os.ReadFile(m.recordPath(server))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return record{}, err
	}
	return m.decodeRecord(server, data)
}

// update applies change to a server's record, and writes it if that made a difference.
func (m *Servers) update(server string, change func(map[string]Tool)) (record, error) {
	changed := func(old record) record {
		now := record{map[string]Tool{}}
		maps.Copy(now.Tools, old.Tools)
		change(now.Tools)
		return now
	}
	r, err := m.record(server)
	if err != nil || reflect.DeepEqual(r, changed(r)) {
		return r, err
	}
	if err := os.MkdirAll(m.Policy.Home.Extensions(), 0o700); err != nil {
		return r, err
	}
	err = disk.Update(m.recordPath(server), m.Policy.Home.EditLock(), func(data []byte) ([]byte, error) {
		old, err := m.decodeRecord(server, data)
		if err != nil {
			return nil, err
		}
		r = changed(old)
		return json.MarshalIndent(r, "", "  ")
	})
	return r, err
}

// observe records what a server lists now.
func (m *Servers) observe(server string, listed map[string]Definition) (record, error) {
	return m.update(server, func(tools map[string]Tool) {
		for name, t := range tools {
			now, there := listed[name]
			if t.Gone, t.Changed = !there, nil; there && now != t.Definition {
				t.Changed = &now
			}
			tools[name] = t
		}
		for name, now := range listed {
			if _, known := tools[name]; !known && len(tools) < 2*maxTools {
				tools[name] = Tool{Name: name, Definition: now}
			}
		}
	})
}

// offered lists the tools that a server has and the settings allow, each with a name of its own for the catalog.
func (m *Servers) offered(server string, r record) (tools []Tool) {
	labels, only := m.labels(), m.Settings().MCPServers[server].EnabledTools
	start, used := prefix+labels[server]+"_", map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(r.Tools)) {
		t := r.Tools[name]
		t.Catalog = start + tool.Spell(name, 64-len(start), func(spelled string) bool {
			_, exact := r.Tools[spelled]
			return used[start+spelled] || exact && spelled != name || owner(labels, start+spelled) != server
		})
		if !used[t.Catalog] && !t.Gone && (only == nil || t.among(only)) {
			tools = append(tools, t)
		}
		used[t.Catalog] = true
	}
	return tools
}

func (t Tool) among(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name == "*" || name == t.Name || name == t.Catalog })
}

// Review starts a server, enabled or not, and returns its tools as they are now.
func (m *Servers) Review(ctx context.Context, name string) ([]Tool, error) {
	s, err := m.server(name)
	if err != nil {
		return nil, err
	}
	now, err := s.list(ctx)
	return m.offered(name, now), err
}

// Accept pins tools exactly as Review showed them, and believes their claims to be read-only if told to.
func (m *Servers) Accept(name string, shown []Tool, believe bool) error {
	_, err := m.update(name, func(tools map[string]Tool) {
		for _, t := range shown {
			tools[t.Name] = Tool{Name: t.Name, Definition: t.Now(), ReadOnly: believe && t.Now().ClaimsReadOnly}
		}
	})
	return err
}

// Forget removes what Weft keeps for a server: its pins, its sign-in and its private folder.
func (m *Servers) Forget(name string) error {
	return errors.Join(os.RemoveAll(m.recordPath(name)), os.RemoveAll(m.private(name)), m.SignOut(name))
}
