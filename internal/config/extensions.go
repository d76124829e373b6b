package config

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"example.com/weft/internal/text"
)

// An MCPServer is one entry of mcpServers, spelled as other apps spell it.
// In Args, Env, URL, Headers and OAuth, ${NAME} stands for a variable of the
// environment or of .env.
type MCPServer struct {
	// Enabled must be set for the server to run. Disabled, which other apps write, wins.
	Enabled  bool `json:"enabled,omitempty"`
	Disabled bool `json:"disabled,omitempty"`
	// Type may be left out: a command means stdio, and an address either kind of HTTP.
	Type string `json:"type,omitempty" alias:"transport transportType" oneof:"stdio http streamablehttp streamable-http streamable_http sse"`

	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty" is:"scalar"`
	Cwd     string   `json:"cwd,omitempty"`
	// Env gives variables their values. EnvAllowlist names those to pass on;
	// nil says that the owner has not decided yet, and passes none.
	Env          map[string]string `json:"env,omitempty" is:"scalar"`
	EnvAllowlist []string          `json:"envAllowlist,omitzero"`
	// Paths and Hosts are all that a local server reaches, unless it is Trusted.
	Paths   map[string]string `json:"paths,omitempty" oneof:"read write"`
	Hosts   []string          `json:"hosts,omitempty" is:"hosts"`
	Trusted bool              `json:"trusted,omitempty"`

	URL     string            `json:"url,omitempty" alias:"serverUrl httpUrl"`
	Headers map[string]string `json:"headers,omitempty"`
	OAuth   OAuth             `json:"oauth,omitzero"`

	// EnabledTools lists the only tools to offer. Nil or "*" means all.
	EnabledTools []string `json:"enabledTools,omitzero"`
	// AutoApprove lists tools that run without asking under the outside mark too.
	AutoApprove []string `json:"autoApprove,omitempty" alias:"alwaysAllow"`
	// StartupTimeout and ToolTimeout are in seconds. Zero is the default.
	StartupTimeout int `json:"startupTimeout,omitempty" range:"0 600"`
	ToolTimeout    int `json:"toolTimeout,omitempty" range:"0 3600"`
}

// OAuth identifies Weft to a server that does not let clients register themselves.
type OAuth struct {
	ClientID     string `json:"clientId,omitempty"`
	ClientSecret string `json:"clientSecret,omitempty"`
	// ClientMetadataURL is a Client ID Metadata Document that the owner hosts.
	ClientMetadataURL string `json:"clientMetadataUrl,omitempty" is:"url"`
	// Port is where the browser returns to on 127.0.0.1. Zero takes any free one.
	Port int `json:"port,omitempty" range:"0 65535"`
}

// On reports whether the server may run.
func (s MCPServer) On() bool { return s.Enabled && !s.Disabled }

// SetServer writes one key of a server into config.json, or the whole entry for
// the empty key. A nil value removes it.
func SetServer(home Home, name, key string, value any) error {
	steps, _, err := resolve(strings.TrimSuffix("mcpServers.NAME."+key, "."))
	if err != nil {
		return err
	}
	if steps[1].name = name; value == nil {
		return edit(home, steps, nil)
	}
	encoded, err := json.MarshalIndent(value, "", "\t")
	if err != nil {
		return err
	}
	parsed, err := hujson.Parse(encoded)
	if err != nil {
		return err
	}
	return edit(home, steps, parsed.Value)
}

// ParseServers reads the servers in another app's settings, an extension's
// manifest, or a piece cut from either. The warnings name keys that were ignored.
func ParseServers(data []byte) (servers map[string]MCPServer, warnings []string, err error) {
	root, err := parse(data)
	if err != nil {
		var unbraced error
		if root, unbraced = parse([]byte("{" + text.Decode(data) + "\n}")); unbraced != nil {
			return nil, nil, err
		}
	}
	for _, at := range []string{"/mcpServers", "/mcp_servers", "/mcp/servers", "/tools/mcpServers", "/servers"} {
		if found := root.Find(at); found != nil {
			root = *found
			break
		}
	}
	for value := range root.All() { // Tars counts in milliseconds
		if object, ok := value.Value.(*hujson.Object); ok {
			for i, member := range object.Members {
				if name := memberName(member); slices.Contains([]string{"startupTimeoutMs", "toolTimeoutMs"}, name) && member.Value.Value.Kind() == '0' {
					seconds := strconv.FormatInt((member.Value.Value.(hujson.Literal).Int()+999)/1000, 10)
					object.Members[i].Name.Value, object.Members[i].Value.Value = hujson.String(strings.TrimSuffix(name, "Ms")), hujson.Literal(seconds)
				}
			}
		}
	}
	var d decoder
	if err = d.decode(root, reflect.ValueOf(&servers).Elem(), "mcpServers", ""); err == nil && len(servers) == 0 {
		err = errors.New(`it names no server; it should read {"mcpServers": {"NAME": {"command": ...}}}`)
	}
	return servers, d.warnings, err
}

// Skills is the folder of the owner's skills.
func (h Home) Skills() string { return h.join("skills") }

// BuiltInSkills is where the built-in skills are unpacked, for commands to read.
func (h Home) BuiltInSkills() string { return h.join("data", "skills") }

// Extensions is the folder of local servers' own code, and of what the owner accepted of each server.
func (h Home) Extensions() string { return h.join("extensions") }
