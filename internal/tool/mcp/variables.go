package mcp

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/weft/internal/config"
	"example.com/weft/internal/secret"
)

// reference matches ${NAME}, ${env:NAME} and ${NAME:-default}.
var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{(?:env:)?([A-Za-z_]\w*)(:-[^}]*)?\}`) })

// expand returns an entry as it is run: its variables filled in, and those of
// the allowlist added to Env. It names the variables that have no value.
func (m *Servers) expand(entry config.MCPServer) (_ config.MCPServer, unset []string) {
	fill := func(s string) string {
		return reference().ReplaceAllStringFunc(s, func(found string) string {
			parts := reference().FindStringSubmatch(found)
			value := m.Secrets.Get(parts[1])
			if value == "" && parts[2] == "" {
				unset = append(unset, parts[1])
			}
			return cmp.Or(value, strings.TrimPrefix(parts[2], ":-"))
		})
	}
	path := func(s string) string {
		if s = fill(s); strings.HasPrefix(s, "~/") {
			if expanded, err := config.ExpandPath(s); err == nil {
				return expanded
			}
		}
		return s
	}
	env, headers := map[string]string{}, map[string]string{}
	for _, name := range entry.EnvAllowlist {
		if value := m.Secrets.Get(name); value != "" {
			env[name] = value
		}
	}
	for name, value := range entry.Env {
		env[name] = fill(value)
	}
	for name, value := range entry.Headers {
		headers[name] = fill(value)
	}
	entry.Env, entry.Headers, entry.Args = env, headers, slices.Clone(entry.Args)
	for i, arg := range entry.Args {
		entry.Args[i] = path(arg)
	}
	entry.Command, entry.Cwd, entry.URL = path(entry.Command), path(entry.Cwd), fill(entry.URL)
	entry.OAuth.ClientID, entry.OAuth.ClientSecret = fill(entry.OAuth.ClientID), fill(entry.OAuth.ClientSecret)
	// These say nothing of how it runs, so a change needs no restart.
	entry.Enabled, entry.Disabled, entry.EnabledTools, entry.AutoApprove = false, false, nil, nil
	slices.Sort(unset)
	return entry, slices.Compact(unset)
}

// isSecret goes by the name of a variable or a header.
func isSecret(name, value string) bool {
	return len(value) >= 8 && (secret.Named(name) || strings.EqualFold(name, "Authorization") || strings.EqualFold(name, "Cookie"))
}

// mask hides the secrets that were written into the entry itself, which the redactor does not know.
func (s *server) mask(said string) string {
	for _, values := range []map[string]string{s.entry.Env, s.entry.Headers} {
		for name, value := range values {
			if value = strings.TrimPrefix(value, "Bearer "); isSecret(name, value) {
				said = strings.ReplaceAll(said, value, secret.Mask+name+"]")
			}
		}
	}
	return said
}

// TakeSecrets moves the secrets written into an entry out of it, leaving ${NAME}
// in their place, and returns them by name.
func TakeSecrets(server string, entry *config.MCPServer) map[string]string {
	taken := map[string]string{}
	entry.Env, entry.Headers = maps.Clone(entry.Env), maps.Clone(entry.Headers)
	for _, values := range []map[string]string{entry.Env, entry.Headers} {
		for name, value := range values {
			if bare := strings.TrimPrefix(value, "Bearer "); isSecret(name, bare) && !strings.Contains(value, "${") {
				variable := variableFor(server, name)
				taken[variable], values[name] = bare, strings.TrimSuffix(value, bare)+"${"+variable+"}"
			}
		}
	}
	return taken
}

// variableFor names a secret of one server in .env.
func variableFor(server, what string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper("MCP_"+fileName(server)+"_"+what))
}
