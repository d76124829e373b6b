package openai

import (
	"encoding/base64"
	"encoding/json"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

type request struct {
	Model string `json:"model"`
	tuning
	Stream        bool          `json:"stream"`
	StreamOptions streamOptions `json:"stream_options"`
	Tools         []tool        `json:"tools,omitempty"`
	Messages      []message     `json:"messages"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"parameters"`
}

type message struct {
	Role llm.Role `json:"role"`
	// Content is a string, a list of parts, or null beside calls.
	Content any    `json:"content"`
	Calls   []call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"`
}

type part struct {
	Type  string   `json:"type"`
	Text  string   `json:"text,omitempty"`
	Image imageURL `json:"image_url,omitzero"`
}

type imageURL struct {
	URL string `json:"url"`
}

type call struct {
	ID       string     `json:"id"`
	Type     string     `json:"type"`
	Function invocation `json:"function"`
}

type invocation struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func encode(provider string, req *llm.Request) *request {
	r := &request{
		Model: req.Model, tuning: tune(provider, req), Stream: true, StreamOptions: streamOptions{true},
		Messages: make([]message, 0, len(req.Messages)+1),
	}
	for _, spec := range req.Tools {
		r.Tools = append(r.Tools, tool{"function", function(spec)})
	}
	if !wire.Blank(req.System) {
		r.Messages = append(r.Messages, message{Role: "system", Content: req.System})
	}
	var ids wire.IDs
	// A tool message cannot hold images, so they follow the step's last one as a user message.
	var shown []part
	for i := range req.Messages {
		m := &req.Messages[i]
		out := message{Role: m.Role, Content: wire.Filled(m.Text)}
		switch {
		case m.Role == llm.Tool:
			out.CallID = ids.Result(m.CallID)
			if len(m.Images) > 0 {
				shown = appendParts(shown, "Images returned by tool call "+out.CallID+":", m.Images)
			}
		case m.Role == llm.Assistant:
			for _, c := range m.Calls {
				out.Calls = append(out.Calls, call{ids.Call(c.ID), "function", invocation{wire.Name(c.Name), wire.Arguments(c.Arguments)}})
			}
			if len(m.Calls) > 0 && wire.Blank(m.Text) {
				out.Content = nil
			}
		case len(m.Images) > 0:
			out.Content = appendParts(nil, m.Text, m.Images)
		}
		r.Messages = append(r.Messages, out)
		if shown != nil && (i+1 == len(req.Messages) || req.Messages[i+1].Role != llm.Tool) {
			r.Messages = append(r.Messages, message{Role: llm.User, Content: shown})
			shown = nil
		}
	}
	return r
}

func appendParts(parts []part, text string, images []llm.Image) []part {
	if !wire.Blank(text) {
		parts = append(parts, part{Type: "text", Text: text})
	}
	for _, image := range images {
		url := "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		parts = append(parts, part{Type: "image_url", Image: imageURL{url}})
	}
	return parts
}
