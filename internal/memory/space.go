package memory

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"example.com/weft/internal/memory/index"
)

// A space is the state that one process keeps for one memory.
type space struct {
	*Memory
	name   string
	folder string
	index  *index.Index

	users atomic.Int32
	used  int64 // guarded by Memory.mu

	// attaching guards tail.
	attaching sync.Mutex
	tail      tail

	watch                   watch
	merge, sweep, embedding chore
}

func newSpace(m *Memory, name string) *space {
	s := &space{Memory: m, name: name, folder: m.dir(name), index: index.Open(filepath.Join(m.opts.IndexDir, folderName(name)+".db"))}
	s.merge = chore{do: s.indexMessages, users: &s.users}
	s.sweep = chore{do: s.indexFiles, users: &s.users}
	s.embedding = chore{do: s.embedFew, users: &s.users}
	return s
}

func (s *space) close() error {
	s.embedding.running.Wait()
	s.merge.running.Wait()
	s.sweep.running.Wait()
	s.watch.close()
	return s.index.Close()
}

// A chore is work that runs in the background, once at a time.
type chore struct {
	do      func() error
	users   *atomic.Int32
	running sync.WaitGroup

	mu   sync.Mutex
	busy bool
	next *run
}

// A run is one performance of a chore.
type run struct {
	done chan struct{}
	err  error
}

// start returns a run that begins after the call. Calls made during one run share the next.
func (c *chore) start() *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &run{done: make(chan struct{})}
	}
	if !c.busy {
		c.busy = true
		c.users.Add(1)
		c.running.Go(c.work)
	}
	return c.next
}

func (c *chore) work() {
	defer c.users.Add(-1)
	for {
		c.mu.Lock()
		r := c.next
		c.next, c.busy = nil, r != nil
		c.mu.Unlock()
		if r == nil {
			return
		}
		if r.err = c.do(); r.err != nil {
			slog.Debug("indexing stopped", "error", r.err)
		}
		close(r.done)
	}
}

func (c *chore) idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.busy
}

// wait returns the run's error, or nil if patience, which may be nil, runs out first.
func (r *run) wait(ctx context.Context, patience <-chan struct{}) error {
	select {
	case <-r.done:
		return r.err
	case <-patience:
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *Memory) now(given time.Time) time.Time {
	if given.IsZero() {
		given = time.Now()
	}
	return given.In(m.opts.Location)
}
