package llmtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"example.com/weft/internal/llm"
)

// Anthropic starts a fake of the Messages API. It signs its thinking, and
// checks replayed thinking against everything that came before it.
func Anthropic(t testing.TB, script Script) *Server {
	documents := map[string]string{"/v1/models": `{"data":[{"type":"model","id":"claude-sonnet-5-5"}],"has_more":false}`}
	return start(t, &Server{Model: "anthropic/claude-sonnet-5-5", keyVar: "ANTHROPIC_API_KEY", dialect: messagesAPI{}, documents: documents, script: script}, "")
}

type messagesAPI struct{}

type claudeRequest struct {
	Model       string   `json:"model"`
	MaxTokens   int      `json:"max_tokens"`
	Stream      bool     `json:"stream"`
	Temperature *float64 `json:"temperature"`
	Thinking    struct {
		Type   string `json:"type"`
		Budget int    `json:"budget_tokens"`
	} `json:"thinking"`
	Output struct {
		Effort string `json:"effort"`
	} `json:"output_config"`
	Cache    *claudeMarker        `json:"cache_control"`
	System   content[claudeBlock] `json:"system"`
	Tools    json.RawMessage      `json:"tools"`
	Messages []struct {
		Role    llm.Role             `json:"role"`
		Content content[claudeBlock] `json:"content"`
	} `json:"messages"`

	markers int
}

type claudeMarker struct {
	Type string `json:"type"`
	TTL  string `json:"ttl"`
}

type claudeBlock struct {
	Type   string `json:"type"`
	Text   string `json:"text"`
	Source struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
	} `json:"source"`
	ID        string               `json:"id"`
	Name      string               `json:"name"`
	Input     json.RawMessage      `json:"input"`
	UseID     string               `json:"tool_use_id"`
	Content   content[claudeBlock] `json:"content"`
	IsError   bool                 `json:"is_error"`
	Thinking  *string              `json:"thinking"`
	Signature string               `json:"signature"`
	Cache     *claudeMarker        `json:"cache_control"`
}

type claudeModel struct {
	thinking, efforts []string
	temperature       bool
}

var (
	allEfforts   = []string{"low", "medium", "high", "xhigh", "max"}
	claudeModels = map[string]claudeModel{
		"claude-fable-5-2":  {[]string{"adaptive"}, allEfforts, false},
		"claude-opus-5-5":   {[]string{"adaptive"}, allEfforts, false},
		"claude-sonnet-5-5": {[]string{"adaptive", "between_tools"}, allEfforts, false},
		"claude-haiku-5-5":  {[]string{"adaptive", "disabled"}, allEfforts, false},
		"claude-opus-4-6":   {[]string{"adaptive", "enabled", "disabled"}, allEfforts, true},
		"claude-sonnet-4-6": {[]string{"adaptive", "enabled", "disabled"}, allEfforts, true},
		"claude-haiku-4-5":  {[]string{"enabled", "disabled"}, nil, true},
	}
)

func (messagesAPI) accept(r *http.Request, body []byte) (req Request, answer func(*events, Response), f *fault) {
	var c claudeRequest
	version := r.Header.Get("Anthropic-Version")
	switch err := strict(body, &c); {
	case r.Method != http.MethodPost || r.URL.Path != "/v1/messages":
		f = &fault{status: http.StatusNotFound, message: "Not Found"}
	case r.Header.Get("X-Api-Key") != Key && r.Header.Get("Authorization") != "Bearer "+Key:
		f = &fault{status: http.StatusUnauthorized, message: "invalid x-api-key"}
	case version != "2023-06-01" && version != "2026-10-21":
		f = invalid("anthropic-version: header is required")
	case len(body) > 32<<20:
		f = &fault{status: http.StatusRequestEntityTooLarge, message: "Request exceeds the maximum size"}
	case err != nil:
		f = invalid("%v", err)
	case version != "2023-06-01" && c.Temperature != nil:
		f = invalid("temperature: removed in API version %s", version)
	}
	if f != nil {
		return req, nil, f
	}
	req.Model, req.MaxTokens = c.Model, c.MaxTokens
	f = cmp.Or(c.checkSettings(), c.readPrefix(&req), c.readMessages(&req), checkTools(req.Tools, 128), checkPairs(req.Messages))
	if f == nil && c.markers > 4 {
		f = invalid("A maximum of 4 blocks with cache_control may be provided. Found %d.", c.markers)
	}
	if f != nil {
		return req, nil, f
	}
	signer, f := c.checkThinking()
	return req, func(e *events, resp Response) { writeMessage(e, c.Model, resp, signer) }, f
}

func (c *claudeRequest) checkSettings() *fault {
	model, known := claudeModels[c.Model]
	thinks := c.Thinking.Type == "enabled" || c.Thinking.Type == "adaptive"
	switch t := c.Temperature; {
	case !known:
		return &fault{status: http.StatusNotFound, message: "model: " + c.Model}
	case !c.Stream:
		return invalid("stream: this fake only streams")
	case c.MaxTokens < 1:
		return invalid("max_tokens: Field required")
	case c.Thinking.Type != "" && !slices.Contains(model.thinking, c.Thinking.Type):
		return invalid("thinking.type %q is not supported for this model", c.Thinking.Type)
	case c.Thinking.Type != "enabled" && c.Thinking.Budget != 0:
		return invalid("thinking.budget_tokens: Extra inputs are not permitted")
	case c.Thinking.Type == "enabled" && (c.Thinking.Budget < 1024 || c.Thinking.Budget >= c.MaxTokens):
		return invalid("thinking.budget_tokens must be at least 1024 and less than max_tokens")
	case c.Output.Effort != "" && !slices.Contains(model.efforts, c.Output.Effort):
		return invalid("output_config.effort %q is not supported for this model", c.Output.Effort)
	case t != nil && *t != 1 && (!model.temperature || thinks || *t < 0 || *t > 1):
		return invalid("temperature %v is not supported for this model and thinking", *t)
	}
	return nil
}

func (c *claudeRequest) mark(marker *claudeMarker) *fault {
	if marker == nil {
		return nil
	}
	if c.markers++; marker.Type != "ephemeral" {
		return invalid("cache_control.type: Input should be 'ephemeral'")
	}
	return nil
}

func (c *claudeRequest) readPrefix(req *Request) *fault {
	var tools []struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Schema      json.RawMessage `json:"input_schema"`
		Cache       *claudeMarker   `json:"cache_control"`
	}
	if c.Tools != nil {
		if err := strict(c.Tools, &tools); err != nil || tools == nil {
			return invalid("tools: Input should be a valid list of tools: %v", err)
		}
	}
	f := c.mark(c.Cache)
	for _, tool := range tools {
		f = cmp.Or(f, c.mark(tool.Cache))
		req.Tools = append(req.Tools, llm.ToolSpec{Name: tool.Name, Description: tool.Description, Schema: tool.Schema})
	}
	var system llm.Message
	for _, b := range c.System {
		f = cmp.Or(f, c.readPlain(b, &system))
	}
	req.System = system.Text
	return f
}

func (c *claudeRequest) readMessages(req *Request) *fault {
	if n := len(c.Messages); n == 0 || c.Messages[n-1].Role != llm.User {
		return invalid("messages: the conversation must end with a user message")
	}
	ids := map[string]bool{}
	for i, in := range c.Messages {
		if len(in.Content) == 0 || in.Role != llm.User && in.Role != llm.Assistant {
			return invalid("messages.%d: all messages must be from user or assistant and have non-empty content", i)
		}
		m := llm.Message{Role: in.Role}
		for _, b := range in.Content {
			var f *fault
			switch {
			case b.Type == "tool_use" && in.Role == llm.Assistant:
				if !identifier(b.ID, 1<<20) || ids[b.ID] || !identifier(b.Name, 128) || !bytes.HasPrefix(b.Input, []byte("{")) {
					return invalid("messages.%d: tool_use needs a unique id matching '^[a-zA-Z0-9_-]+$', a valid name and an object as input", i)
				}
				ids[b.ID] = true
				m.Calls = append(m.Calls, llm.ToolCall{ID: b.ID, Name: b.Name, Arguments: string(b.Input)})
				f = c.mark(b.Cache)
			case b.Type == "thinking" && in.Role == llm.Assistant:
				if b.Thinking == nil || b.Cache != nil {
					return invalid("messages.%d: thinking needs its text and takes no cache_control", i)
				}
				m.Opaque = &llm.Opaque{Provider: "anthropic", Data: quote(*b.Thinking)}
			case b.Type == "tool_result" && in.Role == llm.User:
				if m.Text != "" || m.Images != nil {
					return invalid("messages.%d: tool_result blocks must come before any other content", i)
				}
				result := llm.Message{Role: llm.Tool, CallID: b.UseID, Failed: b.IsError}
				f = c.mark(b.Cache)
				for _, inner := range b.Content {
					f = cmp.Or(f, c.readPlain(inner, &result))
				}
				req.Messages = append(req.Messages, result)
			default:
				f = c.readPlain(b, &m)
			}
			if f != nil {
				return invalid("messages.%d: %s", i, f.message)
			}
		}
		if in.Role == llm.Assistant || m.Text != "" || m.Images != nil {
			req.Messages = append(req.Messages, m)
		}
	}
	return nil
}

// readPlain adds a text or image block to m.
func (c *claudeRequest) readPlain(b claudeBlock, m *llm.Message) *fault {
	switch {
	case b.Type == "text" && blank(b.Text):
		return invalid("text content blocks must contain non-whitespace text")
	case b.Type == "text":
		m.Text += b.Text
		return c.mark(b.Cache)
	case b.Type != "image" || b.Source.Type != "base64":
		return invalid("a block of type %q is not allowed here", b.Type)
	case len(b.Source.Data)*4/3 > 10<<20:
		return invalid("image exceeds 10 MB maximum")
	}
	image := llm.Image{MediaType: b.Source.MediaType, Data: b.Source.Data}
	m.Images = append(m.Images, image)
	return cmp.Or(checkImage(image), c.mark(b.Cache))
}

func (messagesAPI) overflow(tokens, window int) *fault {
	return invalid("prompt is too long: %d tokens > %d maximum", tokens, window)
}

var claudeErrors = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
	404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
}

func (messagesAPI) errorBody(f *fault) any {
	kind := cmp.Or(claudeErrors[f.status], "api_error")
	return json.RawMessage(`{"type":"error","error":{"type":"` + kind + `","message":` + string(quote(f.message)) + `}}`)
}

func writeMessage(e *events, model string, resp Response, sign func(thinking string) string) {
	u := resp.Usage
	e.send("message_start", `{"type":"message_start","message":{"id":"msg_fake","type":"message","role":"assistant","model":%s,"content":[],"stop_reason":null,"stop_sequence":null,`+
		`"usage":{"input_tokens":%d,"cache_creation_input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":1}}}`,
		quote(model), u.Input-u.CacheRead-u.CacheWrite, u.CacheWrite, u.CacheRead)
	e.send("ping", `{"type":"ping"}`)

	index := -1
	closeBlock := func() {
		if index >= 0 {
			e.send("content_block_stop", `{"type":"content_block_stop","index":%d}`, index)
		}
	}
	delta := func(kind, field, piece string) {
		e.send("content_block_delta", `{"type":"content_block_delta","index":%d,"delta":{"type":"%s","%s":%s}}`, index, kind, field, quote(piece))
	}
	block := func(start, kind, field, body string) {
		closeBlock()
		index++
		e.send("content_block_start", `{"type":"content_block_start","index":%d,"content_block":%s}`, index, start)
		for _, piece := range halves(body) {
			delta(kind, field, piece)
		}
	}
	if resp.Thinking != "" {
		block(`{"type":"thinking","thinking":"","signature":""}`, "thinking_delta", "thinking", resp.Thinking)
		delta("signature_delta", "signature", sign(resp.Thinking))
	}
	if resp.Text != "" {
		block(`{"type":"text","text":""}`, "text_delta", "text", resp.Text)
	}
	reason := "end_turn"
	for _, call := range resp.Calls {
		reason = "tool_use"
		block(`{"type":"tool_use","id":`+string(quote(call.ID))+`,"name":`+string(quote(call.Name))+`,"input":{}}`, "input_json_delta", "partial_json", call.Arguments)
	}
	if resp.Error != "" {
		e.send("error", "%s", messagesAPI{}.errorBody(&fault{status: 529, message: resp.Error}))
	}
	if resp.unfinished() {
		return
	}
	closeBlock()
	reason = cmp.Or(map[llm.Stop]string{llm.StopLength: "max_tokens", llm.StopRefusal: "refusal"}[resp.Stop], reason)
	e.send("message_delta", `{"type":"message_delta","delta":{"stop_reason":"%s","stop_sequence":null},"usage":{"output_tokens":%d}}`, reason, u.Output)
	e.send("message_stop", `{"type":"message_stop"}`)
}
