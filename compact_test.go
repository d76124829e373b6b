package weft_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"example.com/weft"
	"example.com/weft/internal/llm/llmtest"
)

// forgetful answers Weft's own questions, which offer no tools, with nothing of use.
func forgetful(script llmtest.Script) llmtest.Script {
	return func(req llmtest.Request) llmtest.Response {
		if len(req.Tools) == 0 {
			return llmtest.Say("They talked.")
		}
		return script(req)
	}
}

func (r *rig) window(tokens int) {
	r.write("config.json", fmt.Sprintf(`{"retry": {"waitMs": 1}, "providers": {"anthropic": {"contextWindow": %d}, "custom": {"contextWindow": %[1]d}}}`, tokens))
	r.restart()
}

// turns returns the requests that were steps of a turn.
func (r *rig) turns() (requests []llmtest.Request) {
	for _, req := range r.model.Requests() {
		if len(req.Tools) > 0 {
			requests = append(requests, req)
		}
	}
	return requests
}

func filler(i int) string {
	return fmt.Sprintf("Item %d of the inventory is crate%d, which sits on shelf%d beside the other boxes.", i, i*7, i%13)
}

func TestAThousandTurnsOnASmallWindowStillRecallTheFirst(t *testing.T) {
	r := newRigOn(t, llmtest.Chat(t, forgetful(echo)), weft.Options{})
	r.window(8192)
	r.model.SetWindow(8192)
	r.ask("My locker combination is 4417. Never delete an email until I say so.")
	for i := range 1000 {
		if r.ask(filler(i)); i == 500 {
			r.restart()
		}
	}
	equal(t, strings.Contains(string(r.lastRequest().Body), "4417"), false)
	contains(t, r.lastRequest().Messages[0].Text, "Summary: They talked.", "- Never delete an email until I say so.")
	r.ask("What is my locker combination?")
	contains(t, r.lastRequest().Last().Text, "combination is 4417")

	turns, restarts := r.turns(), 0
	for i := 1; i < len(turns); i++ {
		if llmtest.Extends(turns[i-1], turns[i]) != nil {
			restarts++
		}
	}
	if t.Log(restarts, "compactions"); restarts == 0 || restarts > len(turns)/8 {
		t.Errorf("%d of %d requests began a new prefix", restarts, len(turns))
	}
}

func TestOverflowCompactsEvenIfTheSummaryFails(t *testing.T) {
	model := llmtest.Anthropic(t, func(req llmtest.Request) llmtest.Response {
		if len(req.Tools) == 0 {
			return llmtest.Response{Status: 400, Error: "no"}
		}
		return thoughtful(req)
	})
	model.SetWindow(3000) // Weft believes that it is 200,000
	r := newRigOn(t, model, weft.Options{})
	r.overflows = true
	r.ask("My locker combination is 4417.")
	for i := range 40 {
		r.ask(filler(i))
	}
	equal(t, strings.Contains(string(r.lastRequest().Body), "4417"), false)
	r.ask("What is my locker combination?")
	contains(t, r.lastRequest().Last().Text, "combination is 4417")

	_, err := r.Ask(r.ctx(), &r.session, strings.Repeat("far too much ", 2000))
	contains(t, err, "does not fit")
	r.ask("and now?")
}

// The window moves the cut over every position of a history of parallel calls,
// and the strict fakes refuse any request that parts a call from its result.
func TestCompactionNeverPartsACallFromItsResult(t *testing.T) {
	say := simpleTool("say", true, func(_ context.Context, arg string) string { return arg + strings.Repeat(" word", 60) })
	for window := 2048; window < 5000; window += 97 {
		steps := 0
		start := []func(testing.TB, llmtest.Script) *llmtest.Server{llmtest.Anthropic, llmtest.Chat}[window%2]
		r := newRigOn(t, start(t, forgetful(func(req llmtest.Request) llmtest.Response {
			if last := req.Last(); last.Role == weft.RoleTool && !strings.HasPrefix(last.Text, fmt.Sprint("c", steps, " ")) {
				t.Errorf("window %d: step %d was answered with %.20q", window, steps, last.Text)
			} else if last.Role != weft.RoleTool && steps%9 != 0 {
				t.Errorf("window %d: the results of step %d were not shown", window, steps)
			}
			if steps++; steps%9 == 0 {
				return llmtest.Say("done")
			}
			response := calls(fmt.Sprint("say a", steps), fmt.Sprint("say b", steps), fmt.Sprint("say c", steps))
			response.Thinking = "hm"
			return response
		})), weft.Options{Tools: []weft.Tool{say}})
		r.window(window)
		for turn := range 3 {
			r.ask(fmt.Sprint("task ", turn))
			contains(t, string(r.lastRequest().Body), fmt.Sprint("task ", turn))
			r.restart()
		}
		contains(t, r.lastRequest().Messages[0].Text, "<earlier>")
	}
}
