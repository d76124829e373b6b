package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // zones must work on machines that have no zone files

	"example.com/weft/internal/llm"
)

// Settings is the content of config.json. A field's tags give its bounds:
// range holds the least and the greatest number, oneof the allowed words, and
// is names a check in checks. On a list or a map they apply to each value.
type Settings struct {
	Agent
	Timezone  string              `json:"timezone,omitempty" is:"zone"`
	Providers map[string]Provider `json:"providers,omitempty"`
	Models    map[string]Model    `json:"models,omitempty"`
	// Fallback lists the models to try, in order, when the chosen one fails.
	Fallback   []string         `json:"fallback,omitempty" is:"model"`
	Budget     Budget           `json:"budget"`
	Agents     map[string]Agent `json:"agents,omitempty"`
	Retry      Retry            `json:"retry"`
	Memory     Memory           `json:"memory"`
	Access     Access           `json:"access"`
	Search     Search           `json:"search"`
	Weather    Weather          `json:"weather"`
	Initiative Initiative       `json:"initiative"`
	API        API              `json:"api"`
	Channels   Channels         `json:"channels"`

	MCPServers map[string]MCPServer `json:"mcpServers,omitempty"`
}

// Agent says how turns are answered. At the top level of the settings it is
// the default agent, from which named agents take what they leave out.
type Agent struct {
	Model string `json:"model,omitempty" is:"model"`
	// Prompt follows the built-in instructions and system.md.
	Prompt string `json:"prompt,omitempty"`
	// Tools lists the only tools that the agent may use. Nil means all.
	Tools           []string `json:"tools,omitzero"`
	MaxSteps        int      `json:"maxSteps,omitempty" range:"1 1000"`
	Temperature     *float64 `json:"temperature,omitempty" range:"0 2"`
	MaxTokens       int      `json:"maxTokens,omitempty" range:"16 1000000"`
	ReasoningEffort string   `json:"reasoningEffort,omitempty" oneof:"none minimal low medium high xhigh max"`
}

// Provider overrides what Weft knows about a model provider.
type Provider struct {
	BaseURL       string `json:"baseUrl,omitempty" is:"url"`
	ContextWindow int    `json:"contextWindow,omitempty" range:"2048 20000000"`
	// API chooses between OpenAI's Chat Completions and Responses.
	API string `json:"api,omitempty" oneof:"chat responses"`
	// APIVersion selects Azure's addresses by deployment.
	APIVersion        string `json:"apiVersion,omitempty"`
	RequestsPerMinute int    `json:"requestsPerMinute,omitempty" range:"0 1000000"`
	TokensPerMinute   int    `json:"tokensPerMinute,omitempty" range:"0 1000000000"`
}

// Model overrides what Weft knows about one model. Prices are for a million tokens.
type Model struct {
	ContextWindow int      `json:"contextWindow,omitempty" range:"2048 20000000"`
	InputUSD      *float64 `json:"inputUsd,omitempty" range:"0 10000"`
	OutputUSD     *float64 `json:"outputUsd,omitempty" range:"0 10000"`
	CacheReadUSD  *float64 `json:"cacheReadUsd,omitempty" range:"0 10000"`
	CacheWriteUSD *float64 `json:"cacheWriteUsd,omitempty" range:"0 10000"`
	// Tools says whether they are offered through the API or described in the prompt.
	Tools string `json:"tools,omitempty" oneof:"native text"`
}

// Budget caps what models may use. Zero is no cap.
type Budget struct {
	DayUSD             float64 `json:"dayUsd" range:"0 1000000"`
	MonthUSD           float64 `json:"monthUsd" range:"0 1000000"`
	DayTokens          int     `json:"dayTokens" range:"0 1000000000000"`
	ConversationTokens int     `json:"conversationTokens" range:"0 1000000000000"`
	// Policy says what a conversation does when its own budget is spent.
	Policy string `json:"policy" oneof:"stop compress_and_continue"`
}

// Retry says how hard a failing model call is tried.
type Retry struct {
	// Attempts counts the first try too.
	Attempts int `json:"attempts" range:"1 20"`
	// WaitMs is the wait before the second try; it doubles from there.
	WaitMs int `json:"waitMs" range:"0 60000"`
	// StallSeconds is how long a provider may stay silent.
	StallSeconds int `json:"stallSeconds" range:"1 3600"`
	// Persistent starts over, until the turn is stopped, while a failure may pass.
	Persistent bool `json:"persistent"`
}

// Memory holds the settings of recall.
type Memory struct {
	// RecallChars is the most that is recalled before a turn; 0 turns that off.
	RecallChars int `json:"recallChars" range:"0 20000"`
	// CompactAt is the share of the context window at which old turns are summarised.
	CompactAt float64 `json:"compactAt" range:"0.1 0.9"`
	// Distil lets the model turn what people said into dated facts.
	Distil bool `json:"distil"`
	// Embeddings is the model that finds things by meaning: local, none, auto
	// (a provider whose key is set, or else local) or provider/model.
	Embeddings string `json:"embeddings" is:"embeddings"`
	// ModelDir holds the user's own copy of the local models. Nothing is downloaded then.
	ModelDir string `json:"modelDir,omitempty"`
	// QuietSeconds is the silence after which a server distils.
	QuietSeconds int `json:"quietSeconds" range:"1 86400"`
}

// Access says what tools may reach without asking.
type Access struct {
	Paths map[string]string `json:"paths,omitempty" oneof:"read write"`
	// Domains are the approved hosts. With OnlyDomains, tools reach no others.
	Domains     []string `json:"domains,omitempty" is:"host"`
	OnlyDomains bool     `json:"onlyDomains"`
	// ToolDomains limits a tool to some hosts.
	ToolDomains map[string][]string `json:"toolDomains,omitempty" is:"host"`
	// PrivateHosts may have private addresses.
	PrivateHosts []string `json:"privateHosts,omitempty" is:"host"`
	// Secrets binds each secret that commands may use to the hosts that get it.
	Secrets map[string][]string `json:"secrets,omitempty" is:"host"`
	// Env names variables that commands get as they are, which suits those that are no secret.
	Env []string `json:"env,omitempty"`
	// Sandbox off has each command ask, and then run unconfined.
	Sandbox string `json:"sandbox" oneof:"on off"`
	// ApprovalSeconds is how long a question waits for its answer.
	ApprovalSeconds int `json:"approvalSeconds" range:"1 86400"`
}

// Search chooses the service behind web_search.
type Search struct {
	Provider string `json:"provider" oneof:"duckduckgo brave tavily searxng"`
	BaseURL  string `json:"baseUrl,omitempty" is:"url"`
}

// Weather may name the owner's own Open-Meteo.
type Weather struct {
	BaseURL string `json:"baseUrl,omitempty" is:"url"`
}

// Initiative bounds what Weft brings up or does by itself.
type Initiative struct {
	Mode string `json:"mode" oneof:"off observe propose repair"`
	// Thoughts lets it raise something remembered.
	Thoughts bool `json:"thoughts"`
	// PerDay notices at most, none from QuietFrom until QuietUntil o'clock, and none again within RepeatHours.
	PerDay      int `json:"perDay" range:"0 50"`
	QuietFrom   int `json:"quietFrom" range:"0 23"`
	QuietUntil  int `json:"quietUntil" range:"0 23"`
	RepeatHours int `json:"repeatHours" range:"1 720"`
}

// API says where the server listens.
type API struct {
	Host string `json:"host"`
	Port int    `json:"port" range:"0 65535"`
	// PublicURL is the address under which a proxy or a VPN offers the server.
	PublicURL string `json:"publicUrl,omitempty" is:"url"`
	// TimeoutSeconds bounds a turn that a client waits for, and MaxTurns how many there are at once.
	TimeoutSeconds int `json:"timeoutSeconds" range:"1 86400"`
	MaxTurns       int `json:"maxTurns" range:"1 10000"`
}

// DefaultAgent is the name of the agent that the top-level settings describe.
const DefaultAgent = "weft"

// Defaults returns the settings of an empty config.json.
func Defaults() *Settings {
	return &Settings{
		Agent:      Agent{MaxSteps: 50},
		Access:     Access{Sandbox: "on", ApprovalSeconds: 600},
		Search:     Search{Provider: "duckduckgo"},
		Channels:   defaultChannels(),
		Initiative: Initiative{Mode: "observe", PerDay: 3, QuietFrom: 22, QuietUntil: 8, RepeatHours: 24},
		API:        API{Host: "127.0.0.1", Port: 8900, TimeoutSeconds: 900, MaxTurns: 128},
		Budget:     Budget{DayUSD: 10, Policy: "compress_and_continue"},
		Retry:      Retry{Attempts: 4, WaitMs: 1000, StallSeconds: 300},
		Memory:     Memory{RecallChars: 2000, CompactAt: 0.7, Distil: true, QuietSeconds: 600, Embeddings: "local"},
	}
}

// AgentNamed returns the agent with everything it inherits filled in. The
// empty name is the default agent.
func (s *Settings) AgentNamed(name string) (Agent, error) {
	named, ok := s.Agents[cmp.Or(name, DefaultAgent)]
	if !ok && name != "" && name != DefaultAgent {
		return Agent{}, fmt.Errorf("no agent is named %q; choose from %s, or add it under \"agents\" in config.json", name, strings.Join(s.AgentNames(), ", "))
	}
	if named.Tools == nil {
		named.Tools = s.Tools
	}
	return Agent{
		Model:           cmp.Or(named.Model, s.Model),
		Prompt:          cmp.Or(named.Prompt, s.Prompt),
		Tools:           named.Tools,
		MaxSteps:        cmp.Or(named.MaxSteps, s.MaxSteps),
		Temperature:     cmp.Or(named.Temperature, s.Temperature),
		MaxTokens:       cmp.Or(named.MaxTokens, s.MaxTokens),
		ReasoningEffort: cmp.Or(named.ReasoningEffort, s.ReasoningEffort),
	}, nil
}

// AgentNames lists the agents, the default one first.
func (s *Settings) AgentNames() []string {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Agents)), func(name string) bool { return name == DefaultAgent })
	return append([]string{DefaultAgent}, others...)
}

// Tuning returns the agent's sampling settings.
func (a Agent) Tuning() llm.Tuning {
	return llm.Tuning{Temperature: a.Temperature, MaxTokens: a.MaxTokens, Effort: a.ReasoningEffort}
}

// Location returns the owner's time zone.
func (s *Settings) Location() *time.Location {
	if zone, err := time.LoadLocation(s.Timezone); err == nil && s.Timezone != "" {
		return zone
	}
	return time.Local
}

// ZoneName names the owner's time zone, so that it can be stored. It is "Local" where the machine does not say.
func (s *Settings) ZoneName() string {
	link, _ := os.Readlink("/etc/localtime") // not every system has one
	_, machine, _ := strings.Cut(link, "zoneinfo/")
	if chosen, set := os.LookupEnv("TZ"); set {
		machine = cmp.Or(strings.TrimPrefix(chosen, ":"), "UTC")
	}
	if _, err := time.LoadLocation(machine); err != nil {
		machine = ""
	}
	return cmp.Or(s.Timezone, machine, "Local")
}
