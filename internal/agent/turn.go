package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/event"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/store"
)

// A turn answers one input.
type turn struct {
	*conversation
	number           int64
	session          Session
	space, agentName string
	settings         config.Agent
	input            event.Input
	// resumed says that the input was accepted before a crash.
	resumed bool
	// notices are told to the user at the end.
	notices []string

	ctx               context.Context
	stop              context.CancelFunc
	ended, handedOver atomic.Bool
	delegated         atomic.Int32
	// asking gives the owner one question at a time.
	asking sync.Mutex
}

// loop is the agent: ask the model, record the reply, run its calls, repeat.
// It returns once the turn's end is stored, or with the reason why it is not.
func (t *turn) loop() error {
	var circles circles
	nudged, acted := false, t.resumed
	for range t.settings.MaxSteps {
		reply, stop, err := t.ask()
		if err != nil {
			return err
		}
		switch {
		case len(reply.Message.Calls) > 0:
			acted = true
			results, err := t.act(reply)
			if err != nil {
				return err
			}
			if err := errors.Join(circles.check(reply.Message.Calls, results), t.refresh()); err != nil {
				return err
			}
		case strings.TrimSpace(reply.Message.Text) != "":
			if !acted && claimsAction(reply.Message.Text) {
				t.notice("No tool ran in this turn")
			}
			return t.end(reply, event.Done{Status: event.Answered, Note: t.note(endings[stop].note), Cause: endings[stop].cause})
		case nudged || stop == llm.StopRefusal:
			return errors.New(endings[stop].silence)
		default:
			nudged = true
			if err := t.append(store.Written, event.Nudge{Text: endings[stop].nudge}); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("Stopped at the limit of %d steps, without an answer. Say \"continue\" to go on, or raise maxSteps", t.settings.MaxSteps)
}

// endings says, for each way a reply ends, what the user is told beside its
// text, what the model is told if it has none, and what the user is told then.
var endings = map[llm.Stop]struct {
	note, nudge, silence string
	cause                event.Cause
}{
	llm.StopEnd: {
		nudge:   "[Weft: your reply was empty. Answer the user now.]",
		silence: "The model twice gave an empty reply. Try again, or choose another model with /model",
	},
	llm.StopLength: {
		cause:   event.OutputLimit,
		note:    "The answer ran into the output limit and is incomplete. Say \"continue\", or raise maxTokens",
		nudge:   "[Weft: your reply ran into the output limit and was dropped. Work in smaller pieces.]",
		silence: "The model ran into the output limit before it said anything. Raise maxTokens, or lower reasoningEffort",
	},
	llm.StopRefusal: {
		note:    "The provider stopped this answer early",
		silence: "The provider declined to answer. Put it another way, or start afresh with /new",
	},
}

// run takes the turn to its end, whatever happens. Watchers always get a Done.
func (t *turn) run() event.Status {
	err := t.attempt()
	if err == nil {
		return event.Answered
	}
	t.ended.Store(true)
	done := t.agent.failure(t.settings.Model, err)
	done.Note = t.note(done.Note)
	if t.ctx.Err() != nil {
		done = event.Done{Status: event.Stopped, Note: "Stopped"}
	}
	if errors.Is(context.Cause(t.ctx), errLeaving) {
		done = event.Done{Status: event.Interrupted, Note: "Weft is shutting down. It will go on with this when it is back"}
	} else if err := t.close(t.number, done, store.Synced); err != nil {
		done.Status, done.Note = event.Failed, fmt.Sprintf("The turn could not be saved: %v. Your message is kept; check the disk and try again", err)
	} else {
		if done.Status == event.Failed {
			slog.Info("a turn failed", "conversation", t.id, "error", done.Note)
		}
		return done.Status
	}
	t.feed.publish(event.Event{Conversation: t.id, Turn: t.number, Time: t.agent.Now(), Body: done})
	return done.Status
}

func (t *turn) attempt() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a turn panicked", "conversation", t.id, "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("Weft hit a fault of its own: %v", cause)
		}
	}()
	if err := t.load(); err != nil { // forgetting may have rewritten the log meanwhile
		return err
	}
	numbers := t.unfinished()
	at, unfinished := slices.BinarySearch(numbers, t.number)
	if !unfinished {
		return nil
	}
	for _, crashed := range numbers[:at] {
		if err := t.close(crashed, event.Done{Status: event.Interrupted, Note: "Weft stopped before it had answered"}, store.Written); err != nil {
			return err
		}
	}
	if err := t.open(); err != nil {
		return err
	}
	return t.loop()
}

// close ends a turn that has no answer. Its input stays in the history, so
// the model sees it with the next.
func (t *turn) close(number int64, done event.Done, durability store.Durability) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.history.unfinished[number]
	if p == nil {
		return nil
	}
	bodies := p.loose()
	if !p.prompted {
		bodies = append(bodies, event.Prompt{Context: t.agent.context(p.time, nil)})
	}
	return t.appendLocked(durability, number, append(bodies, p.withHeld(done))...)
}

func (t *turn) end(reply event.Reply, done event.Done) error {
	t.ended.Store(true)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.appendLocked(store.Synced, t.number, reply, t.history.unfinished[t.number].withHeld(done))
}

func (t *turn) append(durability store.Durability, bodies ...event.Body) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.appendLocked(durability, t.number, bodies...)
}

// ask is one step. A history that the provider finds too long is compacted
// until it fits, and so is one that has spent its budget, if the owner allows.
// If the provider refuses the thinking that is replayed to it,
// a new prefix drops that for good and the step is tried once more.
func (t *turn) ask() (event.Reply, llm.Stop, error) {
	if err := t.makeRoom(); err != nil {
		return event.Reply{}, "", err
	}
	reply, marked, err := t.generate()
	if errors.Is(err, infer.ErrConversationBudget) && t.agent.Settings.Now().Budget.Policy == infer.Compress {
		if err = t.compress(); err == nil {
			reply, marked, err = t.generate()
		}
	}
	for errors.Is(err, llm.ErrOverflow) {
		shrunk, compactErr := t.shrink()
		if compactErr != nil || !shrunk {
			return event.Reply{}, "", cmp.Or(compactErr, err)
		}
		reply, marked, err = t.generate()
	}
	if errors.Is(err, llm.ErrThinking) {
		t.mu.Lock()
		err = t.appendLocked(store.Written, t.number, *t.history.prefix)
		t.mu.Unlock()
		if err == nil {
			reply, marked, err = t.generate()
		}
	}
	if err != nil {
		return event.Reply{}, "", err
	}
	message := reply.Message
	message.Role, message.Text = llm.Assistant, strings.ToValidUTF8(message.Text, "\uFFFD")
	stop := reply.Stop
	if _, known := endings[stop]; !known {
		stop = llm.StopEnd
	}
	return event.Reply{Message: message, Model: reply.Model, Usage: reply.Usage, Outside: marked}, stop, nil
}

func (t *turn) generate() (reply *llm.Reply, marked bool, err error) {
	if err := t.ctx.Err(); err != nil {
		return nil, false, err
	}
	t.mu.Lock()
	request, marked, size := t.history.request(t.settings.Tuning()), t.history.marked(), t.history.tokens
	t.mu.Unlock()
	reply, err = t.agent.Models.Generate(t.ctx, infer.Call{
		Model: t.settings.Model, Conversation: t.account(), Cap: t.session.Cap, Guest: !t.input.From.IsOwner(),
		Request: request, Tokens: size, OnNotice: t.notice,
		OnDelta: func(delta llm.Delta) { t.feed.write(t.number, delta) },
		OnRetry: func(reason string, wait time.Duration) {
			retry := event.Retry{Reason: t.agent.Redact(reason), Wait: wait}
			t.feed.publish(event.Event{Conversation: t.id, Turn: t.number, Time: t.agent.Now(), Body: retry})
		},
	})
	return reply, marked, err
}
