package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/weft/internal/llm"
)

// compatibles gives each provider of Chat Completions its usual model, key variable and base path.
var compatibles = map[string][3]string{
	"custom":     {"fake", "CUSTOM_API_KEY", "/v1"},
	"azure":      {"my-deployment", "AZURE_OPENAI_API_KEY", ""},
	"gemini":     {"gemini-3.8-flash", "GEMINI_API_KEY", "/v1"},
	"deepseek":   {"deepseek-flash", "DEEPSEEK_API_KEY", "/v1"},
	"moonshot":   {"kimi-k2.5", "MOONSHOT_API_KEY", "/v1"},
	"mistral":    {"mistral-medium-latest", "MISTRAL_API_KEY", "/v1"},
	"openrouter": {"anthropic/claude-sonnet-5.5", "OPENROUTER_API_KEY", "/v1"},
	"groq":       {"openai/gpt-oss-120b", "GROQ_API_KEY", "/v1"},
	"vllm":       {"fake", "VLLM_API_KEY", "/v1"},
	"lmstudio":   {"fake", "LMSTUDIO_API_KEY", "/v1"},
	"llamacpp":   {"fake", "LLAMACPP_API_KEY", "/v1"},
}

// Like returns the starter of a Chat fake with one provider's own rules and
// habits. It refuses the fields that only other providers know.
func Like(provider string) func(testing.TB, Script) *Server {
	return func(t testing.TB, script Script) *Server {
		facts := compatibles[provider]
		documents := map[string]string{"/v1/models": `{"object":"list","data":[{"id":` + string(quote(facts[0])) + `,"object":"model","max_model_len":16000},{"id":"text-embedding"}]}`}
		if provider == "llamacpp" {
			documents["/props"] = `{"default_generation_settings":{"n_ctx":12288},"chat_template":"{% if tools %}"}`
		}
		return start(t, &Server{Model: provider + "/" + facts[0], keyVar: facts[1], dialect: chatAPI{provider}, documents: documents, script: script}, facts[2])
	}
}

// reach checks a request's address and returns its key.
func (api chatAPI) reach(r *http.Request, model string) (key string, found bool) {
	if api.provider != "azure" {
		return bearer(r), r.URL.Path == "/v1/chat/completions"
	}
	if r.URL.Query().Has("api-version") {
		return r.Header.Get("Api-Key"), r.URL.Path == "/openai/deployments/"+model+"/chat/completions"
	}
	return r.Header.Get("Api-Key"), r.URL.Path == "/openai/v1/chat/completions"
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// seal stands for a provider's signature over some text.
func seal(text string) string { return signature("fake", "", "", text) }

func (c *chatRequest) is(providers ...string) bool { return slices.Contains(providers, c.provider) }

func (c *chatRequest) checkQuirks(tools []llm.ToolSpec) *fault {
	switch {
	case c.Cache != nil && !c.is("openrouter"):
		return invalid("Unknown field 'cache_control'")
	case c.StreamOptions.IncludeUsage && c.is("mistral"):
		return invalid("stream_options: Extra inputs are not permitted")
	case c.is("moonshot") && c.Temperature != nil && *c.Temperature != 1:
		return invalid("invalid temperature: only 1 is allowed for this model")
	}
	for _, tool := range tools {
		var schema narrowSchema
		if err := strict(tool.Schema, &schema); c.is("gemini") && (err != nil || !schema.whole()) {
			return invalid("Invalid JSON payload received at 'function_declarations.parameters' of %s: %v", tool.Name, err)
		}
	}
	for i, m := range c.Messages {
		if f := c.checkMessage(&m); f != nil {
			return invalid("messages[%d]: %s", i, f.message)
		}
		if c.is("mistral") && m.Role == llm.User && i > 0 && c.Messages[i-1].Role == llm.Tool {
			return invalid("Unexpected role 'user' after role 'tool'")
		}
	}
	return nil
}

func (c *chatRequest) checkMessage(m *chatMessage) *fault {
	echoes := c.is("deepseek", "moonshot")
	switch {
	case m.Reasoning != nil && !echoes, m.Details != nil && !c.is("openrouter"):
		return invalid("property 'reasoning_content' or 'reasoning_details' is unsupported")
	case echoes && m.Calls != nil && (m.Reasoning == nil || *m.Reasoning == ""):
		return invalid("thinking is enabled but reasoning_content is missing in assistant tool call message")
	case !c.is("openrouter") && slices.ContainsFunc(m.Content, func(p chatPart) bool { return p.Cache != nil }):
		return invalid("Unknown field 'cache_control'")
	}
	for _, detail := range m.Details {
		if detail.Signature != seal(detail.Text) {
			return invalid("Invalid `signature` in `thinking` block")
		}
	}
	for i, call := range m.Calls {
		switch signed := call.Extra.Google.Signature; {
		case c.is("mistral") && (len(call.ID) != 9 || !identifier(call.ID, 9) || strings.ContainsAny(call.ID, "_-")):
			return invalid("Tool call id was %s but must be a-z, A-Z, 0-9, with a length of 9.", call.ID)
		case signed != "" && !c.is("gemini"):
			return invalid("Unknown field 'extra_content'")
		case c.is("gemini") && i == 0 && signed != seal("call") && signed != "skip_thought_signature_validator":
			return invalid("Function call is missing a thought_signature in functionCall parts.")
		}
	}
	return nil
}

// replayed returns what a message brings back of this provider's own thinking.
func (in *chatMessage) replayed() *llm.Opaque {
	switch {
	case in.Reasoning != nil && !blank(*in.Reasoning):
		return &llm.Opaque{Data: quote(*in.Reasoning)}
	case in.Details != nil:
		return &llm.Opaque{Data: quote(in.Details[0].Text)}
	case in.Calls != nil && in.Calls[0].Extra.Google.Signature == seal("call"):
		return &llm.Opaque{Data: quote("")}
	}
	return nil
}

// narrowSchema has the keywords that Gemini knows.
type narrowSchema struct {
	Type, Description, Format, Pattern, Title                  string
	Nullable                                                   bool
	Enum, Required                                             []string
	Minimum, Maximum, MinItems, MaxItems, MinLength, MaxLength float64
	Properties                                                 map[string]narrowSchema
	Items                                                      *narrowSchema
	AnyOf                                                      []narrowSchema
}

// whole reports whether each array has items, and each required property is defined.
func (s narrowSchema) whole() bool {
	inner := slices.Clone(s.AnyOf)
	if s.Items != nil {
		inner = append(inner, *s.Items)
	}
	for _, property := range s.Properties {
		inner = append(inner, property)
	}
	return (s.Type != "array" || s.Items != nil) &&
		!slices.ContainsFunc(s.Required, func(name string) bool { _, ok := s.Properties[name]; return !ok }) &&
		!slices.ContainsFunc(inner, func(s narrowSchema) bool { return !s.whole() })
}

func (api chatAPI) overflow(tokens, window int) *fault {
	switch api.provider {
	case "llamacpp":
		return &fault{http.StatusBadRequest, "the request exceeds the available context size, try increasing it", "exceed_context_size_error"}
	case "lmstudio":
		return &fault{http.StatusOK, "Engine protocol predict request returned 400", "exceed_context_size_error"}
	}
	return &fault{http.StatusBadRequest, fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens), "context_length_exceeded"}
}

func (api chatAPI) errorBody(f *fault) any {
	kind, code := "invalid_request_error", []byte("null")
	if f.status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	if api.provider == "openrouter" || api.provider == "gemini" {
		code = quote(f.status)
	} else if f.code != "" {
		code = quote(f.code)
	}
	body := fmt.Sprintf(`{"error":{"message":%s,"type":"%s","param":null,"code":%s}}`, quote(f.message), kind, code)
	if api.provider == "gemini" && f.code != "in a stream" {
		body = "[" + body + "]"
	}
	return json.RawMessage(body)
}

func (c *chatRequest) usage(u llm.Usage) string {
	details := fmt.Sprintf(`"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}`, u.CacheRead, u.CacheWrite)
	if c.is("deepseek") {
		details = fmt.Sprintf(`"prompt_cache_hit_tokens":%d,"prompt_tokens_details":{"cache_write_tokens":%d}`, u.CacheRead, u.CacheWrite)
	} else if c.is("openrouter") {
		details += `,"cost":` + string(quote(RouterCost))
	}
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,%s}`, u.Input, u.Output, u.Input+u.Output, details)
}

// RouterCost is what the fake of OpenRouter says that each reply cost, in dollars.
const RouterCost = 0.0125

func (c *chatRequest) write(e *events, resp Response) {
	const head = `{"id":"chatcmpl-fake","object":"chat.completion.chunk","created":1,"model":%s,`
	model := quote(c.Model)
	delta := func(format string, args ...any) {
		e.send("", head+`"choices":[{"index":0,"delta":{%s},"finish_reason":null}]}`, model, fmt.Sprintf(format, args...))
	}
	if c.is("openrouter") {
		fmt.Fprint(e.w, ": OPENROUTER PROCESSING\n\n")
	} else if c.is("azure") {
		e.send("", `{"choices":[],"prompt_filter_results":[]}`)
	}
	delta(`"role":"assistant","content":""`)
	for _, piece := range pieces(resp.Thinking) {
		switch {
		case c.is("openrouter"):
			delta(`"reasoning":%s,"reasoning_details":[{"type":"reasoning.text","text":%[1]s,"format":"anthropic-claude-v1","index":0}]`, quote(piece))
		case c.is("vllm", "groq"):
			delta(`"reasoning":%s`, quote(piece))
		default:
			delta(`"reasoning_content":%s`, quote(piece))
		}
	}
	if c.is("openrouter") && resp.Thinking != "" {
		delta(`"reasoning_details":[{"type":"reasoning.text","signature":"%s","format":"anthropic-claude-v1","index":0}]`, seal(resp.Thinking))
	}
	for _, piece := range pieces(resp.Text) {
		delta(`"content":%s`, quote(piece))
	}
	reason := "stop"
	for i, call := range resp.Calls {
		if c.is("gemini") { // whole calls with no index, and no finish reason of their own
			extra := map[int]string{0: `,"extra_content":{"google":{"thought_signature":"` + seal("call") + `"}}`}[i]
			delta(`"tool_calls":[{"id":%s,"type":"function","function":{"name":%s,"arguments":%s}%s}]`, quote(call.ID), quote(call.Name), quote(call.Arguments), extra)
			continue
		}
		reason = "tool_calls"
		delta(`"tool_calls":[{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]`, i, quote(call.ID), quote(call.Name))
		for _, piece := range halves(call.Arguments) {
			delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, quote(piece))
		}
	}
	if resp.Error != "" {
		e.send("", "%s", chatAPI{c.provider}.errorBody(&fault{http.StatusInternalServerError, resp.Error, "in a stream"}))
	}
	if resp.unfinished() {
		return
	}
	reason = cmp.Or(map[llm.Stop]string{llm.StopLength: "length", llm.StopRefusal: "content_filter"}[resp.Stop], reason)
	e.send("", head+`"choices":[{"index":0,"delta":{},"finish_reason":"%s"}]}`, model, reason)
	if (c.StreamOptions.IncludeUsage || c.is("mistral")) && !resp.NoUsage {
		e.send("", head+`"choices":[],"usage":%s}`, model, c.usage(resp.Usage))
	}
	e.send("", "[DONE]")
}
