package weft

import (
	"context"
	"iter"

	"example.com/weft/internal/front/cli"
	"example.com/weft/internal/tool"
)

// A Weft is an open instance. It is safe for concurrent use, and may share
// its home with other processes.
type Weft struct {
	app *cli.App
}

// Open opens an instance, creating its home if need be.
func Open(options Options) (*Weft, error) {
	app, err := wire(options)
	if err != nil {
		return nil, err
	}
	return &Weft{app}, nil
}

// Close stops the running turns and closes the store.
func (w *Weft) Close() error { return w.app.Close() }

// Ask sends text and returns the answer. Ending ctx stops the turn.
func (w *Weft) Ask(ctx context.Context, session *Session, text string) (string, error) {
	receipt, err := w.Send(ctx, session, Input{Text: text})
	if err != nil {
		return "", err
	}
	outcome, err := w.app.Agent.Wait(ctx, receipt, nil)
	if err != nil {
		return "", err
	}
	return outcome.Text, outcome.Err()
}

// Send returns once the input is durable. Its turn runs in the background,
// after those sent before it. Sending the same Input.ID again is harmless.
func (w *Weft) Send(ctx context.Context, session *Session, input Input) (Receipt, error) {
	return w.app.Agent.Send(ctx, session, input)
}

// Follow yields the events of one turn, up to its Done.
func (w *Weft) Follow(ctx context.Context, receipt Receipt) iter.Seq2[Event, error] {
	return w.app.Agent.Follow(ctx, receipt)
}

// Watch yields a conversation's events that follow Seq after, until ctx ends.
func (w *Weft) Watch(ctx context.Context, conversation string, after int64) iter.Seq2[Event, error] {
	return w.app.Agent.Watch(ctx, conversation, after)
}

// Decide answers an Approval as the owner. Only a Session with CanAsk gets any.
func (w *Weft) Decide(approval string, answer Answer) error {
	return w.app.Agent.Decide(Principal{}, approval, answer)
}

// Cancel stops a conversation's running turn, and reports whether there was one.
func (w *Weft) Cancel(conversation string) bool { return w.app.Agent.Cancel(conversation, 0) }

// Command runs a slash command such as "/status", and returns the text to show.
func (w *Weft) Command(ctx context.Context, session *Session, line string) (string, error) {
	return w.app.Agent.Command(ctx, session, line)
}

// NewTool makes a tool whose arguments are the struct Args. A field without
// omitempty is required, a jsonschema tag describes it, `oneof:"a b"` lists
// its words and `range:"1 9"` bounds its number. Plan gets valid arguments and
// says what the call would do; the gate decides, and then runs it.
func NewTool[Args any](manifest Manifest, plan func(Caller, Args) (Plan, error)) Tool {
	return tool.New(manifest, plan)
}
