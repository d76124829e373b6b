// Package llm is the vocabulary shared by every model back end: messages,
// requests, replies and the kinds of failure. It knows no wire format.
package llm

import (
	"context"
	"encoding/json"
)

// A Model answers one request.
type Model interface {
	// Generate returns a whole reply or an error, never part of a reply: a
	// stream that is cut or left unfinished is an error. While it works it
	// passes text to emit, from one goroutine. It does not change req, and it
	// does not retry.
	Generate(ctx context.Context, req *Request, emit func(Delta)) (*Reply, error)
}

// Role says who a message is from.
type Role string

// The roles of a history.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// A Message is one entry of a history. An assistant message with calls is
// followed by one Tool message for each call, in the order of the calls. User
// messages may follow each other, and may follow a Tool message.
type Message struct {
	Role   Role    `json:"role"`
	Text   string  `json:"text,omitempty"`
	Images []Image `json:"images,omitempty"`

	// Calls and Opaque belong to assistant messages.
	Calls  []ToolCall `json:"calls,omitempty"`
	Opaque *Opaque    `json:"opaque,omitempty"`

	// CallID and Failed belong to tool messages.
	CallID string `json:"callId,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

// An Image is a PNG, JPEG, GIF or WebP picture.
type Image struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data"`
}

// A ToolCall is the model's request to run a tool.
type ToolCall struct {
	// ID is never empty, and unique within its message.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is the text the model wrote. It should be a JSON object, and
	// may be anything.
	Arguments string `json:"arguments"`
}

// Opaque holds what only one provider understands, such as signed thinking.
// It is replayed unchanged to that provider and shown to no other. A message
// stays valid without it.
type Opaque struct {
	Provider string          `json:"provider"`
	Data     json.RawMessage `json:"data"`
}

// A ToolSpec describes a tool to the model.
type ToolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Tuning holds the sampling settings. Zero values leave the provider's default.
type Tuning struct {
	Temperature *float64
	MaxTokens   int
	// Effort is none, minimal, low, medium, high, xhigh or max.
	Effort string
}

// A Request is one step's question. Equal requests give equal bytes on the
// wire, and appending messages leaves the earlier ones' bytes alone.
type Request struct {
	// Model is the provider's own name for the model, without Weft's prefix.
	Model    string
	System   string
	Tools    []ToolSpec
	Messages []Message
	Tuning
}

// A Delta is the next piece of a reply that is still being written. An empty
// one says only that the stream is alive.
type Delta struct {
	Text     string
	Thinking string
}

// Stop says why a reply ended.
type Stop string

// The reasons for a reply to end.
const (
	StopEnd     Stop = "end"     // finished, with or without tool calls
	StopLength  Stop = "length"  // ran into the output limit; it then holds no tool calls
	StopRefusal Stop = "refusal" // the provider declined to answer; it then holds no tool calls
)

// A Reply is a model's complete answer to a Request.
type Reply struct {
	Message Message
	Stop    Stop
	Usage   Usage
	// USD is what the provider says that it charged, if it says.
	USD *float64
	// Model is the provider/model that answered. Back ends leave it empty.
	Model string
}

// Usage counts tokens. Input is the whole prompt; the cache counts are parts of it.
type Usage struct {
	Input      int `json:"input,omitempty"`
	Output     int `json:"output,omitempty"`
	CacheRead  int `json:"cacheRead,omitempty"`
	CacheWrite int `json:"cacheWrite,omitempty"`
}

// Add returns the sum of two counts.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite}
}
