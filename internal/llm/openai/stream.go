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
		Details    struct {
			Cached  int `json:"cached_tokens"`
			Written int `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
	Error *json.RawMessage `json:"error"`
}

type delta struct {
	Content          content     `json:"content"`
	Refusal          string      `json:"refusal"`
	ReasoningContent string      `json:"reasoning_content"`
	Reasoning        string      `json:"reasoning"`
	Calls            []callDelta `json:"tool_calls"`
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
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
	id, name  string
	arguments strings.Builder
}

// A stream gathers chunks into a reply.
type stream struct {
	emit  func(llm.Delta)
	text  strings.Builder
	calls []*partialCall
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
		s.usage = llm.Usage{Input: u.Prompt, Output: u.Completion, CacheRead: u.Details.Cached, CacheWrite: u.Details.Written}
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
	c.arguments.WriteString(f.Arguments)
}

func (c *partialCall) followedBy(f invocation) bool {
	return f.Name != c.name || strings.HasPrefix(f.Arguments, "{") && json.Valid([]byte(c.arguments.String()))
}

// reply takes a finish reason as the proper end. [DONE] alone is not one:
// proxies send it after their own source broke off.
func (s *stream) reply() (*llm.Reply, error) {
	reply := &llm.Reply{Message: llm.Message{Text: s.text.String()}, Stop: llm.StopEnd, Usage: s.usage}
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
	for _, c := range s.calls {
		reply.Message.Calls = append(reply.Message.Calls, llm.ToolCall{ID: c.id, Name: c.name, Arguments: c.arguments.String()})
	}
	return wire.Finish(reply), nil
}
