package anthropic

import (
	"encoding/json"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

type request struct {
	Model string `json:"model"`
	tuning
	Stream bool `json:"stream"`
	// Cache at this level marks the end of the messages, wherever that is, so
	// no marker has to move among them.
	Cache    *cacheControl `json:"cache_control"`
	Tools    []tool        `json:"tools,omitempty"`
	System   []systemBlock `json:"system,omitempty"`
	Messages []message     `json:"messages"`
}

type cacheControl struct {
	Type string `json:"type"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
}

type systemBlock struct {
	textBlock
	Cache *cacheControl `json:"cache_control"`
}

type message struct {
	Role llm.Role `json:"role"`
	// Content holds the block types below.
	Content []any `json:"content"`
}

type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type imageBlock struct {
	Type   string      `json:"type"`
	Source imageSource `json:"source"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

type useBlock struct {
	Type  string          `json:"type"`
	ID    string          `json:"id"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
}

type resultBlock struct {
	Type    string `json:"type"`
	UseID   string `json:"tool_use_id"`
	Content []any  `json:"content"`
	IsError bool   `json:"is_error,omitempty"`
}

type thinkingBlock struct {
	Type      string `json:"type"`
	Thinking  string `json:"thinking"`
	Signature string `json:"signature"`
}

type redactedBlock struct {
	Type string `json:"type"`
	Data string `json:"data"`
}

// A part is one block of a reply that holds thinking. Opaque data is the list
// of them, in order. Text and calls stay in the message, and parts only say
// where they stood.
type part struct {
	Type      string `json:"type"`
	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"`
	// Length is how many bytes of the message's text a text block took.
	Length int `json:"length,omitempty"`
}

func encode(provider string, req *llm.Request) *request {
	ephemeral := &cacheControl{"ephemeral"}
	r := &request{
		Model: req.Model, tuning: tune(req.Model, req.Tuning), Stream: true, Cache: ephemeral,
		Messages: make([]message, 0, len(req.Messages)),
	}
	for _, spec := range wire.Tools(req.Tools, false) {
		r.Tools = append(r.Tools, tool(spec))
	}
	if !wire.Blank(req.System) {
		// This marker lets a new conversation reuse the tools and the system prompt.
		r.System = []systemBlock{{textBlock{"text", req.System}, ephemeral}}
	}
	var ids wire.IDs
	for i := range req.Messages {
		switch m := &req.Messages[i]; m.Role {
		case llm.Assistant:
			r.Messages = append(r.Messages, message{llm.Assistant, assistantContent(provider, m, &ids)})
		case llm.Tool:
			if i == 0 || req.Messages[i-1].Role != llm.Tool {
				r.Messages = append(r.Messages, message{Role: llm.User})
			}
			results := &r.Messages[len(r.Messages)-1]
			results.Content = append(results.Content, &resultBlock{"tool_result", ids.Result(m.CallID), content(m), m.Failed})
		default:
			r.Messages = append(r.Messages, message{llm.User, content(m)})
		}
	}
	return r
}

func content(m *llm.Message) []any {
	blocks := make([]any, 0, len(m.Images)+1)
	for _, image := range m.Images {
		blocks = append(blocks, &imageBlock{"image", imageSource{"base64", image.MediaType, image.Data}})
	}
	if len(blocks) == 0 || !wire.Blank(m.Text) {
		blocks = append(blocks, &textBlock{"text", wire.Filled(m.Text)})
	}
	return blocks
}

// assistantContent rebuilds a reply block by block. Text and calls that the
// parts do not place come last, so the message is whole whatever they say.
func assistantContent(provider string, m *llm.Message, ids *wire.IDs) []any {
	var parts []part
	if m.Opaque != nil && m.Opaque.Provider == provider && json.Unmarshal(m.Opaque.Data, &parts) != nil {
		parts = nil
	}
	var blocks []any
	text, calls := m.Text, m.Calls
	takeText := func(n int) {
		if !wire.Blank(text[:n]) {
			blocks = append(blocks, &textBlock{"text", text[:n]})
		}
		text = text[n:]
	}
	takeCall := func() {
		call := calls[0]
		blocks = append(blocks, &useBlock{"tool_use", ids.Call(call.ID), wire.Name(call.Name), json.RawMessage(wire.Arguments(call.Arguments))})
		calls = calls[1:]
	}
	for _, p := range parts {
		switch {
		case p.Type == "thinking":
			blocks = append(blocks, &thinkingBlock{p.Type, p.Thinking, p.Signature})
		case p.Type == "redacted_thinking":
			blocks = append(blocks, &redactedBlock{p.Type, p.Data})
		case p.Type == "text":
			takeText(min(max(p.Length, 0), len(text)))
		case p.Type == "tool_use" && len(calls) > 0:
			takeCall()
		}
	}
	takeText(len(text))
	for len(calls) > 0 {
		takeCall()
	}
	if len(m.Calls) == 0 && wire.Blank(m.Text) {
		blocks = append(blocks, &textBlock{"text", wire.Filled("")})
	}
	return blocks
}
