package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

type chunk struct {
	Choices []struct {
		Delta *delta `json:"delta"`
		// Message takes Delta's place when a server answers without streaming.
		Message      *delta `json:"message"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		// Hits is DeepSeek's name for the cached tokens.
		Hits  int `json:"prompt_cache_hit_tokens"`
		Total int `json:"total_tokens"`
		// Cost is a number of dollars at OpenRouter, and anything elsewhere.
		Cost    any         `json:"cost"`
		Details cacheCounts `json:"prompt_tokens_details"`
	} `json:"usage"`
	Error *json.RawMessage `json:"error"`
}

type cacheCounts struct {
	Cached  int `json:"cached_tokens"`
	Written int `json:"cache_write_tokens"`
}

type delta struct {
	Content          content           `json:"content"`
	Refusal          string            `json:"refusal"`
	ReasoningContent string            `json:"reasoning_content"`
	Reasoning        string            `json:"reasoning"`
	Details          []json.RawMessage `json:"reasoning_details"`
	Calls            []callDelta       `json:"tool_calls"`
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Extra    extra  `json:"extra_content"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
}

// content is a string, which some servers send as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		if part.Type == "text" {
			*c += content(part.Text)
		}
	}
	return err
}

// arguments is JSON in a string, which some servers send as the object itself.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = arguments(data)
	return nil
}

type partialCall struct {
	id, name, signature string
	arguments           strings.Builder
}

// A stream gathers chunks into a reply.
type stream struct {
	endpoint        wire.Endpoint
	emit            func(llm.Delta)
	text, reasoning strings.Builder
	details         []json.RawMessage
	usd             *float64
	calls           []*partialCall
	// open holds the latest call for each index; deltas without one share -1.
	open    map[int]*partialCall
	usage   llm.Usage
	reason  string
	refused bool
}

func (s *stream) event(data []byte) (last bool, err error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return false, err
	}
	if c.Error != nil {
		return false, wire.Failure(data)
	}
	if u := c.Usage; u != nil {
		// Gemini and xAI count thinking in the total alone.
		s.usage = llm.Usage{Input: u.Prompt, Output: max(u.Completion, u.Total-u.Prompt), CacheRead: max(u.Details.Cached, u.Hits), CacheWrite: u.Details.Written}
		if usd, ok := u.Cost.(float64); ok && usd >= 0 && s.endpoint.Has(wire.Router) {
			s.usd = &usd
		}
	}
	if len(c.Choices) == 0 {
		return false, nil
	}
	choice := &c.Choices[0]
	s.reason = cmp.Or(choice.FinishReason, s.reason)
	d := cmp.Or(choice.Delta, choice.Message, &delta{})
	if d == choice.Message { // it is whole, since it parsed
		s.reason = cmp.Or(s.reason, "stop")
	}
	s.refused = s.refused || d.Refusal != ""
	said := string(d.Content) + d.Refusal
	s.text.WriteString(said)
	s.emit(llm.Delta{Text: said, Thinking: cmp.Or(d.ReasoningContent, d.Reasoning)})
	if s.endpoint.Has(wire.EchoReasoning) {
		s.reasoning.WriteString(d.ReasoningContent)
	}
	if s.endpoint.Has(wire.Router) {
		s.details = append(s.details, d.Details...)
	}
	for _, piece := range d.Calls {
		s.join(piece)
	}
	return false, nil
}

// join adds a piece to its call. Some servers send no index, or the same one
// for every call, and some repeat the id and name in every piece. So a named
// piece starts a new call if its id is new or the open call is already whole.
func (s *stream) join(piece callDelta) {
	index := *cmp.Or(piece.Index, new(-1))
	f := invocation{piece.Function.Name, string(piece.Function.Arguments)}
	c := s.open[index]
	if c == nil || f.Name != "" && c.name != "" && (piece.ID != "" && piece.ID != c.id || c.followedBy(f)) {
		c = &partialCall{}
		s.calls = append(s.calls, c)
		if s.open == nil {
			s.open = map[int]*partialCall{}
		}
		s.open[index] = c
	}
	c.id, c.name = cmp.Or(c.id, piece.ID), cmp.Or(c.name, f.Name)
	c.signature = cmp.Or(c.signature, piece.Extra.Google.Signature)
	c.arguments.WriteString(f.Arguments)
}

func (c *partialCall) followedBy(f invocation) bool {
	return f.Name != c.name || strings.HasPrefix(f.Arguments, "{") && json.Valid([]byte(c.arguments.String()))
}

// reply takes a finish reason as the proper end. [DONE] alone is not one:
// proxies send it after their own source broke off.
func (s *stream) reply(model string) (*llm.Reply, error) {
	reply := &llm.Reply{Message: llm.Message{Text: s.text.String()}, Stop: llm.StopEnd, Usage: s.usage, USD: s.usd}
	switch {
	case s.reason == "":
		return nil, wire.Unfinished()
	case s.reason == "error" || s.reason == "abort" || s.reason == "insufficient_system_resource":
		return nil, &llm.Error{Kind: llm.ErrCut, Detail: "the provider ended it with the reason " + s.reason}
	case s.reason == "length" || s.reason == "model_length":
		reply.Stop = llm.StopLength
	case s.reason == "content_filter" || s.refused:
		reply.Stop = llm.StopRefusal
	}
	kept := memo{Reasoning: s.reasoning.String(), Details: joinDetails(s.details)}
	for _, c := range s.calls {
		if s.endpoint.Has(wire.Signatures) {
			kept.Signatures = append(kept.Signatures, c.signature)
		}
		reply.Message.Calls = append(reply.Message.Calls, llm.ToolCall{ID: c.id, Name: c.name, Arguments: c.arguments.String()})
	}
	if kept.Reasoning != "" || kept.Details != nil || kept.Signatures != nil {
		reply.Message.Opaque = s.endpoint.Keep(model, kept)
	}
	return wire.Finish(reply), nil
}

// joinDetails puts OpenRouter's blocks of reasoning together again. The text
// of one comes in pieces, and its signature, which covers all of it, in the last.
func joinDetails(pieces []json.RawMessage) (blocks []json.RawMessage) {
	type detail struct {
		Type      string `json:"type"`
		Text      string `json:"text"`
		Signature string `json:"signature,omitempty"`
		ID        string `json:"id,omitempty"`
		Format    string `json:"format,omitempty"`
		Index     int    `json:"index"`
	}
	var open detail
	var text strings.Builder
	flush := func() {
		if open.Type != "" {
			open.Text = text.String()
			block, _ := json.Marshal(open) // a plain struct
			blocks = append(blocks, block)
		}
		open = detail{}
		text.Reset()
	}
	for _, piece := range pieces {
		var d detail
		if json.Unmarshal(piece, &d) != nil || d.Type != "reasoning.text" {
			flush()
			blocks = append(blocks, piece)
			continue
		}
		if d.Index != open.Index || open.Signature != "" {
			flush()
		}
		d.ID, d.Format = cmp.Or(open.ID, d.ID), cmp.Or(open.Format, d.Format)
		open = d
		text.WriteString(d.Text)
	}
	flush()
	return blocks
}
