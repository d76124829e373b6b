package anthropic

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// An event is any event of the stream; Type says which fields it has.
type event struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Block   piece  `json:"content_block"`
	Delta   piece  `json:"delta"`
	Usage   usage  `json:"usage"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
}

// A piece is the start of a block, an addition to one, or the reason to stop.
type piece struct {
	Type        string          `json:"type"`
	ID          string          `json:"id"`
	Name        string          `json:"name"`
	Input       json.RawMessage `json:"input"`
	Data        string          `json:"data"`
	Text        string          `json:"text"`
	Thinking    string          `json:"thinking"`
	Signature   string          `json:"signature"`
	PartialJSON string          `json:"partial_json"`
	StopReason  string          `json:"stop_reason"`
}

type usage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
}

// update takes in running totals, of which an event may leave any out.
func (u *usage) update(v usage) {
	*u = usage{cmp.Or(v.Input, u.Input), cmp.Or(v.Output, u.Output), cmp.Or(v.CacheRead, u.CacheRead), cmp.Or(v.CacheWrite, u.CacheWrite)}
}

type block struct {
	start           piece
	body, signature strings.Builder
}

// A stream gathers events into a reply.
type stream struct {
	emit   func(llm.Delta)
	blocks []*block
	usage  usage
	reason string
	ended  bool
}

var errOrder = errors.New("its blocks are out of order")

func (s *stream) event(data []byte) (last bool, err error) {
	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	switch e.Type {
	case "message_start":
		s.usage.update(e.Message.Usage)
	case "content_block_start":
		if e.Index != len(s.blocks) {
			return false, errOrder
		}
		s.blocks = append(s.blocks, &block{start: e.Block})
		s.add(s.blocks[e.Index], e.Block)
	case "content_block_delta":
		if e.Index < 0 || e.Index >= len(s.blocks) {
			return false, errOrder
		}
		s.add(s.blocks[e.Index], e.Delta)
	case "message_delta":
		s.usage.update(e.Usage)
		s.reason = cmp.Or(e.Delta.StopReason, s.reason)
	case "message_stop":
		s.ended = true
	case "error":
		return false, wire.Failure(data)
	}
	return s.ended, nil
}

func (s *stream) add(b *block, p piece) {
	switch b.start.Type {
	case "text":
		b.body.WriteString(p.Text)
		s.emit(llm.Delta{Text: p.Text})
	case "thinking":
		b.body.WriteString(p.Thinking)
		b.signature.WriteString(p.Signature)
		s.emit(llm.Delta{Thinking: p.Thinking})
	case "tool_use":
		b.body.WriteString(p.PartialJSON)
	}
}

func (s *stream) reply(provider string) (*llm.Reply, error) {
	if !s.ended || s.reason == "" {
		return nil, wire.Unfinished()
	}
	u := s.usage
	reply := &llm.Reply{
		Stop:  llm.StopEnd,
		Usage: llm.Usage{Input: u.Input + u.CacheRead + u.CacheWrite, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite},
	}
	switch s.reason {
	case "max_tokens", "model_context_window_exceeded":
		reply.Stop = llm.StopLength
	case "refusal":
		reply.Stop = llm.StopRefusal
	}

	var text strings.Builder
	var parts []part
	thought := false
	for _, b := range s.blocks {
		p := part{Type: b.start.Type}
		switch p.Type {
		case "text":
			p.Length, _ = text.WriteString(b.body.String())
		case "tool_use":
			arguments := cmp.Or(b.body.String(), string(b.start.Input))
			reply.Message.Calls = append(reply.Message.Calls, llm.ToolCall{ID: b.start.ID, Name: b.start.Name, Arguments: arguments})
		case "thinking":
			p.Thinking, p.Signature, thought = b.body.String(), b.signature.String(), true
		case "redacted_thinking":
			p.Data, thought = b.start.Data, true
		}
		parts = append(parts, p)
	}
	reply.Message.Text = text.String()
	if thought {
		data, _ := json.Marshal(parts) // strings and numbers always encode
		reply.Message.Opaque = &llm.Opaque{Provider: provider, Data: data}
	}
	return wire.Finish(reply), nil
}
