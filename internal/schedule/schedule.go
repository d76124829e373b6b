// Package schedule is what Weft does unasked: jobs, long tasks, the heartbeat
// and initiative. To the agent it is one more sender of input.
//
// Any process may change the agenda, which is in the store. One at a time keeps it.
package schedule

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/event"
	"example.com/weft/internal/health"
	"example.com/weft/internal/store"
)

// Options are what a Scheduler is built from.
type Options struct {
	Agent  *agent.Agent
	Doctor health.Doctor
	// Store is the home's own, also where the agent's is thrown away.
	Store *store.Store
	// IsChat reports whether a conversation is a chat app's. MainChat gives the owner's main one, or "".
	IsChat   func(conversation string) bool
	MainChat func() string
}

// A Scheduler is safe for concurrent use.
type Scheduler struct {
	Options
	wake    chan struct{}
	workers sync.WaitGroup
	// slots bounds the jobs that the agent works on at once.
	slots chan struct{}

	mu sync.Mutex
	// working stops each run and task that this process has in hand.
	working map[string]context.CancelFunc

	raising sync.Mutex

	// When the heartbeat and the inner thoughts are next due, and the heartbeat's slow checks.
	beatDue, thoughtDue, examDue time.Time
}

// New returns a scheduler that does nothing until it is run.
func New(options Options) *Scheduler {
	return &Scheduler{Options: options, wake: make(chan struct{}, 1), slots: make(chan struct{}, 4), working: map[string]context.CancelFunc{}}
}

func (s *Scheduler) lock() *flock.Flock {
	return flock.New(filepath.Join(s.Doctor.Home.Data(), "schedule.lock"))
}

// Kept reports whether some process is keeping the schedule.
func (s *Scheduler) Kept() bool {
	lock := s.lock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// Run keeps the schedule until ctx ends, from the moment that no other process does.
func (s *Scheduler) Run(ctx context.Context) {
	lock := s.lock()
	defer lock.Close()
	if ok, _ := lock.TryLockContext(ctx, time.Second); !ok { // only ctx ends the wait
		return
	}
	defer s.workers.Wait()
	s.workers.Go(func() { s.Store.OnPost(ctx, s.stir) })
	s.beatDue = s.Agent.Now().Add(time.Minute) // not while the server is starting
	for ctx.Err() == nil {
		select {
		case <-time.After(s.Tick(ctx).Sub(s.Agent.Now())):
		case <-s.wake:
		case <-ctx.Done():
		}
	}
}

func (s *Scheduler) stir() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Tick starts on all that is due, and returns when it should next be called.
func (s *Scheduler) Tick(ctx context.Context) time.Time {
	now := s.Agent.Now()
	next, err := s.fire(now)
	err = errors.Join(err, s.pickUp(ctx))
	for _, chore := range []struct {
		name  string
		due   *time.Time
		every time.Duration
		do    func(context.Context) error
	}{{"heartbeat", &s.beatDue, time.Hour, s.beat}, {"thoughts", &s.thoughtDue, 5 * time.Minute, s.think}} {
		if chore.name == "thoughts" && !s.Agent.Settings.Now().Initiative.Thoughts {
			continue
		}
		if wait := chore.due.Sub(now); wait <= 0 || wait > chore.every { // the clock may have been set back
			*chore.due = now.Add(chore.every)
			s.start(ctx, chore.name, chore.do)
		}
		if next.IsZero() || chore.due.Before(next) {
			next = *chore.due
		}
	}
	if err = errors.Join(err, s.dispatch(ctx)); err != nil && ctx.Err() == nil {
		slog.Error("the schedule could not be kept; trying again", "error", err)
		return now.Add(5 * time.Second)
	}
	return next
}

// Settle waits for the work that Tick started.
func (s *Scheduler) Settle() { s.workers.Wait() }

// start runs work in the background, unless something of that name is in hand.
func (s *Scheduler) start(ctx context.Context, name string, work func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.working[name] != nil || ctx.Err() != nil {
		return
	}
	ctx, stop := context.WithCancelCause(ctx)
	s.working[name] = func() { stop(errWithdrawn) }
	s.workers.Go(func() {
		if err := work(ctx); err != nil && ctx.Err() == nil {
			slog.Error("background work failed", "what", name, "error", err)
			select { // so that it is not picked up again at once
			case <-time.After(5 * time.Second):
			case <-ctx.Done():
			}
		}
		stop(nil)
		s.mu.Lock()
		delete(s.working, name)
		s.mu.Unlock()
		s.stir()
	})
}

// errWithdrawn ends work that the owner has stopped or removed. Any other end of its context leaves it for the next start.
var errWithdrawn = errors.New("it was stopped")

// pickUp makes the work in hand match the store: what is new or was cut short starts, and what has been withdrawn stops.
func (s *Scheduler) pickUp(ctx context.Context) error {
	runs, err := s.Store.UnendedRuns()
	if err != nil {
		return err
	}
	tasks, err := s.Store.Goals(store.Task, store.Running, "")
	if err != nil {
		return err
	}
	wanted := map[string]bool{"heartbeat": true, "thoughts": true}
	for _, run := range runs {
		wanted[conversationOf(store.OriginJob, run.Job)] = true
		s.start(ctx, conversationOf(store.OriginJob, run.Job), func(ctx context.Context) error { return s.perform(ctx, run.Job) })
	}
	for _, task := range tasks {
		wanted[conversationOf(store.OriginTask, task.ID)] = true
		s.start(ctx, conversationOf(store.OriginTask, task.ID), func(ctx context.Context) error { return s.pursue(ctx, task.ID) })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, stop := range s.working {
		if !wanted[name] && !strings.HasPrefix(name, "notice") {
			stop()
		}
	}
	return nil
}

func conversationOf(origin, id string) string { return origin + ":" + id }

func newID() string { return strings.ToLower(rand.Text()[:8]) }

// sessionFor gives background work the rights that it was ordered with. Nobody is there to approve more.
func sessionFor(origin, id string, m store.Mandate) agent.Session {
	return agent.Session{Conversation: conversationOf(origin, id), Origin: origin, Space: m.Space, Agent: m.Agent, Only: m.Tools, From: event.Principal{Job: id}}
}

// maxAttempts is how often work is started that a crash keeps cutting short.
const maxAttempts = 3

// await follows a turn. When Weft is only shutting down, it leaves the turn to the agent, and fails.
func (s *Scheduler) await(ctx context.Context, receipt agent.Receipt) (outcome agent.Outcome, err error) {
	for e, err := range s.Agent.Follow(ctx, receipt) {
		if err != nil {
			if errors.Is(context.Cause(ctx), errWithdrawn) || errors.Is(err, context.DeadlineExceeded) {
				s.Agent.Cancel(receipt.Conversation, receipt.Turn)
			}
			return outcome, err
		}
		outcome.Add(e.Body)
	}
	return outcome, ctx.Err()
}
