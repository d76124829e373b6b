// Package llmtest runs scripted fakes of the model providers on loopback.
//
// A fake refuses what the real service is documented or reported to refuse.
// It reads requests with types of its own, so a back end cannot agree with it
// by sharing a mistake.
package llmtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"example.com/weft/internal/llm"
)

// A Script answers each request that the fake accepts. It may be called concurrently.
type Script func(Request) Response

// A Request is what the model was asked, in no dialect's terms. Each tool
// result is a message of its own, and an assistant message that came with
// signed thinking has an Opaque holding the thinking's text as a JSON string.
type Request struct {
	Body     []byte
	Model    string
	System   string
	Tools    []llm.ToolSpec
	Messages []llm.Message
	// MaxTokens is the limit on the reply, or 0.
	MaxTokens int
}

// Last returns the newest message.
func (r Request) Last() llm.Message { return r.Messages[len(r.Messages)-1] }

// A Response is what the fake does with a request.
type Response struct {
	Text, Thinking string
	// Calls without an ID are given one.
	Calls []llm.ToolCall
	// Stop defaults to llm.StopEnd, and Usage to a token for four bytes.
	Stop  llm.Stop
	Usage llm.Usage
	// NoUsage leaves the counts out, in Chat Completions.
	NoUsage bool

	// Status fails the request, with Error as the message. An Error without
	// a Status arrives inside the stream, where Cut would end it.
	Status     int
	Error      string
	RetryAfter time.Duration

	// Cut ends the stream inside the last call's arguments, or else after the text.
	Cut bool
	// Hang goes silent where Cut would end, until the client gives up.
	Hang bool
	// Delay passes before the first byte.
	Delay time.Duration
}

func (r Response) unfinished() bool { return r.Cut || r.Hang || r.Error != "" }

// Say is a plain answer.
func Say(text string) Response { return Response{Text: text} }

// Call is a request to run one tool.
func Call(name, arguments string) Response {
	return Response{Calls: []llm.ToolCall{{Name: name, Arguments: arguments}}}
}

// Steps gives the responses in order, then fails every request with a 400.
func Steps(responses ...Response) Script {
	var taken atomic.Int64
	return func(Request) Response {
		n := int(taken.Add(1))
		if n > len(responses) {
			return Response{Status: http.StatusBadRequest, Error: fmt.Sprintf("request %d came to a script of %d steps", n, len(responses))}
		}
		return responses[n-1]
	}
}

// Extends reports an error unless next resends the system prompt, the tools
// and every message of previous, byte for byte.
func Extends(previous, next Request) error {
	var a, b struct {
		System, Instructions, Tools json.RawMessage
		Messages, Input             []json.RawMessage
	}
	if err := json.Unmarshal(previous.Body, &a); err != nil {
		return err
	}
	if err := json.Unmarshal(next.Body, &b); err != nil {
		return err
	}
	a.System, a.Messages = append(a.System, a.Instructions...), append(a.Messages, a.Input...)
	b.System, b.Messages = append(b.System, b.Instructions...), append(b.Messages, b.Input...)
	switch {
	case !bytes.Equal(a.System, b.System):
		return changed("the system prompt", a.System, b.System)
	case !bytes.Equal(a.Tools, b.Tools):
		return changed("the tools", a.Tools, b.Tools)
	case len(b.Messages) < len(a.Messages):
		return fmt.Errorf("%d messages became %d", len(a.Messages), len(b.Messages))
	}
	for i, message := range a.Messages {
		if !bytes.Equal(message, b.Messages[i]) {
			return changed(fmt.Sprint("message ", i), message, b.Messages[i])
		}
	}
	return nil
}

func changed(what string, was, is []byte) error {
	at := 0
	for at < min(len(was), len(is)) && was[at] == is[at] {
		at++
	}
	from := max(at-40, 0)
	return fmt.Errorf("%s changed at byte %d:\nwas %.160s\nis  %.160s", what, at, was[from:], is[from:])
}
