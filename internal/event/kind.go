package event

import (
	"encoding/json"
	"fmt"
	"time"
)

// Kind implements Body.
func (Input) Kind() string { return "input" }

// Kind implements Body.
func (Prefix) Kind() string { return "prefix" }

// Kind implements Body.
func (Prompt) Kind() string { return "prompt" }

// Kind implements Body.
func (Reply) Kind() string { return "reply" }

// Kind implements Body.
func (Nudge) Kind() string { return "nudge" }

// Kind implements Body.
func (Resumed) Kind() string { return "resumed" }

// Kind implements Body.
func (Approval) Kind() string { return "approval" }

// Kind implements Body.
func (Decision) Kind() string { return "decision" }

// Kind implements Body.
func (ToolStart) Kind() string { return "tool_start" }

// Kind implements Body.
func (ToolResult) Kind() string { return "tool_result" }

// Kind implements Body.
func (Done) Kind() string { return "done" }

// Kind implements Body.
func (Delta) Kind() string { return "delta" }

// Kind implements Body.
func (Retry) Kind() string { return "retry" }

// Kind implements Body.
func (Earlier) Kind() string { return "earlier" }

// Kind implements Body.
func (Cleared) Kind() string { return "cleared" }

// Kind implements Body.
func (Handover) Kind() string { return "handover" }

var decoders = map[string]func([]byte) (Body, error){
	Input{}.Kind():      decode[Input],
	Prefix{}.Kind():     decode[Prefix],
	Prompt{}.Kind():     decode[Prompt],
	Reply{}.Kind():      decode[Reply],
	Nudge{}.Kind():      decode[Nudge],
	Resumed{}.Kind():    decode[Resumed],
	Approval{}.Kind():   decode[Approval],
	Decision{}.Kind():   decode[Decision],
	ToolStart{}.Kind():  decode[ToolStart],
	ToolResult{}.Kind(): decode[ToolResult],
	Earlier{}.Kind():    decode[Earlier],
	Cleared{}.Kind():    decode[Cleared],
	Handover{}.Kind():   decode[Handover],
	Done{}.Kind():       decode[Done],
}

func decode[T Body](data []byte) (Body, error) {
	var body T
	err := json.Unmarshal(data, &body)
	return body, err
}

// Decode reads a stored body of the given kind.
func Decode(kind string, data []byte) (Body, error) {
	decoder, ok := decoders[kind]
	if !ok {
		return nil, fmt.Errorf("unknown kind of event %q", kind)
	}
	return decoder(data)
}

// MarshalJSON gives the form in which fronts and exports show an event.
func (e Event) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Conversation string    `json:"conversation"`
		Seq          int64     `json:"seq,omitempty"`
		Turn         int64     `json:"turn,omitempty"`
		Time         time.Time `json:"time,omitzero"`
		Kind         string    `json:"kind"`
		Body         Body      `json:"body"`
	}{e.Conversation, e.Seq, e.Turn, e.Time.UTC(), e.Body.Kind(), e.Body})
}
