package llmtest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/weft/internal/llm"
)

// Chat starts a fake of the Chat Completions API. It keeps OpenAI's rules,
// those about settings only for models named as OpenAI's are, and like
// llama.cpp it refuses past calls whose arguments are not JSON.
func Chat(t testing.TB, script Script) *Server {
	return start(t, &Server{Model: "custom/fake", keyVar: "CUSTOM_API_KEY", dialect: chatAPI{}, script: script}, "/v1")
}

type chatAPI struct{}

type chatRequest struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int      `json:"max_tokens"`
	MaxCompletionTokens int      `json:"max_completion_tokens"`
	Temperature         *float64 `json:"temperature"`
	Effort              string   `json:"reasoning_effort"`
	Tools               []struct {
		Type     string `json:"type"`
		Function struct {
			Name        string          `json:"name"`
			Description string          `json:"description"`
			Schema      json.RawMessage `json:"parameters"`
		} `json:"function"`
	} `json:"tools"`
	Messages []chatMessage `json:"messages"`
}

type chatMessage struct {
	Role    llm.Role          `json:"role"`
	Content content[chatPart] `json:"content"`
	CallID  string            `json:"tool_call_id"`
	Calls   []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls"`
}

type chatPart struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url"`
}

func (chatAPI) accept(r *http.Request, body []byte) (req Request, answer func(*events, Response), f *fault) {
	var c chatRequest
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch err := strict(body, &c); {
	case r.Method != http.MethodPost || r.URL.Path != "/v1/chat/completions":
		f = &fault{status: http.StatusNotFound, message: "Invalid URL (" + r.Method + " " + r.URL.Path + ")"}
	case key != Key:
		// Some servers repeat the whole key, so the fake does.
		f = &fault{http.StatusUnauthorized, "Incorrect API key provided: " + key, "invalid_api_key"}
	case err != nil:
		f = invalid("%v", err)
	default:
		f = cmp.Or(c.checkSettings(), c.read(&req), checkTools(req.Tools, 64), checkPairs(req.Messages))
	}
	return req, func(e *events, resp Response) { c.write(e, resp) }, f
}

func (c *chatRequest) checkSettings() *fault {
	is := func(prefix string) bool { return strings.HasPrefix(c.Model, prefix) }
	reasons, tools := is("gpt-5") || is("gpt-6"), len(c.Tools) > 0
	switch t := c.Temperature; {
	case c.Model == "":
		return invalid("you must provide a model parameter")
	case !c.Stream:
		return invalid("stream: this fake only streams")
	case c.Tools != nil && !tools:
		return invalid("Invalid 'tools': empty array.")
	case t != nil && (*t < 0 || *t > 2):
		return invalid("Invalid 'temperature': expected a value from 0 to 2.")
	case reasons && c.MaxTokens != 0:
		return invalid("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
	case reasons && c.Effort != "none" && t != nil && *t != 1:
		return invalid("Unsupported value: 'temperature' does not support %v with this model.", *t)
	case is("gpt-4") && c.Effort != "":
		return invalid("Unrecognized request argument supplied: reasoning_effort")
	case tools && is("gpt-5.4") && c.Effort != "" && c.Effort != "none",
		tools && (is("gpt-5.6") || is("gpt-6-sol") || is("gpt-6-luna")) && c.Effort != "none":
		return invalid("Function tools with reasoning_effort are not supported for %s in /v1/chat/completions.", c.Model)
	}
	return nil
}

func (c *chatRequest) read(req *Request) *fault {
	req.Model = c.Model
	for i, tool := range c.Tools {
		if tool.Type != "function" {
			return invalid("Invalid 'tools[%d].type': expected 'function'.", i)
		}
		req.Tools = append(req.Tools, llm.ToolSpec(tool.Function))
	}
	for i, in := range c.Messages {
		m, f := in.read()
		switch {
		case f != nil:
			return invalid("messages[%d]: %s", i, f.message)
		case m.Role == "system" && i == 0:
			req.System = m.Text
		case m.Role == llm.User || m.Role == llm.Assistant || m.Role == llm.Tool:
			req.Messages = append(req.Messages, m)
		default:
			return invalid("messages[%d]: role %q is not allowed here", i, m.Role)
		}
	}
	if len(req.Messages) == 0 {
		return invalid("Invalid 'messages': empty array.")
	}
	return nil
}

func (in *chatMessage) read() (llm.Message, *fault) {
	m := llm.Message{Role: in.Role, CallID: in.CallID}
	if len(in.Content) == 0 && len(in.Calls) == 0 {
		return m, invalid("Invalid value for 'content': expected a string, got null.")
	}
	if in.Calls != nil && (len(in.Calls) == 0 || in.Role != llm.Assistant) {
		return m, invalid("Invalid 'tool_calls': expected at least one, from the assistant.")
	}
	for _, part := range in.Content {
		if part.Type == "text" {
			m.Text += part.Text
			continue
		}
		mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(part.Image.URL, "data:"), ";base64,")
		data, err := base64.StdEncoding.DecodeString(encoded)
		if part.Type != "image_url" || in.Role != llm.User || err != nil {
			return m, invalid("Image URLs are only allowed for messages with role 'user', and must be valid.")
		}
		image := llm.Image{MediaType: mediaType, Data: data}
		if f := checkImage(image); f != nil {
			return m, f
		}
		m.Images = append(m.Images, image)
	}
	for _, call := range in.Calls {
		f := call.Function
		if call.ID == "" || len(call.ID) > 40 || call.Type != "function" || !identifier(f.Name, 64) || !json.Valid([]byte(f.Arguments)) {
			return m, invalid("a tool call needs an id of at most 40 characters, a valid name and JSON arguments")
		}
		m.Calls = append(m.Calls, llm.ToolCall{ID: call.ID, Name: f.Name, Arguments: f.Arguments})
	}
	return m, nil
}

func (chatAPI) overflow(tokens, window int) *fault {
	f := invalid("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens)
	f.code = "context_length_exceeded"
	return f
}

func (chatAPI) errorBody(f *fault) any {
	kind, code := "invalid_request_error", []byte("null")
	if f.status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	if f.code != "" {
		code = quote(f.code)
	}
	return json.RawMessage(fmt.Sprintf(`{"error":{"message":%s,"type":"%s","param":null,"code":%s}}`, quote(f.message), kind, code))
}

func (c *chatRequest) write(e *events, resp Response) {
	const head = `{"id":"chatcmpl-fake","object":"chat.completion.chunk","created":1,"model":%s,`
	model := quote(c.Model)
	delta := func(format string, args ...any) {
		e.send("", head+`"choices":[{"index":0,"delta":{%s},"finish_reason":null}]}`, model, fmt.Sprintf(format, args...))
	}
	pieces := func(field, text string) {
		for _, piece := range halves(text) {
			if piece != "" {
				delta(`"%s":%s`, field, quote(piece))
			}
		}
	}
	delta(`"role":"assistant","content":""`)
	pieces("reasoning_content", resp.Thinking)
	pieces("content", resp.Text)
	reason := "stop"
	for i, call := range resp.Calls {
		reason = "tool_calls"
		delta(`"tool_calls":[{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]`, i, quote(call.ID), quote(call.Name))
		for _, piece := range halves(call.Arguments) {
			delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, quote(piece))
		}
	}
	if resp.Error != "" {
		e.send("", "%s", chatAPI{}.errorBody(&fault{status: http.StatusInternalServerError, message: resp.Error}))
	}
	if resp.unfinished() {
		return
	}
	reason = cmp.Or(map[llm.Stop]string{llm.StopLength: "length", llm.StopRefusal: "content_filter"}[resp.Stop], reason)
	e.send("", head+`"choices":[{"index":0,"delta":{},"finish_reason":"%s"}]}`, model, reason)
	if u := resp.Usage; c.StreamOptions.IncludeUsage {
		e.send("", head+`"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}}`,
			model, u.Input, u.Output, u.Input+u.Output, u.CacheRead, u.CacheWrite)
	}
	e.send("", "[DONE]")
}
