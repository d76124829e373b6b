package agent

import (
	"errors"
	"slices"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/store"
)

// handoverWait is how long a client has to run its tools.
const handoverWait = 10 * time.Minute

// A handover is a turn that waits for its client to run some calls.
type handover struct {
	Receipt
	results chan []string
}

func (t *turn) isClients(call llm.ToolCall) bool {
	return slices.ContainsFunc(t.session.Tools, func(spec llm.ToolSpec) bool { return spec.Name == call.Name })
}

// handOver gives the client all of a reply's calls that are its own, and returns their results by call ID.
func (t *turn) handOver(calls []llm.ToolCall) (map[string]event.ToolResult, error) {
	calls = slices.DeleteFunc(slices.Clone(calls), func(call llm.ToolCall) bool { return !t.isClients(call) })
	if len(calls) == 0 {
		return nil, nil
	}
	a, id := t.agent, newID(16)
	defer a.handovers.Delete(id)
	waiting := handover{Receipt{Conversation: t.id, Turn: t.number}, make(chan []string, 1)}
	t.mu.Lock()
	waiting.After = t.meta.Last + 1
	a.handovers.Store(id, waiting)
	err := t.appendLocked(store.Synced, t.number, event.Handover{ID: id, Calls: calls})
	t.mu.Unlock()
	if err != nil {
		return nil, err
	}
	t.handedOver.Store(true)
	defer t.handedOver.Store(false)
	select {
	case texts := <-waiting.results:
		results := map[string]event.ToolResult{}
		for i, call := range calls {
			result := event.ToolResult{CallID: call.ID, Tool: call.Name, Text: "The client gave no result.", Failed: true}
			if i < len(texts) && texts[i] != "" {
				result.Text, result.Failed, result.Outside = a.clean(texts[i]), false, true
			}
			results[call.ID] = result
		}
		return results, nil
	case <-time.After(handoverWait):
		return nil, errors.New("The client did not return its tools' results")
	case <-t.ctx.Done():
		return nil, t.ctx.Err()
	}
}

// HandBack gives a Handover its results, in the order of its calls. The receipt
// follows the rest of the turn. It reports false if no such turn is waiting.
func (a *Agent) HandBack(id string, results []string) (Receipt, bool) {
	found, ok := a.handovers.LoadAndDelete(id)
	if !ok {
		return Receipt{}, false
	}
	waiting := found.(handover)
	waiting.results <- results
	return waiting.Receipt, true
}
