package agent

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

// complete asks a model one question of Weft's own, with no tools on offer.
func (a *Agent) complete(ctx context.Context, model, conversation, instructions, input string) (string, error) {
	reply, err := a.Models.Generate(ctx, infer.Call{Model: model, Conversation: conversation, Request: &llm.Request{
		System: instructions, Messages: []llm.Message{{Role: llm.User, Text: input}},
	}})
	if err != nil {
		return "", err
	}
	answer := strings.TrimSpace(reply.Message.Text)
	if answer == "" || reply.Stop == llm.StopLength || reply.Stop == llm.StopRefusal {
		return "", errors.New(model + " gave no whole answer")
	}
	return a.clean(answer), nil
}

// Distil turns what people have said in a space since the last time into
// dated facts. With nothing new, it calls no model.
func (a *Agent) Distil(ctx context.Context, s Session) error {
	status, err := a.Status(s)
	if err != nil {
		return err
	}
	return a.distil(ctx, status.Space, status.Model, status.Window)
}

func (a *Agent) distil(ctx context.Context, space, model string, window int) error {
	if a.Ephemeral || !a.Settings.Now().Memory.Distil {
		return nil
	}
	return a.Memory.Distil(ctx, space, memory.Distiller{Window: window, Ask: func(ctx context.Context, instructions, input string) (string, error) {
		return a.complete(ctx, model, "", instructions, input)
	}})
}

// DistilWhenQuiet distils each space once it has been quiet for a while, until
// ctx ends. After a failure it waits for something new to be said there.
func (a *Agent) DistilWhenQuiet(ctx context.Context) {
	waiting := map[string]time.Time{}
	var seen int64
	for {
		quiet := time.Duration(a.Settings.Now().Memory.QuietSeconds) * time.Second
		select {
		case <-ctx.Done():
			return
		case <-time.After(quiet / 10): // other processes' turns count too, so the log is asked
		}
		latest, next, err := a.Log.Activity(seen)
		maps.Copy(waiting, latest)
		seen = next
		for space, at := range waiting {
			if a.Now().Sub(at) >= quiet {
				delete(waiting, space)
				err = errors.Join(err, a.Distil(ctx, Session{Space: space}))
			}
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("nothing was distilled", "error", err)
		}
	}
}

const (
	maxResumes = 2
	// resumeWithin is how old a turn may be for someone still to want it done.
	resumeWithin = 24 * time.Hour
)

// Resume goes on with the turns that a crash cut short, each twice at most: a
// turn may be what caused the crash. It leaves alone those that another
// process is running.
func (a *Agent) Resume(ctx context.Context) error {
	ids, err := a.Log.Unfinished(a.Now().Add(-resumeWithin))
	for _, id := range ids {
		c := a.hold(id)
		impatient, cancel := context.WithTimeout(ctx, time.Millisecond)
		resumeErr := c.enter(impatient, c.resume)
		cancel()
		if a.release(c); !errors.Is(resumeErr, context.DeadlineExceeded) {
			err = errors.Join(err, resumeErr)
		}
	}
	return err
}

func (c *conversation) resume() error {
	if c.front() != nil {
		return nil
	}
	for _, number := range c.unfinished() {
		c.mu.Lock()
		p := c.history.unfinished[number]
		t, err := c.newTurn(Session{Agent: p.input.Agent, From: p.input.From, CanAsk: c.agent.Attended != nil && c.agent.Attended(p.input)})
		c.mu.Unlock()
		if err != nil {
			return err
		}
		t.number, t.resumed = number, true
		if p.input.From.Parent != "" { // its parent has been told that the outcome is unknown
			err = t.close(number, event.Done{Status: event.Interrupted, Note: "Weft stopped before it had answered"}, store.Written)
		}
		if err != nil || !p.input.From.IsPerson() { // the schedule resumes its own, with their rights
			return err
		}
		if p.resumes < maxResumes {
			c.enqueue(t)
		} else if err := t.close(number, event.Done{Status: event.Interrupted, Note: "Weft stopped three times while answering this, and gave up"}, store.Synced); err != nil {
			return err
		}
	}
	return nil
}
