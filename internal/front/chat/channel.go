package chat

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/front/chat/markup"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// A channel is one service at work.
type channel struct {
	*Hub
	name    string
	link    Link
	dialect markup.Dialect
	service Service

	// taking ends first: no turn starts after it. Then alive ends, and everything with it.
	taking, alive       context.Context
	stopTaking, stop    func()
	working, background sync.WaitGroup
	gaveUp              atomic.Bool
	// heard counts the messages that were accepted.
	heard atomic.Int64
	// quietUntil is when, in milliseconds, the service's flood control ends.
	quietUntil atomic.Int64
	// albums holds each conversation's latest album, and newest the id of the latest message sent to it.
	albums, newest sync.Map

	mu             sync.Mutex
	up, closed     bool
	state, refusal string
	// lanes holds those that run, and whether each must look again.
	lanes map[lane]bool
	// stops ends the work on an arrival. A nil entry says that it was stopped before it began.
	stops map[int64]func()
}

func (c *channel) settings() config.Channel { return c.Agent.Settings.Now().Channels.Named(c.name) }

func (c *channel) prefix() string { return c.name + ":" }

func (c *channel) close() {
	c.stopTaking()
	grace := time.AfterFunc(2*time.Second, c.stop)
	defer grace.Stop()
	for idle := false; !idle; time.Sleep(time.Millisecond) {
		c.mu.Lock()
		idle = len(c.lanes) == 0
		c.closed = idle
		c.mu.Unlock()
	}
	c.stop()
	c.working.Wait()
	c.background.Wait()
}

func (c *channel) down(err error) {
	state := text.Line(err.Error(), 300)
	c.mu.Lock()
	defer c.mu.Unlock()
	if state != c.state {
		slog.Warn("a channel is down", "channel", c.name, "error", state)
	}
	c.up, c.state = false, state
}

// listen keeps the connection up, unless the service says that it never will be.
func (c *channel) listen() {
	var pause backoff
	for {
		began, heard := time.Now(), c.heard.Load()
		err := guarded(func() error {
			ctx, hangUp := context.WithCancel(c.alive)
			defer hangUp()
			return c.service.Listen(ctx, &Inbox{c})
		})
		if c.alive.Err() != nil {
			return
		}
		if c.down(err); refused(err) {
			c.gaveUp.Store(true)
			return
		}
		if time.Since(began) > time.Minute || c.heard.Load() > heard {
			pause = 0
		}
		if !pause.wait(c.alive, err) {
			return
		}
	}
}

// guarded keeps a fault in one channel from taking down the rest.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a channel panicked", "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("Weft hit a fault of its own: %v", cause)
		}
	}()
	return work()
}

// A backoff is the last pause after a failure.
type backoff time.Duration

// wait pauses twice as long as before, or as long as err demands. It reports false if ctx ends first.
func (b *backoff) wait(ctx context.Context, err error) bool {
	pause := min(max(2*time.Duration(*b), 200*time.Millisecond), 30*time.Second)
	*b = backoff(pause)
	demand, _ := errors.AsType[Wait](err)
	return Sleep(ctx, max(pause-rand.N(pause/4), time.Duration(demand)))
}

// Sleep pauses, and reports false if ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// call makes a request once flood control allows it.
func (c *channel) call(patience time.Duration, request func(context.Context) error) error {
	for c.flooded() {
		if !Sleep(c.alive, time.Until(time.UnixMilli(c.quietUntil.Load()))) {
			return c.alive.Err()
		}
	}
	ctx, cancel := context.WithTimeout(c.alive, patience)
	defer cancel()
	err := guarded(func() error { return request(ctx) })
	if demand, ok := errors.AsType[Wait](err); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.quietUntil.Store(max(c.quietUntil.Load(), time.Now().Add(time.Duration(demand)).UnixMilli()+1))
	}
	return err
}

func (c *channel) flooded() bool { return time.Now().UnixMilli() < c.quietUntil.Load() }

// A lane is one queue of a conversation. It has a goroutine while it has rows.
type lane struct {
	to    Address
	queue queue
}

type queue int

const (
	incoming queue = iota
	urgent
	outgoing
)

func queueOf(a store.Arrival) queue {
	if a.Urgent {
		return urgent
	}
	return incoming
}

// pickUp wakes the lanes that have rows: from before a restart, or from another process.
func (c *channel) pickUp() error {
	arrivals, inErr := c.Agent.Log.Unanswered(c.prefix())
	for _, a := range arrivals {
		to, _ := ParseAddress(a.Conversation)
		c.wake(lane{to, queueOf(a)})
	}
	backlogs, outErr := c.Agent.Log.Backlogs(c.prefix())
	for _, b := range backlogs {
		if to, ok := ParseAddress(b.Conversation); ok {
			c.wake(lane{to, outgoing})
		}
	}
	return errors.Join(inErr, outErr)
}

func (c *channel) wake(l lane) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, runs := c.lanes[l]; !c.closed {
		if c.lanes[l] = runs; !runs {
			c.working.Go(func() { c.work(l) })
		}
	}
}

// work takes a lane's rows in order. A row that fails holds up those behind it.
func (c *channel) work(l lane) {
	ctx, step := c.taking, c.answerNext
	if l.queue == outgoing {
		ctx, step = c.alive, c.deliverNext
	}
	for again := true; again; {
		for pause := backoff(0); ctx.Err() == nil; {
			err := guarded(func() error { return step(l) })
			if errors.Is(err, store.ErrNotFound) {
				break
			}
			if err == nil {
				pause = 0
				continue
			}
			if pause == 0 && ctx.Err() == nil {
				slog.Info("a chat is held up", "conversation", l.to, "error", err)
			}
			pause.wait(ctx, err)
		}
		c.mu.Lock()
		if again, c.lanes[l] = c.lanes[l], false; !again {
			delete(c.lanes, l)
		}
		c.mu.Unlock()
	}
}
