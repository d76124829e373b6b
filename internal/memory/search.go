package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/rank"
)

// The budgets of a Query that names none.
const (
	SearchBudget = 4000
	RecallBudget = 1500
)

// A Query is a question put to one space.
type Query struct {
	Space, Text string
	// Budget is in characters. A passage costs its text, its speaker and 14 more.
	Budget int
	// Now gives "yesterday" its meaning. The default is the clock.
	Now time.Time
	// Deep has the reranker read the best passages, which is slower and finds more.
	Deep bool
}

const (
	maxQuery  = 10_000
	maxBudget = 1_000_000
)

// Check reports what is wrong with a query that a person or a program gave.
func (q Query) Check() error {
	switch {
	case strings.TrimSpace(q.Text) == "" || len(q.Text) > maxQuery:
		return fmt.Errorf("the query must hold from 1 to %d bytes of text", maxQuery)
	case q.Budget < 1 || q.Budget > maxBudget:
		return fmt.Errorf("the budget is %d, but must be from 1 to %d characters", q.Budget, maxBudget)
	}
	return nil
}

// Hits is the reply to a search, as the command line and the server give it.
type Hits struct {
	Hits []event.Passage `json:"hits"`
}

// HitsOf wraps passages, so that none is an empty list.
func HitsOf(passages []event.Passage) Hits { return Hits{append([]event.Passage{}, passages...)} }

// Seen is what the model already has before it.
type Seen struct {
	// The turns of Conversation from FromTurn on.
	Conversation string
	FromTurn     int64
	// Passages were recalled in those turns.
	Passages []event.Passage
	// System is the system prompt, which may hold an older MEMORY.md. If it is
	// empty, the prompt is taken to hold the profile as it is now.
	System string
}

// Search returns the passages that best answer q, best first, within its
// budget. It sees every message and every edit made before the call.
func (m *Memory) Search(ctx context.Context, q Query) ([]event.Passage, error) {
	return m.search(ctx, q, rank.Request{})
}

// searchNotes is Search over the notes alone.
func (m *Memory) searchNotes(ctx context.Context, q Query) ([]event.Passage, error) {
	return m.search(ctx, q, rank.Request{NotesOnly: true})
}

// search runs q as narrowed by req.
func (m *Memory) search(ctx context.Context, q Query, req rank.Request) (found []event.Passage, err error) {
	req.Text, req.Budget, req.Now = q.Text, cmp.Or(q.Budget, SearchBudget), m.now(q.Now)
	err = m.use(q.Space, func(s *space) error {
		defer s.embedLater(false)
		s.meaning(ctx, &req, q.Deep)
		return s.read(ctx, nil, func(v *index.View) (err error) {
			found, err = rank.Search(v, req)
			return err
		})
	})
	return m.markSuperseded(q.Space, found), err
}

// patience is how long a turn waits for a backlog of indexing, as after the
// index was deleted. It then goes ahead with what is indexed so far.
const patience = 2 * time.Second

// Recall is Search for the start of a turn. It returns only what is clearly
// relevant and not yet seen, which is often nothing.
func (m *Memory) Recall(ctx context.Context, q Query, seen Seen) (found []event.Passage, err error) {
	prompt := sync.OnceValue(func() string {
		if seen.System != "" {
			return seen.System
		}
		profile, _ := m.Profile(q.Space) // at worst a line is shown twice
		return profile
	})
	req := rank.Request{
		Text: q.Text, Budget: cmp.Or(q.Budget, RecallBudget), Now: m.now(q.Now), Unasked: true,
		Except: index.Turns{Conversation: seen.Conversation, From: seen.FromTurn},
		Skip: func(e *index.Entry) bool {
			return e.Text == q.Text || !e.Kind.IsMessage() && e.Source == profileFile && strings.Contains(prompt(), uncited(unixLines(e.Text))) ||
				slices.ContainsFunc(seen.Passages, func(p event.Passage) bool { return strings.Contains(p.Text, e.Text) })
		},
	}
	impatient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = m.use(q.Space, func(s *space) error {
		defer s.embedLater(true)
		s.meaning(ctx, &req, false)
		var stale bool
		look := func(v *index.View) (err error) {
			if found, err = rank.Search(v, req); err == nil {
				all := len(found)
				found, err = s.dropStale(v, found)
				stale = len(found) < all
			}
			return err
		}
		if err := s.read(ctx, impatient.Done(), look); err != nil || !stale {
			return err
		}
		if err := s.sweep.start().wait(ctx, impatient.Done()); err != nil {
			return err
		}
		return s.read(ctx, impatient.Done(), look)
	})
	return m.markSuperseded(q.Space, found), err
}

// dropStale leaves out passages of files that have changed since they were
// indexed, which a turn does not wait to find out of all the files.
func (s *space) dropStale(v *index.View, found []event.Passage) (_ []event.Passage, err error) {
	if v.Marks().Files <= fewFiles {
		return found, nil
	}
	return slices.DeleteFunc(found, func(p event.Passage) bool {
		name := fileOfPassage(p)
		if p.ID != "" {
			return false
		}
		stamp, failure := v.Stamp(name)
		err = cmp.Or(err, failure)
		if isDocument(name) {
			info, missing := os.Stat(name)
			return missing != nil || stampOf(name, info)+2*int64(info.Mode().Perm()) != stamp
		}
		info, missing := os.Stat(filepath.Join(s.folder, name))
		return missing != nil || stampOf(name, info) != stamp
	}), err
}

// Reindex builds a space's index anew from its files and its messages, as
// Prepare does. It tries a failed download again.
func (m *Memory) Reindex(ctx context.Context, name string, r Reporter) error {
	if err := os.Remove(m.failedDownload()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := m.use(name, func(s *space) error { return s.index.Reset() }); err != nil {
		return err
	}
	return m.Prepare(ctx, name, r)
}

// Sync returns once the index file holds all of the space, so that the next
// process has nothing to catch up on, and nothing that was deleted. That
// includes vectors, if their model works and needs no download.
func (m *Memory) Sync(ctx context.Context, name string) error {
	return m.sync(ctx, name, Reporter{}, false)
}

// Prepare is Sync for a person who waits: it downloads the embedder if need be, and reports.
func (m *Memory) Prepare(ctx context.Context, name string, r Reporter) error {
	return m.sync(ctx, name, r, true)
}

func (m *Memory) sync(ctx context.Context, name string, r Reporter, download bool) error {
	return m.use(name, func(s *space) error {
		if err := s.syncWords(ctx); err != nil {
			return err
		}
		if download {
			s.fetchEmbedder(ctx, r)
		}
		r.warn(ctx, s.embedAll(ctx, r, func() {})) // the space can still be searched by its words
		return ctx.Err()
	})
}

// Prune is Sync without the vectors, for after a deletion.
func (m *Memory) Prune(ctx context.Context, name string) error {
	return m.use(name, func(s *space) error { return s.syncWords(ctx) })
}

func (s *space) syncWords(ctx context.Context) error {
	if err := s.merge.start().wait(ctx, nil); err != nil {
		return err
	}
	return s.sweep.start().wait(ctx, nil)
}

// scrubIndex brings the index up to date, and leaves no byte in its file of what is gone.
func (m *Memory) scrubIndex(ctx context.Context, name string) error {
	if err := m.Prune(ctx, name); err != nil {
		return err
	}
	return m.use(name, func(s *space) error { return s.index.Scrub() })
}

// read calls look on a view that is up to date. Given a channel that closes
// when its patience ends, it is in a hurry: it does not wait to look at each of
// many files, nor beyond that end for a backlog.
func (s *space) read(ctx context.Context, hurry <-chan struct{}, look func(*index.View) error) error {
	var swept, merged bool
	var birth int64
	for {
		var needed *run
		limit := hurry
		err := s.index.Read(func(v *index.View) error {
			if birth != 0 && birth != v.Birth() {
				swept, merged = false, false // the index was damaged, and what it held is gone
			}
			if birth = v.Birth(); !swept {
				if needed = s.sweepFor(v.Marks(), hurry != nil); needed != nil {
					swept = true
					return nil
				}
			}
			switch state, err := s.attachTail(v); {
			case err != nil:
				return err
			case state == rewritten:
				needed, limit = s.merge.start(), nil
				return nil
			case state == behind && (!merged || hurry == nil):
				needed, merged = s.merge.start(), true
				return nil
			}
			return look(v)
		})
		if err != nil || needed == nil {
			return err
		}
		if err := needed.wait(ctx, limit); err != nil {
			return err
		}
	}
}

// sweepFor starts a sweep of the files if one is due, and returns it if the
// caller has to wait for it.
func (s *space) sweepFor(marks index.Marks, hurried bool) *run {
	known, same := s.watch.check(marks.Digest)
	if same {
		return nil
	}
	if marks.Digest == 0 {
		if _, err := os.Stat(s.folder); os.IsNotExist(err) {
			return nil
		}
	}
	if known || !hurried || marks.Files <= fewFiles || s.foldersChanged(marks) {
		return s.sweep.start()
	}
	if s.sweep.idle() {
		s.sweep.start()
	}
	return nil
}
