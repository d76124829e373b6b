package infer

import (
	"slices"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/anthropic"
	"example.com/weft/internal/llm/ollama"
	"example.com/weft/internal/llm/openai"
	"example.com/weft/internal/llm/wire"
)

// A Provider is a service that a model's name selects by its prefix.
type Provider struct {
	Name, Label string
	// BaseURL is empty where the owner must give one.
	BaseURL string
	KeyVar  string
	// DefaultModel is a name, without the prefix, to offer at the first run. It may be empty.
	DefaultModel string
	// Local providers are servers that the owner runs; they need no key.
	Local bool

	dialect dialect
	quirks  wire.Quirk
	// window holds for the models that models.tsv does not name.
	window int
}

type dialect int

const (
	chat dialect = iota
	responses
	messages
	ollamaChat
)

func (d dialect) open(endpoint wire.Endpoint) llm.Model {
	return [...]func(wire.Endpoint) llm.Model{chat: openai.New, responses: openai.NewResponses, messages: anthropic.New, ollamaChat: ollama.New}[d](endpoint)
}

// Managed is the provider whose server Weft starts and stops itself.
const Managed = "local"

const (
	hosted, owned = false, true
	// defaultWindow is for models of which nothing is known.
	defaultWindow = 32_768
)

var providers = []Provider{
	{"anthropic", "Anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-sonnet-5-5", hosted, messages, 0, 200_000},
	{"openai", "OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6-sol", hosted, responses, wire.OpenAIModels, 128_000},
	{"gemini", "Google Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "gemini-flash-latest", hosted, chat, wire.Signatures | wire.NarrowSchemas, 200_000},
	{"openrouter", "OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter/auto", hosted, chat, wire.Router, 128_000},
	{"azure", "Azure OpenAI", "", "AZURE_OPENAI_API_KEY", "", hosted, responses, wire.OpenAIModels | wire.Azure, 128_000},
	{"deepseek", "DeepSeek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-flash", hosted, chat, wire.EchoReasoning, 128_000},
	{"mistral", "Mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-medium-latest", hosted, chat, wire.Mistral, 0},
	{"xai", "xAI", "https://api.x.ai/v1", "XAI_API_KEY", "grok-4.7", hosted, chat, 0, 128_000},
	{"groq", "Groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b", hosted, chat, 0, 128_000},
	{"cerebras", "Cerebras", "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", "gpt-oss-120b", hosted, chat, 0, 0},
	{"together", "Together", "https://api.together.xyz/v1", "TOGETHER_API_KEY", "", hosted, chat, 0, 0},
	{"fireworks", "Fireworks", "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", "", hosted, chat, 0, 0},
	{"moonshot", "Moonshot Kimi", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", "kimi-k3", hosted, chat, wire.EchoReasoning | wire.FixedTemperature, 0},
	{"minimax", "MiniMax", "https://api.minimax.io/v1", "MINIMAX_API_KEY", "MiniMax-M3", hosted, chat, 0, 0},
	{"zai", "Z.ai", "https://api.z.ai/api/paas/v4", "ZAI_API_KEY", "glm-5.4", hosted, chat, 0, 0},
	{"zhipu", "Zhipu", "https://open.bigmodel.cn/api/paas/v4", "ZHIPUAI_API_KEY", "", hosted, chat, 0, 0},
	{"dashscope", "Alibaba DashScope", "https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", "", hosted, chat, 0, 0},
	{"stepfun", "StepFun", "https://api.stepfun.com/v1", "STEPFUN_API_KEY", "", hosted, chat, 0, 0},
	{"siliconflow", "SiliconFlow", "https://api.siliconflow.cn/v1", "SILICONFLOW_API_KEY", "", hosted, chat, 0, 0},
	{"aihubmix", "AiHubMix", "https://aihubmix.com/v1", "AIHUBMIX_API_KEY", "", hosted, chat, 0, 0},
	{"volcengine", "Volcengine", "https://ark.cn-beijing.volces.com/api/v3", "VOLCENGINE_API_KEY", "", hosted, chat, 0, 0},
	{"volcengine-plan", "Volcengine Coding Plan", "https://ark.cn-beijing.volces.com/api/coding/v3", "VOLCENGINE_API_KEY", "", hosted, chat, 0, 0},
	{"byteplus", "BytePlus", "https://ark.ap-southeast.bytepluses.com/api/v3", "BYTEPLUS_API_KEY", "", hosted, chat, 0, 0},
	{"byteplus-plan", "BytePlus Coding Plan", "https://ark.ap-southeast.bytepluses.com/api/coding/v3", "BYTEPLUS_API_KEY", "", hosted, chat, 0, 0},
	{"ollama", "Ollama", "http://127.0.0.1:11434", "OLLAMA_API_KEY", "", owned, ollamaChat, 0, 8192},
	{"lmstudio", "LM Studio", "http://127.0.0.1:1234/v1", "LMSTUDIO_API_KEY", "", owned, chat, 0, 8192},
	{"llamacpp", "llama.cpp", "http://127.0.0.1:8080/v1", "LLAMACPP_API_KEY", "", owned, chat, 0, 8192},
	{"vllm", "vLLM", "http://127.0.0.1:8000/v1", "VLLM_API_KEY", "", owned, chat, 0, 0},
	{"ovms", "OpenVINO Model Server", "http://127.0.0.1:8000/v3", "OVMS_API_KEY", "", owned, chat, 0, 8192},
	{"custom", "Any Chat Completions server", "", "CUSTOM_API_KEY", "", owned, chat, 0, 0},
	{Managed, "Run a model on this machine", "", "", "", owned, chat, 0, 8192},
}

// Providers lists the built-in providers.
func Providers() []Provider { return slices.Clone(providers) }

// ProviderNamed finds a built-in provider.
func ProviderNamed(name string) (Provider, bool) {
	at := slices.IndexFunc(providers, func(p Provider) bool { return p.Name == name })
	if at < 0 {
		return Provider{}, false
	}
	return providers[at], true
}
