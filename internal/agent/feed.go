package agent

import (
	"context"
	"iter"
	"sync"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
)

// maxRecent is how many events a watcher may fall behind before it reads the log.
const maxRecent = 32

// A feed holds what a conversation's watchers have yet to take. Watchers pull,
// so a slow one holds up nobody: it gets bigger deltas, and old events from the log.
type feed struct {
	mu      sync.Mutex
	recent  []event.Event
	count   int // events ever published; the last of recent is number count
	draft   draft
	changed chan struct{}
}

// A draft is the reply being written. It ends with the turn's next event.
type draft struct {
	number         int
	turn           int64
	text, thinking []byte
}

func (f *feed) publish(events ...event.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range events {
		if e.Turn == f.draft.turn {
			f.draft = draft{number: f.draft.number + 1}
		}
	}
	f.recent, f.count = append(f.recent, events...), f.count+len(events)
	f.recent = f.recent[max(len(f.recent)-maxRecent, 0):]
	f.wake()
}

func (f *feed) write(turn int64, delta llm.Delta) {
	f.mu.Lock()
	defer f.mu.Unlock()
	d := &f.draft
	d.turn, d.text, d.thinking = turn, append(d.text, delta.Text...), append(d.thinking, delta.Thinking...)
	f.wake()
}

// forget drops the recent events, because the log has changed behind them.
func (f *feed) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recent = nil
}

func (f *feed) wake() {
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// A watcher is one reader's place in a feed.
type watcher struct {
	seq            int64 // the last stored event yielded
	count          int   // the feed's count when it last looked
	draft          int
	text, thinking int // how much of the draft it has yielded
}

// take returns what is new to w, and a channel that closes when there is more.
// If behind is set, older events must be read from the log first.
func (f *feed) take(w *watcher) (events []event.Event, behind bool, changed <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fresh := f.count - w.count
	events = append(events, f.recent[max(len(f.recent)-fresh, 0):]...)
	if behind = fresh > len(f.recent); w.count == 0 {
		// A new watcher starts after the event that it named, if that is recent.
		behind = true
		for i, e := range events {
			if e.Seq != 0 && e.Seq <= w.seq {
				events, behind = f.recent[i+1:], false
			}
		}
		events = append([]event.Event(nil), events...)
	}
	w.count = f.count
	if d := f.draft; d.number != w.draft {
		w.draft, w.text, w.thinking = d.number, 0, 0
	}
	if d := f.draft; len(d.text) > w.text || len(d.thinking) > w.thinking {
		events = append(events, event.Event{Turn: d.turn, Body: event.Delta{Text: string(d.text[w.text:]), Thinking: string(d.thinking[w.thinking:])}})
		w.text, w.thinking = len(d.text), len(d.thinking)
	}
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return events, behind, f.changed
}

// Watch yields a conversation's events that follow Seq after: every stored
// one once and in order, with the transient ones between. It ends with ctx's error.
func (a *Agent) Watch(ctx context.Context, conversation string, after int64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		c := a.hold(conversation)
		defer a.release(c)
		w := watcher{seq: after}
		// catchUp yields from the log up to and including Seq until, or all of it for 0.
		catchUp := func(until int64) bool {
			for e, err := range a.Log.Events(conversation, w.seq) {
				if err == nil && until != 0 && e.Seq > until {
					break
				}
				if w.seq = e.Seq; !yield(e, err) || err != nil {
					return false
				}
			}
			return true
		}
		for {
			events, behind, changed := c.feed.take(&w)
			if behind && len(events) == 0 && !catchUp(0) {
				return
			}
			for _, e := range events {
				if e.Seq > w.seq+1 && !catchUp(e.Seq-1) {
					return
				}
				if e.Seq != 0 && e.Seq <= w.seq {
					continue
				}
				e.Conversation, w.seq = conversation, max(w.seq, e.Seq)
				if !yield(e, nil) {
					return
				}
			}
			select {
			case <-changed:
			case <-time.After(time.Second): // another process may be the one writing
				if c.front() == nil && !catchUp(0) {
					return
				}
			case <-ctx.Done():
				yield(event.Event{}, ctx.Err())
				return
			}
		}
	}
}

// Follow yields the events of one turn, from the one after its Input to its Done.
func (a *Agent) Follow(ctx context.Context, r Receipt) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for e, err := range a.Watch(ctx, r.Conversation, max(r.Turn, r.After)) {
			if err == nil && e.Turn != r.Turn {
				continue
			}
			if _, done := e.Body.(event.Done); !yield(e, err) || done {
				return
			}
		}
	}
}
