package weft_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weft"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
)

func TestTurnWithAToolGivesItsEventsInOrder(t *testing.T) {
	r := newRig(t, obey, weft.Options{})
	equal(t, r.follow(r.send(`calculator {"a":0.1,"b":0.2,"operation":"add"}`), nil), "prefix prompt reply tool_start tool_result reply answered")
	equal(t, r.lastRequest().Last().Text, "0.3")
	equal(t, fmt.Sprint(r.query("SELECT action_type || ':' || result FROM audit_log")), "[inference:success tool_call:success inference:success]")
}

func TestReadOnlyCallsRunTogetherAndOthersAlone(t *testing.T) {
	var together sync.WaitGroup
	together.Add(3)
	var running atomic.Int32
	look := simpleTool("look", true, func(_ context.Context, arg string) string {
		running.Add(1)
		defer running.Add(-1)
		together.Done()
		together.Wait() // returns only if all three run at once
		return arg
	})
	change := simpleTool("change", false, func(context.Context, string) string {
		defer running.Add(-1)
		time.Sleep(5 * time.Millisecond)
		return fmt.Sprint("beside ", running.Add(1)-1)
	})
	r := newRig(t, llmtest.Steps(calls("change 1", "look a", "look b", "look c", "change 2", "change 3"), llmtest.Say("done")), weft.Options{Tools: []weft.Tool{look, change}})
	r.ask("go")
	var results []string
	for _, m := range r.lastRequest().Messages[2:] {
		results = append(results, m.Text)
	}
	equal(t, strings.Join(results, ","), "beside 0,a,b,c,beside 0,beside 0")
}

func TestTurnsThatCannotFinishSayWhy(t *testing.T) {
	var count atomic.Int32
	next := func() int32 { return count.Add(1) }
	for name, test := range map[string]struct {
		script   llmtest.Script
		want     string
		requests int
	}{
		"same call":   {func(llmtest.Request) llmtest.Response { return calls("say x") }, "round in circles, calling say", 3},
		"two by turn": {func(llmtest.Request) llmtest.Response { return calls(fmt.Sprint("say ", next()%2)) }, "round in circles", 6},
		"all failing": {func(llmtest.Request) llmtest.Response { return calls(fmt.Sprint("nothing ", next())) }, "failed 8 times in a row", 8},
		"step limit":  {func(llmtest.Request) llmtest.Response { return calls(fmt.Sprint("say ", next())) }, "limit of 50 steps", 50},
		"silence":     {func(llmtest.Request) llmtest.Response { return llmtest.Response{} }, "empty reply", 2},
		"only thinks": {func(llmtest.Request) llmtest.Response { return llmtest.Response{Thinking: "hm", Stop: llm.StopLength} }, "output limit", 2},
		"refusal":     {func(llmtest.Request) llmtest.Response { return llmtest.Response{Stop: llm.StopRefusal} }, "declined", 1},
	} {
		t.Run(name, func(t *testing.T) {
			say := simpleTool("say", true, func(_ context.Context, arg string) string { return arg })
			r := newRig(t, func(req llmtest.Request) llmtest.Response {
				if said(req.Last()) == "again" {
					return llmtest.Say("fine")
				}
				return test.script(req)
			}, weft.Options{Tools: []weft.Tool{say}})
			_, err := r.Ask(r.ctx(), &r.session, "go")
			contains(t, err, test.want)
			equal(t, len(r.model.Requests()), test.requests)
			equal(t, r.ask("again"), "fine")
		})
	}
}

func TestRepeatedCallWithNewResultsIsProgress(t *testing.T) {
	var polls atomic.Int32
	poll := simpleTool("poll", true, func(context.Context, string) string {
		return strings.Repeat("-", 400) + fmt.Sprint(polls.Add(1)) + strings.Repeat("-", 400)
	})
	r := newRig(t, llmtest.Steps(calls("poll"), calls("poll"), calls("poll"), calls("poll"), llmtest.Say("ready")), weft.Options{Tools: []weft.Tool{poll}})
	equal(t, r.ask("wait for it"), "ready")
}

func TestEmptyReplyGetsOneNudge(t *testing.T) {
	r := newRig(t, llmtest.Steps(llmtest.Response{}, llmtest.Say("here")), weft.Options{})
	equal(t, r.follow(r.send("hi"), nil), "prefix prompt nudge reply answered")
}

func TestStopEndsTheTurnAndStartsNoFurtherTool(t *testing.T) {
	var ran []string
	started := make(chan bool)
	slow := simpleTool("slow", false, func(ctx context.Context, arg string) string {
		ran = append(ran, arg)
		started <- true
		<-ctx.Done()
		return "gave up"
	})
	r := newRig(t, llmtest.Steps(calls("slow 1", "slow 2", "slow 3"), llmtest.Say("next")), weft.Options{Tools: []weft.Tool{slow}})
	first := r.send("go")
	<-started
	second := r.send("and then this")
	shown, err := r.Command(r.ctx(), &r.session, "/stop")
	must(t, err)
	equal(t, shown, "Stopping.")
	equal(t, r.follow(first, nil), "prefix prompt reply tool_start tool_result tool_result tool_result stopped")
	equal(t, r.follow(second, nil), "prompt reply answered")
	equal(t, fmt.Sprint(ran), "[1]")
	equal(t, r.Cancel(r.session.Conversation), false)
}

func TestStoppedStreamIsNotStored(t *testing.T) {
	r := newRig(t, llmtest.Steps(llmtest.Response{Text: "half an ans", Hang: true}, llmtest.Say("whole")), weft.Options{})
	equal(t, r.follow(r.send("hi"), func(e weft.Event) {
		if _, ok := e.Body.(weft.Delta); ok {
			r.Cancel(e.Conversation)
		}
	}), "prefix prompt stopped")
	r.ask("again")
	equal(t, strings.Contains(string(r.lastRequest().Body), "half"), false)
}

func TestRetryWithdrawsWhatWasStreamed(t *testing.T) {
	r := newRig(t, llmtest.Steps(llmtest.Response{Text: "The answer is", Cut: true}, llmtest.Say("The answer is 42.")), weft.Options{})
	var shown string
	retries := 0
	r.follow(r.send("hi"), func(e weft.Event) {
		switch body := e.Body.(type) {
		case weft.Delta:
			shown += body.Text
		case weft.Retry:
			shown, retries = "", retries+1
		case weft.Reply:
			equal(t, body.Message.Text, "The answer is 42.")
			equal(t, strings.HasPrefix(body.Message.Text, shown), true)
		}
	})
	equal(t, retries, 1)
}

func TestInputsWaitTheirTurnInOrder(t *testing.T) {
	release := make(chan bool)
	r := newRig(t, func(req llmtest.Request) llmtest.Response { <-release; return echo(req) }, weft.Options{})
	var last weft.Receipt
	for i := range 5 {
		last = r.send(fmt.Sprint(i))
	}
	close(release)
	r.follow(last, nil)
	var history []string
	for _, m := range r.lastRequest().Messages {
		history = append(history, m.Text[len(m.Text)-1:])
	}
	equal(t, strings.Join(history, ""), "001122334")
}

func TestRedeliveryIsHarmless(t *testing.T) {
	r := newRig(t, echo, weft.Options{})
	input := weft.Input{ID: "m1", Text: "once"}
	first, err := r.Send(r.ctx(), &r.session, input)
	must(t, err)
	for range 3 {
		again, err := r.Send(r.ctx(), &r.session, input)
		must(t, err)
		equal(t, again, weft.Receipt{Conversation: first.Conversation, Turn: first.Turn, Repeat: true})
		equal(t, r.follow(again, nil), "prefix prompt reply answered")
		r.restart()
	}
	equal(t, len(r.model.Requests()), 1)
}

func TestSlowWatcherMissesNothing(t *testing.T) {
	r := newRig(t, echo, weft.Options{})
	r.ask("first")
	var seq int64
	for e, err := range r.Watch(r.ctx(), r.session.Conversation, 0) {
		must(t, err)
		if seq == 0 {
			for range 40 { // far more than the feed keeps
				r.ask("more")
			}
		}
		if seq++; e.Seq != seq {
			t.Fatalf("event %d follows %d", e.Seq, seq-1)
		}
		if seq == 41*4+1 {
			break
		}
	}
}

func TestTwoInstancesShareAConversation(t *testing.T) {
	r := newRigOn(t, llmtest.Chat(t, echo), weft.Options{})
	var both sync.WaitGroup
	for i, w := range []*weft.Weft{r.Weft, r.open(), r.Weft} {
		ctx := r.ctx()
		both.Go(func() {
			for j := range 10 {
				text := fmt.Sprint(i, "-", j)
				if answer, err := w.Ask(ctx, &weft.Session{Conversation: "shared"}, text); err != nil || answer != "re: "+text {
					t.Errorf("%s: %q, %v", text, answer, err)
				}
			}
		})
	}
	both.Wait()
	requests := r.model.Requests()
	equal(t, len(requests[29].Messages), 59)
	for i := 1; i < len(requests); i++ {
		must(t, llmtest.Extends(requests[i-1], requests[i]))
	}
}

func TestOneSlowConversationDelaysNoOther(t *testing.T) {
	r := newRig(t, func(req llmtest.Request) llmtest.Response {
		return llmtest.Response{Text: "ok", Hang: said(req.Last()) == "slow"}
	}, weft.Options{})
	slow := r.send("slow")
	for i := range 80 { // more than stay loaded
		_, err := r.Ask(r.ctx(), &weft.Session{}, fmt.Sprint(i))
		must(t, err)
	}
	equal(t, r.Cancel(slow.Conversation), true)
	equal(t, r.follow(slow, nil), "prefix prompt stopped")
}

func TestBadInputIsRefusedAndLeavesTheConversationUsable(t *testing.T) {
	r := newRig(t, echo, weft.Options{})
	r.ask("hi")
	for text, want := range map[string]string{" \n": "empty", strings.Repeat("x", 5<<20): "4 MiB", strings.Repeat("word ", 830_000): "tokens"} {
		_, err := r.Ask(r.ctx(), &r.session, text)
		contains(t, err, "not accepted", want)
	}
	_, err := r.Ask(r.ctx(), &weft.Session{Conversation: r.session.Conversation, Space: "guest", From: weft.Principal{Guest: "bo"}}, "let me in")
	contains(t, err, "another space")
	equal(t, r.ask("bytes \xff"), "re: bytes \uFFFD")
}
