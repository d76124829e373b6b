package openai

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

type request struct {
	Model string `json:"model"`
	tuning
	Stream        bool          `json:"stream"`
	StreamOptions streamOptions `json:"stream_options,omitzero"`
	Cache         cacheControl  `json:"cache_control,omitzero"`
	Tools         []tool        `json:"tools,omitempty"`
	Messages      []message     `json:"messages"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

type cacheControl struct {
	Type string `json:"type"`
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
	Content   any               `json:"content"`
	Calls     []call            `json:"tool_calls,omitempty"`
	CallID    string            `json:"tool_call_id,omitempty"`
	Reasoning string            `json:"reasoning_content,omitempty"`
	Details   []json.RawMessage `json:"reasoning_details,omitempty"`
}

type part struct {
	Type  string       `json:"type"`
	Text  string       `json:"text,omitempty"`
	Image imageURL     `json:"image_url,omitzero"`
	Cache cacheControl `json:"cache_control,omitzero"`
}

type imageURL struct {
	URL string `json:"url"`
}

type call struct {
	ID       string     `json:"id"`
	Type     string     `json:"type"`
	Function invocation `json:"function"`
	Extra    extra      `json:"extra_content,omitzero"`
}

type extra struct {
	Google struct {
		Signature string `json:"thought_signature"`
	} `json:"google"`
}

type invocation struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// A memo is what some providers want back with a reply of theirs.
type memo struct {
	Reasoning string            `json:"reasoning,omitempty"`
	Details   []json.RawMessage `json:"details,omitempty"`
	// Signatures has one entry for each call.
	Signatures []string `json:"signatures,omitempty"`
}

// unsigned is the signature that Gemini takes for a call that it did not make.
const unsigned = "skip_thought_signature_validator"

func encode(e wire.Endpoint, req *llm.Request) *request {
	r := &request{Model: req.Model, tuning: tune(e, req), Stream: true, Messages: make([]message, 0, len(req.Messages)+1)}
	r.StreamOptions.IncludeUsage = !e.Has(wire.Mistral) // which sends it unasked
	for _, spec := range wire.Tools(req.Tools, e.Has(wire.NarrowSchemas) || e.Has(wire.Router) && strings.HasPrefix(req.Model, "google/")) {
		r.Tools = append(r.Tools, tool{"function", function(spec)})
	}
	var system any = req.System
	if e.Has(wire.Router) && strings.Contains(req.Model, "anthropic/") {
		r.Cache = cacheControl{"ephemeral"}
		system = []part{{Type: "text", Text: req.System, Cache: r.Cache}}
	}
	if !wire.Blank(req.System) {
		r.Messages = append(r.Messages, message{Role: "system", Content: system})
	}
	ids := wire.IDs{Short: e.Has(wire.Mistral)}
	var previous llm.Role
	for m := range wire.ImagesApart(req.Messages) {
		out := message{Role: m.Role, Content: wire.Filled(m.Text)}
		switch {
		case m.Role == llm.Tool:
			out.CallID = ids.Result(m.CallID)
		case m.Role == llm.Assistant:
			out.fill(e, m, wire.Kept[memo](e, req.Model, m), &ids)
		case len(m.Images) > 0:
			out.Content = parts(m)
		}
		if e.Has(wire.Mistral) && previous == llm.Tool && m.Role == llm.User {
			r.Messages = append(r.Messages, message{Role: llm.Assistant, Content: wire.Filled("")})
		}
		r.Messages, previous = append(r.Messages, out), m.Role
	}
	return r
}

// fill completes an assistant message.
func (out *message) fill(e wire.Endpoint, m *llm.Message, kept memo, ids *wire.IDs) {
	for i, c := range m.Calls {
		next := call{ID: ids.Call(c.ID), Type: "function", Function: invocation{wire.Name(c.Name), wire.Arguments(c.Arguments)}}
		signature := &next.Extra.Google.Signature
		if i < len(kept.Signatures) {
			*signature = kept.Signatures[i]
		}
		if i == 0 && e.Has(wire.Signatures) { // only the first of a step's calls is signed
			*signature = cmp.Or(*signature, unsigned)
		}
		out.Calls = append(out.Calls, next)
	}
	if len(m.Calls) > 0 && wire.Blank(m.Text) {
		out.Content = nil
	}
	if e.Has(wire.EchoReasoning) {
		out.Reasoning = cmp.Or(kept.Reasoning, " ") // Kimi takes an empty one for none
	}
	out.Details = kept.Details
}

func parts(m *llm.Message) (list []part) {
	if !wire.Blank(m.Text) {
		list = append(list, part{Type: "text", Text: m.Text})
	}
	for _, image := range m.Images {
		list = append(list, part{Type: "image_url", Image: imageURL{dataURL(image)}})
	}
	return list
}

func dataURL(image llm.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}
