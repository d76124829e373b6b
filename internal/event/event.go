// Package event defines the typed events that make up a conversation.
//
// A conversation is an append-only log. A turn answers one Input: it opens
// with a Prompt, takes one or more steps (a Reply, then a ToolResult for each
// of its calls) and closes with exactly one Done. Delta and Retry are
// transient: watchers see them, the log does not hold them.
package event

import (
	"time"

	"example.com/weft/internal/llm"
)

// An Event is one entry of a conversation.
type Event struct {
	Conversation string
	// Seq counts from 1 within the conversation. It is 0 for a transient event.
	Seq int64
	// Turn is the Seq of the Input that this event belongs to. It is 0 for an
	// imported message, which belongs to no turn.
	Turn int64
	Time time.Time
	Body Body
}

// Body is one of this package's event types, held by value.
type Body interface {
	// Kind names the type in the log and on the wire.
	Kind() string
}

// A Principal is who is asking. The zero value is the owner.
type Principal struct {
	// Guest names someone other than the owner.
	Guest string `json:"guest,omitempty"`
	// Job is set for the work of a job or a task, and Parent for that of a sub-agent.
	Job    string `json:"job,omitempty"`
	Parent string `json:"parent,omitempty"`
}

// IsOwner reports whether p has the owner's rights.
func (p Principal) IsOwner() bool { return p.Guest == "" }

// IsPerson reports whether the words are a person's own, said just now.
func (p Principal) IsPerson() bool { return p.Job == "" && p.Parent == "" }

// Input is something a person said.
type Input struct {
	// ID is unique within the conversation; sending it again is harmless.
	ID   string    `json:"id"`
	From Principal `json:"from,omitzero"`
	// Agent, if set, answers in the place of the conversation's own.
	Agent string `json:"agent,omitempty"`
	// Speaker is a display name, where a conversation has several people.
	Speaker string `json:"speaker,omitempty"`
	// Text holds the sender's own words.
	Text string `json:"text"`
	// Outside says that a model wrote Text, with outside text in view.
	Outside bool `json:"outside,omitempty"`
	// Quoted is outside text that came along, such as standard input beside -m.
	Quoted string      `json:"quoted,omitempty"`
	Images []llm.Image `json:"images,omitempty"`
}

// Prefix fixes the start of every later request, until the next Prefix.
// Messages from before it are sent without their provider-specific parts.
type Prefix struct {
	System string         `json:"system"`
	Tools  []llm.ToolSpec `json:"tools,omitempty"`
	// From is the first turn that is still sent. Of that turn's steps, those
	// before the Seq Step are left out too. Summary stands for what is left out.
	From    int64  `json:"from,omitempty"`
	Step    int64  `json:"step,omitempty"`
	Summary string `json:"summary,omitempty"`
	// Since is the Seq at which the context was last cleared.
	Since int64 `json:"since,omitempty"`
	// Rules are the standing orders among what is left out, in people's own words.
	Rules []string `json:"rules,omitempty"`
	// Outside says that Summary was written with outside text in view.
	Outside bool `json:"outside,omitempty"`
	// Edition identifies the owner's instructions that System was built from.
	// It is empty once forgetting has rewritten the conversation.
	Edition string `json:"edition,omitempty"`
}

// Prompt opens a turn. The model is sent Context followed by the turn's Input.
type Prompt struct {
	// Context holds the clock and the recalled passages, exactly as sent.
	Context  string    `json:"context,omitempty"`
	Recalled []Passage `json:"recalled,omitempty"`
}

// A Passage is a verbatim stretch of one message, note or document.
type Passage struct {
	Text string `json:"text"`
	// Source is a path with lines, or a conversation.
	Source string `json:"source"`
	// ID is the message's own id, where there is one.
	ID      string    `json:"id,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Speaker string    `json:"speaker,omitempty"`
	Score   float64   `json:"score"`
	Outside bool      `json:"outside"`
	// Superseded says that a fact from this passage has been replaced by a newer one.
	Superseded bool `json:"superseded,omitempty"`
}

// Reply is the model's complete answer in one step.
type Reply struct {
	// ID is set on imported and unasked replies only.
	ID      string      `json:"id,omitempty"`
	Speaker string      `json:"speaker,omitempty"`
	Message llm.Message `json:"message"`
	Model   string      `json:"model,omitempty"`
	Usage   llm.Usage   `json:"usage,omitzero"`
	// Outside says that the model wrote this with outside text in view.
	Outside bool `json:"outside,omitempty"`
	// Unasked marks what Weft delivered by itself, such as a reminder. It belongs to no turn.
	Unasked bool `json:"unasked,omitempty"`
}

// Nudge is Weft's own word to the model in mid-turn, sent as a user message.
type Nudge struct {
	Text string `json:"text"`
}

// Earlier is a message from a client's own history. The model is sent it, and memory does not hold it.
type Earlier struct {
	Message llm.Message `json:"message"`
}

// Cleared empties the context: nothing from before it is sent again.
type Cleared struct{}

// Handover gives calls to the client whose tools they are. The turn waits for their results.
type Handover struct {
	ID    string         `json:"id"`
	Calls []llm.ToolCall `json:"calls"`
}

// Resumed says that a turn goes on after a crash.
type Resumed struct{}

// Approval asks the owner whether a tool call may run.
type Approval struct {
	ID     string `json:"id"`
	CallID string `json:"callId"`
	Tool   string `json:"tool"`
	// Plan is exactly what would be done, and Reason why it needs a yes.
	Plan   string `json:"plan"`
	Reason string `json:"reason"`
	// Always is the rule that the answer Always would save. Without one, that answer is not offered.
	Always string `json:"always,omitempty"`
	// Expires is when no answer becomes a no.
	Expires time.Time `json:"expires,omitzero"`
}

// Answer is the owner's response to an Approval.
type Answer string

// The possible answers.
const (
	Deny   Answer = "deny"
	Once   Answer = "once"
	Always Answer = "always"
)

// AnswerOf gives the Answer that two flags stand for.
func AnswerOf(allow, always bool) Answer {
	switch {
	case !allow:
		return Deny
	case always:
		return Always
	}
	return Once
}

// Decision settles an Approval.
type Decision struct {
	ID     string `json:"id"`
	Answer Answer `json:"answer"`
}

// ToolStart says that a call passed the gate and is about to run.
type ToolStart struct {
	CallID    string `json:"callId"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	// Summary is a short line for people, such as the path or the command.
	Summary string `json:"summary"`
}

// ToolResult is the one outcome of a call, exactly as the model sees it. A
// call that was refused has a result and no ToolStart.
type ToolResult struct {
	CallID  string      `json:"callId"`
	Tool    string      `json:"tool"`
	Text    string      `json:"text"`
	Images  []llm.Image `json:"images,omitempty"`
	Failed  bool        `json:"failed,omitempty"`
	Outside bool        `json:"outside,omitempty"`
	// Remote says that the text is a server's reply, whose links may be followed.
	Remote bool `json:"remote,omitempty"`
	// Held is what the call wrote that waits for the owner.
	Held []Held `json:"held,omitempty"`
}

// Held is a write that takes effect once the owner sends "/confirm ID".
type Held struct {
	ID string `json:"id"`
	// Note tells the owner exactly what that would do.
	Note string `json:"note"`
}

// Status is how a turn ended.
type Status string

// The ways a turn ends.
const (
	Answered    Status = "answered"
	Failed      Status = "failed"
	Stopped     Status = "stopped"     // cancelled by the user
	Interrupted Status = "interrupted" // the process died
)

// Cause says what lies behind a turn's Note, where a program may want to tell that apart.
type Cause string

// The causes: a budget is spent, the model failed or refused the key, or the answer ran into the output limit.
const (
	DayBudget          Cause = "day_budget"
	MonthBudget        Cause = "month_budget"
	ConversationBudget Cause = "conversation_budget"
	TaskBudget         Cause = "task_budget"
	ModelFailure       Cause = "model"
	KeyRefused         Cause = "key"
	OutputLimit        Cause = "length"
)

// Done closes a turn. The answer of an Answered turn is the text of its last Reply.
type Done struct {
	Status Status `json:"status"`
	// Note tells the user why the turn ended as it did and what to do next.
	// An Answered turn may have one too.
	Note  string `json:"note,omitempty"`
	Cause Cause  `json:"cause,omitempty"`
	// Held lists the IDs of the writes that Note asks the owner to confirm.
	Held []string `json:"held,omitempty"`
}

// Delta is the next piece of the Reply being written. The Reply that follows
// repeats all of its text.
type Delta struct {
	Text     string `json:"text,omitempty"`
	Thinking string `json:"thinking,omitempty"`
}

// Retry withdraws the deltas since the last stored event: the step starts again.
// With no Reason, they were the model's reasoning, and its answer follows.
type Retry struct {
	Reason string        `json:"reason"`
	Wait   time.Duration `json:"wait"`
}
