package mcp

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
)

// A Status describes a server without starting it. It holds no variable's value.
type Status struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
	// State is disabled, idle (it starts when needed), running, failed or review.
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
	// Program is set for a local server, and Host for a remote one.
	Program   string            `json:"program,omitempty"`
	Host      string            `json:"host,omitempty"`
	Trusted   bool              `json:"trusted"`
	Variables []string          `json:"variables,omitempty"`
	Paths     map[string]string `json:"paths,omitempty"`
	Hosts     []string          `json:"hosts,omitempty"`
	// Tools are as last listed.
	Tools    []Tool    `json:"tools"`
	Findings []Finding `json:"findings"`
}

// A Finding is something about an entry that the owner should look at.
type Finding struct {
	Server string `json:"server"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Fails says that an audit does not pass with it.
	Fails bool `json:"fails"`
}

// NoPolicy is the Code of an entry whose variables the owner has not decided on.
const NoPolicy = "missing-environment-policy"

// List describes every server in the settings, by name.
func (m *Servers) List() []Status {
	list, entries := []Status{}, m.Settings().MCPServers
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		status := Status{
			Name: name, Enabled: entry.On(), State: "idle", Program: entry.Command, Trusted: entry.Trusted, Paths: entry.Paths, Hosts: entry.Hosts,
			Variables: slices.Concat(slices.Sorted(maps.Keys(entry.Env)), entry.EnvAllowlist),
		}
		if address, err := url.Parse(entry.URL); err == nil {
			status.Host = address.Host
		}
		known, err := m.record(name)
		status.Tools = append([]Tool{}, m.offered(name, known)...)
		status.Findings = m.audit(name, status.Tools)
		m.mu.Lock()
		s := m.servers[name]
		m.mu.Unlock()
		if err == nil && s != nil {
			err = s.failure()
		}
		switch {
		case !entry.On():
			status.State = "disabled"
		case err != nil:
			status.State, status.Problem = "failed", m.Secrets.Redact(err.Error())
		case slices.ContainsFunc(status.Tools, func(t Tool) bool { return t.Changed != nil }):
			status.State, status.Problem = "review", fmt.Sprintf("tools have changed; run `weft extensions review %s`", name)
		case s != nil && s.up():
			status.State = "running"
		}
		list = append(list, status)
	}
	return list
}

func (m *Servers) audit(name string, tools []Tool) []Finding {
	found := []Finding{}
	add := func(fails bool, code, format string, args ...any) {
		found = append(found, Finding{name, code, fmt.Sprintf(format, args...), fails})
	}
	entry := m.Settings().MCPServers[name]
	expanded, unset := m.expand(entry)
	if (entry.Command == "") == (entry.URL == "") {
		add(true, "invalid-entry", "it needs either a command or a url")
	}
	if entry.Command != "" && entry.EnvAllowlist == nil {
		add(true, NoPolicy, "it has no envAllowlist, so it gets none of your variables; decide with `weft extensions migrate %s`", name)
	}
	for _, path := range append(mentioned(expanded), expanded.Cwd) {
		if info, err := os.Stat(path); err == nil && (path == expanded.Cwd || !info.IsDir()) && m.Policy.Writable(path) {
			add(true, "writable-code", "the agent can change %s, and so what the server runs; move it out of the workspace", path)
		}
	}
	if len(unset) > 0 {
		add(false, "unset-variable", "it cannot start without %s; see `weft secret set`", strings.Join(unset, ", "))
	}
	if len(TakeSecrets(name, &entry)) > 0 {
		add(false, "secret-in-settings", "config.json holds a key; save it with `weft secret set NAME`, and write ${NAME} there")
	}
	if entry.Trusted && entry.Command != "" {
		add(false, "trusted", "it runs unconfined, with all your rights")
	}
	if len(entry.AutoApprove) > 0 {
		add(false, "auto-approved", "these never ask: %s", strings.Join(entry.AutoApprove, ", "))
	}
	for _, t := range tools {
		if t.Changed != nil {
			add(false, "changed-tool", "%s has changed; run `weft extensions review %s`", t.Catalog, name)
		}
	}
	return found
}
