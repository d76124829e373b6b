package migrate

import (
	"cmp"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"example.com/weft/internal/config"
)

type server struct {
	name string
	config.MCPServer
}

// serversAt reads MCP servers in any of the sources' spellings. They arrive
// disabled, and each secret in them becomes a key that they refer to. Paths gives values to placeholders.
func (r *run) serversAt(all tree, paths *strings.Replacer) {
	for _, name := range all.keys() {
		t := all.member(name)
		s := server{name: cmp.Or(slug(name), "server")}
		for slices.ContainsFunc(r.setup.servers, func(other server) bool { return other.name == s.name }) {
			s.name += "-2"
		}
		value := func(label, written string, secret bool) string {
			if paths != nil {
				written = paths.Replace(written)
			}
			return r.withoutSecret("MCP_"+s.name+"_"+label, written, secret)
		}
		s.Command, s.Cwd, s.URL = value("command", t.get("command"), false), value("cwd", t.get("cwd", "workingDirectory"), false), value("url", t.get("url", "httpUrl"), false)
		if s.Command+s.URL == "" {
			r.skip(servers, name, "it has neither a command nor an address")
			continue
		}
		if strings.EqualFold(t.get("type", "transport"), "sse") {
			s.Type = "sse"
		}
		previous := ""
		for i, arg := range t.at("args").list() {
			label := "arg" + strconv.Itoa(i+1)
			if at := strings.IndexAny(arg, "=:"); at > 0 && secretName(arg[:at]) && !strings.ContainsAny(arg[:at], "/@") {
				s.Args = append(s.Args, arg[:at+1]+value(label, arg[at+1:], true))
			} else {
				s.Args = append(s.Args, value(label, arg, strings.HasPrefix(previous, "-") && !strings.Contains(previous, "=") && secretName(previous) && !strings.HasPrefix(arg, "-")))
			}
			previous = arg
		}
		s.Env, s.Headers = map[string]string{}, map[string]string{}
		for _, key := range t.at("env").keys() {
			s.Env[key] = value(key, t.at("env").member(key).text(), secretName(key))
		}
		for _, key := range t.at("headers").keys() {
			s.Headers[key] = value(key, t.at("headers").member(key).text(), !slices.Contains([]string{"accept", "content-type", "user-agent"}, strings.ToLower(key)))
		}
		s.EnvAllowlist = t.at("envAllowlist").list()
		for _, path := range []string{"enabledTools", "tools.include", "toolFilter.include"} {
			if listed := t.at(path); listed.value != nil {
				s.EnabledTools = append([]string{}, listed.list()...)
			}
		}
		s.ToolTimeout = seconds(t.get("toolTimeout", "timeout"), t.get("toolTimeoutMs", "requestTimeoutMs"), 3600)
		s.StartupTimeout = seconds(t.get("connectTimeout"), t.get("startupTimeoutMs", "connectionTimeoutMs"), 600)
		r.setup.servers = append(r.setup.servers, s)
	}
}

func seconds(whole, milliseconds string, most float64) int {
	s, _ := strconv.ParseFloat(whole, 64) // zero is the default
	ms, _ := strconv.ParseFloat(milliseconds, 64)
	return int(max(0, min(cmp.Or(s, ms/1000), most)))
}

// withoutSecret returns a value for config.json: itself, or a reference to a key that holds it.
func (r *run) withoutSecret(name, value string, secret bool) string {
	literal := value
	if strings.Contains(value, "${") {
		literal = os.Expand(value, func(variable string) string {
			if secretName(variable) || looksSecret(r.setup.env[variable]) {
				r.key(variable, r.setup.env[variable])
			}
			return ""
		})
		secret = false
	}
	if strings.TrimSpace(literal) == "" || !secret && !looksSecret(literal) && r.Secrets.Redact(literal) == literal {
		return value
	}
	name = strings.Map(func(c rune) rune {
		if c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) {
			return '_'
		}
		return unicode.ToUpper(c)
	}, name)
	bare := strings.TrimPrefix(strings.TrimSpace(value), "Bearer ")
	r.key(name, bare)
	return strings.Replace(value, bare, "${"+name+"}", 1)
}

func hasCredentials(value string) bool {
	address, err := url.Parse(value)
	return strings.Contains(value, "://") && (err != nil || address.User != nil || address.RawQuery != "")
}

// looksSecret errs toward yes: an address with a user or a query, or a long run of letters with digits.
func looksSecret(value string) bool {
	if strings.HasPrefix(value, "/") || strings.HasPrefix(value, "~") {
		return false
	}
	return hasCredentials(value) || slices.ContainsFunc(strings.FieldsFunc(value, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '-' && c != '_' }), func(word string) bool {
		digits := len(word) - len(strings.Map(func(c rune) rune {
			if unicode.IsDigit(c) {
				return -1
			}
			return c
		}, word))
		return len(word) >= 16 && digits >= 3
	})
}
