package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/weft/internal/event"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

// A conversation is the one writer of a log. It holds the store's lock from
// the first input it accepts until its queue is empty, so any unfinished turn
// that is not in the queue was cut short by a crash.
type conversation struct {
	agent   *Agent
	id      string
	holders int   // guarded by agent.mu
	lastUse int64 // guarded by agent.mu

	door   chan struct{} // held to accept an input, or to give the lock back
	unlock func()        // set while the store's lock is held; guarded by door

	mu      sync.Mutex // held to read or change what follows
	meta    store.Conversation
	history history

	queueMu sync.Mutex // apart from mu, so that a stop never waits for the disk
	queue   []*turn    // the first is running

	feed feed
}

// enter runs work as the log's one writer, with the history up to date, and
// then starts on whatever work has put in the queue.
func (c *conversation) enter(ctx context.Context, work func() error) error {
	select {
	case c.door <- struct{}{}:
		defer func() { <-c.door }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.unlock == nil {
		unlock, err := c.agent.Log.Lock(ctx, c.id)
		if err != nil {
			return err
		}
		c.unlock = unlock
		defer c.startOrUnlock()
		if err := c.load(); err != nil {
			return err
		}
	}
	return work()
}

func (c *conversation) accept(ctx context.Context, s Session, seed []event.Body, input event.Input) (receipt Receipt, err error) {
	err = c.enter(ctx, func() error {
		t, err := c.admit(s, seed, input)
		if err == nil {
			c.enqueue(t)
			receipt = Receipt{Conversation: c.id, Turn: t.number, Repeat: t.resumed}
		}
		return err
	})
	return receipt, err
}

// admit stores the input, unless it is there already, and returns its turn.
func (c *conversation) admit(s Session, seed []event.Body, input event.Input) (t *turn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.agent
	if !c.meta.Exists() {
		c.describe(s)
	}
	if c.meta.Last == 0 {
		c.meta.Title = store.Title(cmp.Or(input.Text, input.Quoted))
	}
	if s.Space != "" && s.Space != c.meta.Space {
		return nil, fmt.Errorf("%w: conversation %s %w", ErrInput, c.id, store.ErrOtherSpace)
	}
	if t, err = c.newTurn(s); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	if c.meta.Last > 0 {
		if t.number, err = a.Log.SeqOf(&c.meta, input.ID); t.number != 0 || err != nil {
			t.resumed = true
			return t, err
		}
	}
	if err := a.checkFits(t.settings.Model, input); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	if len(seed) > 0 {
		if err := c.appendLocked(store.Written, 0, seed...); err != nil {
			return nil, err
		}
	}
	t.number = c.meta.Last + 1
	return t, c.appendLocked(store.Synced, t.number, input)
}

func (c *conversation) describe(s Session) {
	c.meta = store.Conversation{ID: c.id, Space: cmp.Or(s.Space, memory.Owner), Agent: s.Agent, Origin: s.Origin, Created: c.agent.Now()}
}

func (c *conversation) newTurn(s Session) (*turn, error) {
	settings, err := c.agent.Settings.Now().AgentNamed(cmp.Or(s.Agent, c.meta.Agent))
	s.tune(&settings)
	settings.Tools = narrowed(settings.Tools, s.Only)
	return &turn{conversation: c, session: s, space: c.meta.Space, agentName: cmp.Or(s.Agent, c.meta.Agent), settings: settings}, err
}

// unfinished lists the turns that have no Done, oldest first.
func (c *conversation) unfinished() []int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.history.unfinished))
}

// enqueue puts the turn in its place, unless it is there or finished. So an
// input that is sent again after a crash has its turn resumed.
func (c *conversation) enqueue(t *turn) {
	c.mu.Lock()
	_, unfinished := c.history.unfinished[t.number]
	c.mu.Unlock()
	c.queueMu.Lock()
	defer c.queueMu.Unlock()
	if unfinished && !slices.ContainsFunc(c.queue, func(queued *turn) bool { return queued.number == t.number }) {
		t.ctx, t.stop = context.WithCancel(c.agent.ctx)
		// A client that moves on will not return the results that a turn waits for.
		if len(c.queue) > 0 && c.queue[0].handedOver.Load() {
			c.queue[0].stop()
		}
		c.queue = append(c.queue, t)
		c.agent.count(1, "")
	}
}

// startOrUnlock runs the queue if there is one. The caller holds the door.
func (c *conversation) startOrUnlock() {
	if c.front() == nil {
		c.unlock()
		c.unlock = nil
		return
	}
	a := c.agent
	a.hold(c.id)
	a.mu.Lock() // so that Close either waits for this runner or has already stopped its turns
	a.runners.Add(1)
	a.mu.Unlock()
	go func() {
		defer a.runners.Done()
		defer a.release(c)
		for c.runFront() {
		}
	}()
}

// runFront runs the first turn of the queue, and reports whether more follow.
func (c *conversation) runFront() (more bool) {
	t := c.front()
	defer c.agent.count(-1, t.run())
	t.stop()
	c.door <- struct{}{}
	defer func() { <-c.door }()
	c.queueMu.Lock()
	c.queue = slices.Delete(c.queue, 0, 1)
	more = len(c.queue) > 0
	c.queueMu.Unlock()
	if !more {
		c.unlock()
		c.unlock = nil
	}
	return more
}

func (c *conversation) front() *turn {
	c.queueMu.Lock()
	defer c.queueMu.Unlock()
	if len(c.queue) == 0 {
		return nil
	}
	return c.queue[0]
}

func (c *conversation) cancel(number int64) bool {
	c.queueMu.Lock()
	defer c.queueMu.Unlock()
	for _, t := range c.queue {
		if !t.ended.Load() && (number == 0 || t.number == number) {
			t.stop()
			return true
		}
	}
	return false
}

func (c *conversation) cancelAll() {
	c.queueMu.Lock()
	defer c.queueMu.Unlock()
	for _, t := range c.queue {
		t.stop()
	}
}

// load brings the history up to date with what other processes have written.
// It reads no further back than the model is sent.
func (c *conversation) load() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	log := c.agent.Log
	stored, err := log.Conversation(c.id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if stored.Version != c.meta.Version {
		c.meta, c.history = store.Conversation{}, history{}
		c.feed.forget()
		if latest, err := log.Latest(c.id, event.Prefix{}); err == nil {
			prefix := latest.Body.(event.Prefix)
			c.history.from, c.history.cleared = max(prefix.From, prefix.Since), prefix.Since
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	if stored.Last > c.meta.Last {
		c.feed.forget()
		for e, err := range log.Events(c.id, max(c.meta.Last, c.history.from-1)) {
			if err != nil {
				c.meta = store.Conversation{} // the next load starts afresh
				return err
			}
			c.history.apply(e)
		}
	}
	c.meta = stored
	return nil
}

// appendLocked stores events, and only then lets the history and the watchers have them.
func (c *conversation) appendLocked(durability store.Durability, turn int64, bodies ...event.Body) error {
	events := make([]event.Event, len(bodies))
	for i, body := range bodies {
		events[i] = event.Event{Turn: turn, Time: c.agent.Now(), Body: body}
	}
	if err := c.agent.Log.Append(&c.meta, durability, events); err != nil {
		return err
	}
	for _, e := range events {
		c.history.apply(e)
	}
	c.feed.publish(events...)
	return nil
}
