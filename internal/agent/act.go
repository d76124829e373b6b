package agent

import (
	"cmp"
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
// allow it run at once.
func (t *turn) act(reply event.Reply) ([]event.ToolResult, error) {
	if err := t.append(store.Written, reply); err != nil {
		return nil, err
	}
	calls, gate := reply.Message.Calls, t.agent.Tools
	results := make([]event.ToolResult, len(calls))
	caller := t.caller()
	caller.Marked = reply.Outside
	caller.Vouched = t.vouched
	// All results of one step together take at most about a third of the window.
	caller.OutputLimit = max(min(maxOutput, t.agent.Models.Window(t.settings.Model)/len(calls)), 4*tool.NoteRoom)
	hooks := t.hooks()
	handed, err := t.handOver(calls)
	if err != nil {
		return nil, err
	}
	for start, end := 0, 0; start < len(calls); start = end {
		for end++; end < len(calls) && end-start < maxParallel && gate.Parallel(calls[start]) && gate.Parallel(calls[end]); {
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
	root, _ := t.root()
	caller := tool.Caller{
		Conversation: t.id, Root: root.id, Agent: t.agentName, Turn: t.number, Space: t.space, From: t.input.From,
		Ephemeral: t.agent.Ephemeral, Tools: t.settings.Tools,
	}
	if t.input.From.IsPerson() {
		caller.Said = t.input.Text
	}
	return caller
}

// account is the conversation that pays.
func (t *turn) account() string { return cmp.Or(t.session.Account, t.id) }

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
	// A sub-agent's questions go to whoever is following the turn that started it.
	if root, _ := t.root(); root.session.CanAsk {
		hooks.Ask = func(ctx context.Context, approval event.Approval) (event.Answer, error) {
			root.asking.Lock()
			defer root.asking.Unlock()
			return root.askOwner(ctx, approval)
		}
	}
	return hooks
}
