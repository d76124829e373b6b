package agent

import (
	"context"
	"sync"

	"example.com/weft/internal/event"
	"example.com/weft/internal/store"
	"example.com/weft/internal/tool"
)

const (
	maxParallel = 8
	maxOutput   = 24_000
)

// act records a reply and runs its calls in order. Neighbouring calls that
// change nothing run at once.
func (t *turn) act(reply event.Reply) ([]event.ToolResult, error) {
	if err := t.append(store.Written, reply); err != nil {
		return nil, err
	}
	calls, gate := reply.Message.Calls, t.agent.Tools
	results := make([]event.ToolResult, len(calls))
	caller := t.caller()
	caller.Marked = reply.Outside
	caller.Vouched = func(address string) bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.history.vouched(address)
	}
	// All results of one step together take at most about a third of the window.
	caller.OutputLimit = max(min(maxOutput, t.agent.Models.Window(t.settings.Model)/len(calls)), 4*tool.NoteRoom)
	hooks := t.hooks()
	handed, err := t.handOver(calls)
	if err != nil {
		return nil, err
	}
	for start, end := 0, 0; start < len(calls); start = end {
		for end++; end < len(calls) && end-start < maxParallel && gate.ReadOnly(calls[start]) && gate.ReadOnly(calls[end]); {
			end++
		}
		var running sync.WaitGroup
		for i := start; i < end; i++ {
			if result, ok := handed[calls[i].ID]; ok {
				results[i] = result
			} else {
				running.Go(func() { results[i] = gate.Run(t.ctx, caller, calls[i], hooks) })
			}
		}
		running.Wait()
		var bodies []event.Body
		for _, result := range results[start:end] {
			bodies = append(bodies, result)
		}
		if err := t.append(store.Written, bodies...); err != nil {
			return nil, err
		}
	}
	return results, t.ctx.Err()
}

func (t *turn) caller() tool.Caller {
	return tool.Caller{
		Conversation: t.id, Turn: t.number, Said: t.input.Text, Space: t.space, From: t.input.From,
		Ephemeral: t.agent.Ephemeral, Tools: t.settings.Tools,
	}
}

func (t *turn) hooks() tool.Hooks {
	hooks := tool.Hooks{Start: func(start event.ToolStart, changes bool) error {
		if err := t.append(store.Durability(changes), start); err != nil {
			return err
		}
		if t.ctx.Err() != nil {
			return errStopped
		}
		return nil
	}}
	if t.session.CanAsk {
		var one sync.Mutex // the owner gets one question at a time
		hooks.Ask = func(ctx context.Context, approval event.Approval) (event.Answer, error) {
			one.Lock()
			defer one.Unlock()
			return t.askOwner(ctx, approval)
		}
	}
	return hooks
}
