package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/store"
)

// costly writes as much as it may, up to $0.30 of claude-sonnet-5-5.
func costly(r llmtest.Request) llmtest.Response {
	resp := llmtest.Response{Text: "words", Delay: 50 * time.Millisecond, Usage: llm.Usage{Input: 1000, CacheRead: 500, Output: min(cmp.Or(r.MaxTokens, 30_000), 30_000)}}
	if resp.Usage.Output < 30_000 {
		resp.Stop = llm.StopLength
	}
	return resp
}

func TestTheDailyCapHoldsAcrossProcessesAndRestarts(t *testing.T) {
	model := llmtest.Anthropic(t, costly)
	h := newHome(t).use(model)
	h.ok("config", "set", "budget.dayUsd", "1")
	results := make([]result, 8)
	var running sync.WaitGroup
	for i := range results {
		running.Go(func() { results[i] = h.pipe("", "-m", "hi") })
	}
	running.Wait()
	contains(t, fmt.Sprint(results), "99% of today's budget is spent", "budget.dayUsd left room for only")
	report := decode[store.UsageReport](h, "usage", "--json")
	if total := report.Total; total.Calls != 4 || total.USD > 1 || total.USD < 0.99 || len(report.Conversations) != 4 || len(model.Requests()) != 4 {
		t.Errorf("%+v", report)
	}
	contains(t, h.fails(1, "-m", "hi"), "today's budget is spent", "weft config set budget.dayUsd")
	h.fails(1, "--ephemeral", "-m", "hi")
	h.ok("conversations", "delete", report.Conversations[0].Name)
	h.fails(1, "-m", "hi")
	contains(t, h.ok("usage"), model.Model, "50%", "(none)", "budget.dayUsd: $1.00 of $1.00")
	h.ok("memory", "search", "hi")
	h.ok("config", "set", "budget.dayUsd", "2")
	h.ok("-m", "hi")
}

func TestAConversationsBudgetStopsItOrCompressesAndContinues(t *testing.T) {
	model := llmtest.Chat(t, func(r llmtest.Request) llmtest.Response {
		if r.Tools == nil {
			return llmtest.Say("They spoke of turnips.")
		}
		return llmtest.Say(strings.Repeat("a long answer ", 150))
	})
	h := newHome(t).use(model)
	h.write("config.json", `{"budget": {"conversationTokens": 10000}, "memory": {"distil": false}}`)
	notes := ""
	for i := range 10 {
		r := h.pipe("", "-s", "long", "-m", fmt.Sprint("question ", i))
		if notes += r.stderr; r.code != 0 {
			t.Fatalf("%+v", r)
		}
	}
	contains(t, notes, "goes on from a summary")
	contains(t, lastRequest(t, model).Messages[0].Text, "turnips")
	if strings.Count(notes, "summary") > 5 {
		t.Errorf("summarised too often:\n%s", notes)
	}

	h.ok("config", "set", "budget.policy", "stop")
	for range 5 {
		h.pipe("", "-s", "short", "-m", "more")
	}
	contains(t, h.fails(1, "-s", "short", "-m", "more"), "this conversation's budget is spent", "/new", "budget.conversationTokens")
	if total := decode[store.UsageReport](h, "usage", "--json", "-s", "short").Total; total.Input+total.Output > 10000 || total.Calls == 0 {
		t.Errorf("%+v", total)
	}
	h.ok("-m", "another conversation")
}
