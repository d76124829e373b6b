package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/event"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/store"
)

// Create stores a session's conversation, with nothing in it, unless it exists.
func (a *Agent) Create(ctx context.Context, s Session) error {
	if _, err := a.Settings.Now().AgentNamed(s.Agent); err != nil {
		return fmt.Errorf("%w: %w", ErrInput, err)
	}
	c := a.hold(s.Conversation)
	defer a.release(c)
	return c.enter(ctx, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.meta.Exists() {
			return nil
		}
		c.describe(s)
		return c.appendLocked(store.Synced, 0)
	})
}

// Clear stops a conversation's turns and empties its context. What was said can still be recalled.
func (a *Agent) Clear(ctx context.Context, conversation string) error {
	c := a.hold(conversation)
	defer a.release(c)
	for running := true; running; {
		c.cancelAll()
		err := c.enter(ctx, func() error {
			c.mu.Lock()
			defer c.mu.Unlock()
			if running = c.front() != nil; running || c.meta.Last == 0 {
				return nil
			}
			return c.appendLocked(store.Synced, 0, event.Cleared{})
		})
		if err != nil {
			return err
		}
		if running {
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

// Delete stops a conversation's turns, and removes it from the store and from search.
func (a *Agent) Delete(ctx context.Context, conversation string) error {
	stored, err := a.Log.Conversation(conversation)
	if err != nil {
		return err
	}
	c := a.hold(conversation)
	defer a.release(c)
	c.cancelAll()
	defer c.feed.forget()
	return a.Memory.DeleteConversations(ctx, []store.Conversation{stored})
}

// Aside asks the session's model a question that is no part of any
// conversation: with no tools and no memory, and storing nothing.
func (a *Agent) Aside(ctx context.Context, s Session, messages []llm.Message) (Outcome, error) {
	status, err := a.Status(s)
	if err != nil {
		return Outcome{}, err
	}
	var account string
	if s.Cap > 0 {
		account = s.Conversation
	}
	for i := range messages {
		messages[i].Text = a.clean(messages[i].Text)
	}
	reply, err := a.Models.Generate(ctx, infer.Call{Model: status.Model, Conversation: account, Cap: s.Cap, Request: &llm.Request{System: a.clean(s.Instructions), Messages: messages, Tuning: s.Tuning}})
	if err != nil {
		return Outcome{Done: a.failure(status.Model, err)}, nil
	}
	return Outcome{Done: event.Done{Status: event.Answered}, Text: reply.Message.Text, Steps: 1, Usage: reply.Usage}, nil
}

// failure is the end of a turn that err brought about.
func (a *Agent) failure(model string, err error) event.Done {
	done := event.Done{Status: event.Failed, Note: a.Redact(err.Error()), Cause: causeOf(err)}
	if done.Cause == "" && (errors.As(err, new(*llm.Error)) || a.Models.Check(model) != nil) {
		done.Cause = event.ModelFailure
	}
	return done
}

// Load is how busy the agent is, and how its turns have ended since it started.
type Load struct {
	Running int
	Ended   map[event.Status]int
}

// Load returns the agent's load.
func (a *Agent) Load() Load {
	a.mu.Lock()
	defer a.mu.Unlock()
	return Load{a.load.Running, maps.Clone(a.load.Ended)}
}

func (a *Agent) count(running int, ended event.Status) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.load.Running += running; ended != "" {
		a.load.Ended[ended]++
	}
}

var errLeaving = errors.New("Weft is shutting down")

// Drain waits until no turn is running, or ctx ends. Turns that are still
// running then are left as a crash would leave them, for Resume to go on with.
func (a *Agent) Drain(ctx context.Context) {
	for a.Load().Running > 0 && ctx.Err() == nil {
		for _, found := range a.handovers.Range { // no client can return its results now
			waiting := found.(handover)
			a.Cancel(waiting.Conversation, waiting.Turn)
		}
		time.Sleep(5 * time.Millisecond)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stop(errLeaving)
}

func (s Session) tune(settings *config.Agent) {
	settings.Model, settings.Temperature = cmp.Or(s.Model, settings.Model), cmp.Or(s.Tuning.Temperature, settings.Temperature)
	settings.MaxTokens, settings.ReasoningEffort = cmp.Or(s.Tuning.MaxTokens, settings.MaxTokens), cmp.Or(s.Tuning.Effort, settings.ReasoningEffort)
}

// Tell makes something that Weft said unasked a part of a session's
// conversation, or of a new one. Telling the same key again changes nothing.
func (a *Agent) Tell(ctx context.Context, s *Session, key, text string, outside bool) error {
	c := a.hold(cmp.Or(s.Conversation, a.newConversation()))
	defer a.release(c)
	s.Conversation = c.id
	return c.enter(ctx, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.meta.Exists() {
			c.describe(*s)
		}
		if c.meta.Last == 0 {
			c.meta.Title = store.Title(text)
		} else if seq, err := a.Log.SeqOf(&c.meta, key); seq != 0 || err != nil {
			return err
		}
		if s.Space != "" && s.Space != c.meta.Space {
			return store.ErrOtherSpace
		}
		return c.appendLocked(store.Written, 0, event.Reply{ID: key, Message: llm.Message{Role: llm.Assistant, Text: a.clean(text)}, Outside: outside, Unasked: true})
	})
}

// Start is Send in an emptied context. Sending the same input again does not empty it twice.
func (a *Agent) Start(ctx context.Context, s *Session, input event.Input) (Receipt, error) {
	return a.send(ctx, s, []event.Body{event.Cleared{}}, input)
}
