package config

// An MCPServer is one entry of mcpServers, spelled as other apps spell it.
// In Args, Env, URL, Headers and OAuth, ${NAME} stands for a variable of the
// environment or of .env.
type MCPServer struct {
	// Enabled must be set for the server to run. Disabled, which other apps write, wins.
	Enabled  bool `json:"enabled,omitempty"`
	Disabled bool `json:"disabled,omitempty"`
	// Type may be left out: a command means stdio, and an address either kind of HTTP.
	Type string `json:"type,omitempty" oneof:"stdio http streamablehttp streamable-http streamable_http sse"`

	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	Cwd     string   `json:"cwd,omitempty"`
	// Env gives variables their values. EnvAllowlist names those to pass on;
	// nil says that the owner has not decided yet, and passes none.
	Env          map[string]string `json:"env,omitempty"`
	EnvAllowlist []string          `json:"envAllowlist,omitzero"`
	// Paths and Hosts are all that a local server reaches, unless it is Trusted.
	Paths   map[string]string `json:"paths,omitempty" oneof:"read write"`
	Hosts   []string          `json:"hosts,omitempty" is:"hosts"`
	Trusted bool              `json:"trusted,omitempty"`

	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	OAuth   OAuth             `json:"oauth,omitzero"`

	// EnabledTools lists the only tools to offer. Nil or "*" means all.
	EnabledTools []string `json:"enabledTools,omitzero"`
	// AutoApprove lists tools that run without asking under the outside mark too.
	AutoApprove []string `json:"autoApprove,omitempty"`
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

// Skills is the folder of the owner's skills.
func (h Home) Skills() string { return h.join("skills") }

// BuiltInSkills is where the built-in skills are unpacked, for commands to read.
func (h Home) BuiltInSkills() string { return h.join("data", "skills") }

// Extensions is the folder of local servers' own code, and of what the owner accepted of each server.
func (h Home) Extensions() string { return h.join("extensions") }
