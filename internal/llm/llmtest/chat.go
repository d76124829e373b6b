package llmtest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"example.com/weft/internal/llm"
)

// Chat starts a fake of the Chat Completions API. It keeps OpenAI's rules,
// those about settings only for models named as OpenAI's are, and like
// llama.cpp it refuses past calls whose arguments are not JSON.
func Chat(t testing.TB, script Script) *Server {
	return Like("custom")(t, script)
}

type chatAPI struct{ provider string }

type chatRequest struct {
	provider      string
	Cache         *struct{ Type string } `json:"cache_control"`
	Model         string                 `json:"model"`
	Stream        bool                   `json:"stream"`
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
	Role      llm.Role          `json:"role"`
	Content   content[chatPart] `json:"content"`
	CallID    string            `json:"tool_call_id"`
	Reasoning *string           `json:"reasoning_content"`
	Details   []struct {
		Type, Text, Signature, Format string
		Index                         int
	} `json:"reasoning_details"`
	Calls []struct {
		Extra struct {
			Google struct {
				Signature string `json:"thought_signature"`
			}
		} `json:"extra_content"`
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls"`
}

type chatPart struct {
	Cache *struct{ Type string } `json:"cache_control"`
	Type  string                 `json:"type"`
	Text  string                 `json:"text"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url"`
}

func (api chatAPI) accept(r *http.Request, body []byte) (req Request, answer func(*events, Response), f *fault) {
	c := chatRequest{provider: api.provider}
	err := strict(body, &c)
	key, known := api.reach(r, c.Model)
	if f = admit(r, known, key, err); f == nil {
		f = cmp.Or(c.checkSettings(), c.read(&req), checkTools(req.Tools, 64), checkPairs(req.Messages), c.checkQuirks(req.Tools))
	}
	return req, c.write, f
}

// admit checks the path, the key and the decoding of the body, in that order.
func admit(r *http.Request, knownPath bool, key string, decoding error) *fault {
	switch {
	case r.Method != http.MethodPost || !knownPath:
		return &fault{status: http.StatusNotFound, message: "Invalid URL (" + r.Method + " " + r.URL.Path + ")"}
	case key != Key:
		// Some servers repeat the whole key, so the fake does.
		return &fault{http.StatusUnauthorized, "Incorrect API key provided: " + key, "invalid_api_key"}
	case decoding != nil:
		return invalid("%v", decoding)
	}
	return nil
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
	req.Model, req.MaxTokens = c.Model, cmp.Or(c.MaxTokens, c.MaxCompletionTokens)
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
	m := llm.Message{Role: in.Role, CallID: in.CallID, Opaque: in.replayed()}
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
		if f := addImage(&m, part.Image.URL); f != nil || part.Type != "image_url" {
			return m, cmp.Or(f, invalid("Invalid part type %q", part.Type))
		}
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

func addImage(m *llm.Message, url string) *fault {
	mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if m.Role != llm.User || err != nil {
		return invalid("Image URLs are only allowed for messages with role 'user', and must be valid.")
	}
	image := llm.Image{MediaType: mediaType, Data: data}
	m.Images = append(m.Images, image)
	return checkImage(image)
}
