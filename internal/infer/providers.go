package infer

import (
	"slices"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/anthropic"
	"example.com/weft/internal/llm/openai"
	"example.com/weft/internal/llm/wire"
)

// A Provider is a service that a model's name selects by its prefix.
type Provider struct {
	Name, Label string
	// BaseURL is empty where the owner must give one.
	BaseURL string
	KeyVar  string
	// DefaultModel is a full name to offer at the first run, or empty.
	DefaultModel string
	// Local providers are servers that the owner runs; they need no key.
	Local bool

	dialect func(wire.Endpoint) llm.Model
	// window holds for the models that the windows table does not name.
	window int
}

var providers = []Provider{
	{"anthropic", "Anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5", false, anthropic.New, 200_000},
	{"openai", "OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY", "openai/gpt-6-sol", false, openai.New, 128_000},
	{"gemini", "Google Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "", false, openai.New, 1_000_000},
	{"openrouter", "OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "", false, openai.New, 128_000},
	{"groq", "Groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", "", false, openai.New, 128_000},
	{"xai", "xAI", "https://api.x.ai/v1", "XAI_API_KEY", "", false, openai.New, 128_000},
	{"together", "Together", "https://api.together.xyz/v1", "TOGETHER_API_KEY", "", false, openai.New, defaultWindow},
	{"fireworks", "Fireworks", "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", "", false, openai.New, defaultWindow},
	{"llamacpp", "llama.cpp", "http://127.0.0.1:8080/v1", "LLAMACPP_API_KEY", "", true, openai.New, 8192},
	{"lmstudio", "LM Studio", "http://127.0.0.1:1234/v1", "LMSTUDIO_API_KEY", "", true, openai.New, 8192},
	{"vllm", "vLLM", "http://127.0.0.1:8000/v1", "VLLM_API_KEY", "", true, openai.New, defaultWindow},
	{"custom", "Any Chat Completions server", "", "CUSTOM_API_KEY", "", true, openai.New, defaultWindow},
}

// defaultWindow is for models of which nothing is known.
const defaultWindow = 32_768

// windows names the models whose context window is far from their provider's usual one.
var windows = llm.ByPrefix[int]{
	{Prefixes: []string{"openai/gpt-3.5"}, Value: 16_385},
	{Prefixes: []string{"openai/gpt-5", "openai/gpt-6"}, Value: 272_000},
	{Prefixes: []string{"openrouter/anthropic/"}, Value: 200_000},
}

// Providers lists the built-in providers.
func Providers() []Provider { return slices.Clone(providers) }

func providerNamed(name string) (Provider, bool) {
	at := slices.IndexFunc(providers, func(p Provider) bool { return p.Name == name })
	if at < 0 {
		return Provider{}, false
	}
	return providers[at], true
}
