package agent

import (
	"context"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
)

// An Outcome sums up a turn for a front that does not stream.
type Outcome struct {
	event.Done
	// Text is the answer. It is empty unless the turn was Answered.
	Text  string
	Steps int
	Usage llm.Usage
	// Outside says that the model had outside text in view.
	Outside bool
	// Handover is set, and Done is not, while the turn waits for its client.
	Handover *event.Handover

	latest string
}

// Err returns nil for a turn that was answered, and otherwise why it was not.
// A spent budget is one of infer's errors, for errors.Is.
func (o Outcome) Err() error {
	if o.Status == event.Answered {
		return nil
	}
	return failure(o.Done)
}

// Whole is the answer with its note, for a front that has no other place for that.
func (o Outcome) Whole() string {
	if o.Note == "" {
		return o.Text
	}
	return o.Text + "\n\n" + o.Note
}

// Add takes in one more of the turn's events.
func (o *Outcome) Add(body event.Body) {
	switch body := body.(type) {
	case event.Reply:
		o.Outside = o.Outside || body.Outside
		o.latest, o.Steps, o.Usage = body.Message.Text, o.Steps+1, o.Usage.Add(body.Usage)
	case event.ToolResult: // the note of a turn that fails may quote it
		o.Outside = o.Outside || body.Outside
	case event.Handover:
		o.Handover, o.Text = &body, o.latest
	case event.Done:
		if o.Done, o.Handover, o.Text = body, nil, ""; body.Status == event.Answered {
			o.Text = o.latest
		}
	}
}

// Wait follows a turn to its end or to a Handover, showing each event to see,
// which may be nil. If ctx ends first, it stops the turn and waits for that to be stored.
func (a *Agent) Wait(ctx context.Context, r Receipt, see func(event.Event)) (outcome Outcome, err error) {
	defer context.AfterFunc(ctx, func() { a.Cancel(r.Conversation, r.Turn) })()
	for e, err := range a.Follow(context.WithoutCancel(ctx), r) {
		if err != nil {
			return outcome, err
		}
		if see != nil {
			see(e)
		}
		if outcome.Add(e.Body); outcome.Handover != nil {
			if _, waiting := a.handovers.Load(outcome.Handover.ID); waiting {
				break
			}
		}
	}
	return outcome, nil
}
