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
}

// Err returns nil for a turn that was answered, and otherwise why it was not.
// A spent budget is one of infer's errors, for errors.Is.
func (o Outcome) Err() error {
	if o.Status == event.Answered {
		return nil
	}
	return failure(o.Done)
}

// Wait follows a turn to its end, showing each event to see, which may be nil.
// If ctx ends first, it stops the turn and waits for that to be stored.
func (a *Agent) Wait(ctx context.Context, r Receipt, see func(event.Event)) (Outcome, error) {
	defer context.AfterFunc(ctx, func() { a.Cancel(r.Conversation, r.Turn) })()
	var outcome Outcome
	var last string
	for e, err := range a.Follow(context.WithoutCancel(ctx), r) {
		if err != nil {
			return outcome, err
		}
		if see != nil {
			see(e)
		}
		switch body := e.Body.(type) {
		case event.Reply:
			last, outcome.Steps, outcome.Usage = body.Message.Text, outcome.Steps+1, outcome.Usage.Add(body.Usage)
		case event.Done:
			if outcome.Done = body; body.Status == event.Answered {
				outcome.Text = last
			}
		}
	}
	return outcome, nil
}
