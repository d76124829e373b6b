package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// NewResponses returns the models behind an endpoint of the Responses API.
// Nothing is stored with the provider: each request holds the whole history.
func NewResponses(endpoint wire.Endpoint) llm.Model { return responses{model{endpoint}} }

type responses struct{ model }

type responsesRequest struct {
	Model       string   `json:"model"`
	MaxTokens   int      `json:"max_output_tokens,omitempty"`
	Temperature *float64 `json:"temperature,omitempty"`
	Reasoning   struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	Include      []string   `json:"include,omitempty"`
	Stream       bool       `json:"stream"`
	Store        bool       `json:"store"`
	Tools        []flatTool `json:"tools,omitempty"`
	Instructions string     `json:"instructions,omitempty"`
	Input        []item     `json:"input"`
}

type flatTool struct {
	Type string `json:"type"`
	function
	// Strict defaults to true here, which makes optional arguments required.
	Strict bool `json:"strict"`
}

type item struct {
	Type  string   `json:"type"`
	Role  llm.Role `json:"role,omitempty"`
	Phase string   `json:"phase,omitempty"`
	// Content is a string or a list of parts.
	Content   any             `json:"content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	Output    string          `json:"output,omitempty"`
	Encrypted string          `json:"encrypted_content,omitempty"`
	Summary   json.RawMessage `json:"summary,omitempty"`
}

type inputPart struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image string `json:"image_url,omitempty"`
}

// A place is one item of a reply. Text and calls stay in the message, and
// places only say where they stood among the reasoning.
type place struct {
	Type      string `json:"type"`
	Encrypted string `json:"encrypted,omitempty"`
	Phase     string `json:"phase,omitempty"`
	Length    int    `json:"length,omitempty"`
}

func (m responses) Generate(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Reply, error) {
	s := responseStream{emit: emit}
	endpoint, x := address(m.Endpoint, req.Model, "/responses")
	x.Body, x.Emit, x.Event = m.encode(req), emit, s.event
	if err := endpoint.Stream(ctx, x); err != nil {
		return nil, err
	}
	if s.reply.Stop == "" {
		return nil, wire.Unfinished()
	}
	s.reply.Message.Text = s.text.String()
	if slices.ContainsFunc(s.places, func(p place) bool { return p.Encrypted != "" || p.Phase != "" }) {
		s.reply.Message.Opaque = m.Keep(req.Model, s.places)
	}
	return wire.Finish(&s.reply), nil
}

// alwaysReasons names the models that have no effort "none".
var alwaysReasons = llm.ByPrefix[bool]{{Prefixes: []string{"gpt-6-astra", "gpt-6.1-sol", "gpt-6.2", "gpt-5-", "o1", "o3", "o4"}, Value: true}}

func (m responses) encode(req *llm.Request) *responsesRequest {
	r := &responsesRequest{Model: req.Model, MaxTokens: req.MaxTokens, Stream: true, Instructions: req.System}
	plain := families.For(req.Model).plain
	if !plain {
		r.Reasoning.Effort, r.Include = req.Effort, []string{"reasoning.encrypted_content"}
	}
	if r.Reasoning.Effort == "none" && (req.Model == "gpt-5" || alwaysReasons.For(req.Model)) {
		r.Reasoning.Effort = "low"
	}
	if plain || r.Reasoning.Effort == "none" {
		r.Temperature = req.Temperature
	}
	for _, spec := range wire.Tools(req.Tools, false) {
		r.Tools = append(r.Tools, flatTool{Type: "function", function: function(spec)})
	}
	var ids wire.IDs
	for message := range wire.ImagesApart(req.Messages) {
		switch {
		case message.Role == llm.Tool:
			r.Input = append(r.Input, item{Type: "function_call_output", CallID: ids.Result(message.CallID), Output: wire.Filled(message.Text)})
		case message.Role == llm.Assistant:
			r.Input = append(r.Input, replyItems(message, wire.Kept[[]place](m.Endpoint, req.Model, message), &ids)...)
		case len(message.Images) == 0:
			r.Input = append(r.Input, item{Type: "message", Role: llm.User, Content: wire.Filled(message.Text)})
		default:
			var content []inputPart
			for _, p := range parts(message) {
				content = append(content, inputPart{"input_" + strings.TrimSuffix(p.Type, "_url"), p.Text, p.Image.URL})
			}
			r.Input = append(r.Input, item{Type: "message", Role: llm.User, Content: content})
		}
	}
	return r
}

// replyItems rebuilds a reply item by item. What the places leave out comes last.
func replyItems(m *llm.Message, places []place, ids *wire.IDs) (items []item) {
	text, calls := m.Text, m.Calls
	rest := slices.Repeat([]place{{Type: "function_call"}}, len(calls))
	for _, p := range slices.Concat(places, []place{{Type: "message", Length: len(text)}}, rest) {
		switch n := min(max(p.Length, 0), len(text)); {
		case p.Encrypted != "":
			items = append(items, item{Type: "reasoning", Encrypted: p.Encrypted, Summary: json.RawMessage("[]")})
		case p.Type == "function_call" && len(calls) > 0:
			items = append(items, item{Type: p.Type, CallID: ids.Call(calls[0].ID), Name: wire.Name(calls[0].Name), Arguments: wire.Arguments(calls[0].Arguments)})
			calls = calls[1:]
		case n > 0:
			items, text = append(items, item{Type: "message", Role: llm.Assistant, Phase: p.Phase, Content: text[:n]}), text[n:]
		}
	}
	for len(items) > 0 && items[len(items)-1].Encrypted != "" { // refused without the item that it led to
		items = items[:len(items)-1]
	}
	if len(items) == 0 {
		return []item{{Type: "message", Role: llm.Assistant, Content: wire.Filled("")}}
	}
	return items
}

// A responseStream gathers events into a reply, whose Stop is set by the last.
type responseStream struct {
	emit    func(llm.Delta)
	reply   llm.Reply
	text    strings.Builder
	places  []place
	refused bool
}

func (s *responseStream) event(data []byte) (last bool, err error) {
	var e struct {
		Type, Delta string
		Error       *json.RawMessage
		Item        struct {
			item
			Content []struct{ Text, Refusal string } `json:"content"`
		}
		Response struct {
			Error      json.RawMessage
			Incomplete struct{ Reason string } `json:"incomplete_details"`
			Usage      struct {
				Input   int         `json:"input_tokens"`
				Output  int         `json:"output_tokens"`
				Details cacheCounts `json:"input_tokens_details"`
			}
		}
	}
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	if e.Error != nil || e.Type == "error" {
		return false, wire.Failure(data)
	}
	switch e.Type {
	case "response.output_text.delta", "response.refusal.delta":
		s.emit(llm.Delta{Text: e.Delta})
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		s.emit(llm.Delta{Thinking: e.Delta})
	case "response.output_item.done":
		before := s.text.Len()
		switch e.Item.Type {
		case "message":
			for _, part := range e.Item.Content {
				s.text.WriteString(part.Text + part.Refusal)
				s.refused = s.refused || part.Refusal != ""
			}
		case "function_call":
			s.reply.Message.Calls = append(s.reply.Message.Calls, llm.ToolCall{ID: e.Item.CallID, Name: e.Item.Name, Arguments: e.Item.Arguments})
		}
		s.places = append(s.places, place{e.Item.Type, e.Item.Encrypted, e.Item.Phase, s.text.Len() - before})
	case "response.failed":
		return false, wire.Failure([]byte(cmp.Or(string(e.Response.Error), e.Type)))
	case "response.completed", "response.incomplete":
		u := e.Response.Usage
		s.reply.Usage, s.reply.Stop = llm.Usage{Input: u.Input, Output: u.Output, CacheRead: u.Details.Cached, CacheWrite: u.Details.Written}, llm.StopEnd
		if s.refused || e.Response.Incomplete.Reason == "content_filter" {
			s.reply.Stop = llm.StopRefusal
		} else if e.Type == "response.incomplete" {
			s.reply.Stop = llm.StopLength
		}
		return true, nil
	}
	return false, nil
}
