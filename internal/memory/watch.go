package memory

import (
	"context"
	"sync"
)

// A watch knows that a space's folder is as the last sweep found it, where the
// system can tell without a look at every file. Elsewhere it never knows.
type watch struct {
	mu     sync.Mutex
	events *notifier
	// wanted is set once a sweep has found enough files to be worth it. The
	// first sweep is never watched: closing a notifier takes longer than a one-shot turn.
	wanted bool
	// sound says that the notifier covers every folder and has reported nothing.
	sound, sweeping bool
	digest          int64
	// lent lets one check rely on the last sweep, with no notifier.
	lent bool
}

// Warm opens a space's index and looks at its files for a Recall that follows
// at once, which then need not look again.
func (m *Memory) Warm(ctx context.Context, name string) error {
	if _, err := m.Recall(ctx, Query{Space: name}, Seen{}); err != nil {
		return err
	}
	return m.use(name, func(s *space) error {
		s.watch.mu.Lock()
		defer s.watch.mu.Unlock()
		s.watch.lent = true
		return nil
	})
}

// begin starts a sweep, which calls add before it reads each folder.
func (w *watch) begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wanted && w.events == nil {
		w.events = newNotifier()
	}
	w.sweeping, w.sound = true, w.events != nil
	if w.sound {
		w.events.fired()
	}
}

func (w *watch) add(dir string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sound = w.sound && w.events.add(dir)
}

func (w *watch) end(files int, digest int64, err error) {
	const worthWatching = 16
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sweeping, w.digest = false, digest
	w.wanted = files > worthWatching
	w.sound = w.sound && w.wanted && err == nil
}

// check reports whether the watch can vouch for the folder, and if so whether
// its files still have the given digest.
func (w *watch) check(digest int64) (known, same bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lent {
		w.lent = false
		return true, w.sweeping || w.digest == digest
	}
	if w.sweeping || !w.sound {
		return false, false
	}
	w.sound = !w.events.fired()
	return true, w.sound && w.digest == digest
}

func (w *watch) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.events != nil {
		w.events.close()
	}
	w.events, w.sound = nil, false
}
