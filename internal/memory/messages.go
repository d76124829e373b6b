package memory

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/rank"
	"example.com/weft/internal/memory/terms"
	"example.com/weft/internal/store"
)

// Messages are written to the index in batches. Until then each process reads
// them from the log, where they are safe, and searches them in memory.
const (
	// A tail with this many messages or bytes is written in the background.
	mergeMessages = 128
	mergeBytes    = 24 << 10
	// maxTail is the most messages that a search reads from the log itself.
	maxTail = 1024
	// batchSize is the most messages or files in one write.
	batchSize = 8192
)

// A tail is the messages that the index file lacks.
type tail struct {
	index.Tail
	after           int64
	messages, bytes int
	// witness was last found in the log.
	witness index.Witness
}

// lag says why a view does not show the log as it is.
type lag int

const (
	upToDate  lag = iota
	behind        // it lacks messages
	rewritten     // it holds messages that are gone
)

// attachTail makes the view show the messages that it lacks, if they are few.
func (s *space) attachTail(v *index.View) (lag, error) {
	s.attaching.Lock()
	defer s.attaching.Unlock()
	marks, t := v.Marks(), &s.tail
	if rewrites, err := s.rewrites(marks); err != nil || len(rewrites) > 0 {
		return rewritten, err
	}
	if marks.Witness != t.witness {
		if same, err := s.inLog(marks.Witness); !same {
			return rewritten, err
		}
		t.witness = marks.Witness
	}
	if !v.Attach(&t.Tail) {
		t.after, t.messages, t.bytes = marks.Said, 0, 0
	}
	said, next, err := s.opts.Log.Said(s.name, t.after, maxTail)
	if err != nil || len(said) == maxTail {
		return behind, err
	}
	for _, m := range said {
		if err := v.Extend(messageEntries(m)); err != nil {
			t.Tail = index.Tail{}
			return behind, err
		}
		t.messages++
		t.bytes += len(m.Text) + len(m.Quoted)
	}
	t.after = next
	// A quiet space saves its place too, so as not to pass over the others' events at every start.
	const mergeEvents = 20_000
	if (t.messages >= mergeMessages || t.bytes >= mergeBytes || marks.Said > 0 && next-marks.Said >= mergeEvents) && s.merge.idle() {
		s.merge.start()
	}
	return upToDate, nil
}

// rewrites returns those that the index has yet to apply. An index with no
// messages has no witness, and so no proof that its mark is from this log.
func (s *space) rewrites(marks index.Marks) ([]store.Rewrite, error) {
	if marks.Said > 0 {
		return s.opts.Log.Rewrites(s.name, marks.Rewrite)
	}
	all, err := s.opts.Log.Rewrites(s.name, 0)
	if len(all) > 0 && all[len(all)-1].ID == marks.Rewrite {
		return nil, err
	}
	return all, err
}

func witness(m store.Message) index.Witness {
	h := fnv.New64a()
	fmt.Fprint(h, m.Time.UnixMilli(), m.ID, m.Text)
	return index.Witness{Event: m.Event, Conversation: m.Conversation, Hash: h.Sum64()}
}

// inLog reports whether the log holds w. If not, and no rewrite explains it,
// the log was replaced by another, or by an older copy.
func (s *space) inLog(w index.Witness) (bool, error) {
	if w.Event == 0 {
		return true, nil
	}
	said, _, err := s.opts.Log.Said(s.name, w.Event-1, 1)
	return len(said) == 1 && witness(said[0]) == w, err
}

var errOtherLog = errors.New("the index was made from another log")

// indexMessages writes the log's news to the index.
func (s *space) indexMessages() error {
	for more := true; more; {
		err := s.index.Write(func(w *index.Writer) (err error) {
			more, err = s.writeMessages(w)
			return err
		})
		if errors.Is(err, errOtherLog) {
			more, err = true, s.index.Reset()
		}
		if err != nil {
			return err
		}
		if more && s.life.Err() != nil {
			return s.life.Err()
		}
	}
	return nil
}

// writeMessages takes one step toward the log, and reports whether there may be more.
func (s *space) writeMessages(w *index.Writer) (more bool, err error) {
	marks := w.Marks
	same, err := s.inLog(marks.Witness)
	if err != nil {
		return false, err
	}
	rewrites, err := s.rewrites(*marks)
	switch {
	case err != nil:
		return false, err
	case !same && !slices.ContainsFunc(rewrites, func(r store.Rewrite) bool { return r.Conversation == marks.Witness.Conversation }):
		return false, errOtherLog
	case len(rewrites) > 0:
		// Rewrites go first and alone: what they add must not be removed in the same write.
		return true, s.applyRewrites(w, rewrites)
	case marks.Said == 0:
		if later, err := s.opts.Log.Rewrites(s.name, 0); err != nil {
			return false, err
		} else if len(later) == 0 {
			marks.Rewrite = 0
		}
	}
	said, next, err := s.opts.Log.Said(s.name, marks.Said, batchSize)
	if len(said) > 0 {
		marks.Witness = witness(said[len(said)-1])
	}
	if err != nil || marks.Witness.Event == 0 {
		return false, err
	}
	marks.Said = next
	return len(said) == batchSize, addMessages(w, said, next)
}

func addMessages(w *index.Writer, messages []store.Message, upTo int64) error {
	for _, m := range messages {
		if m.Event > upTo {
			break
		}
		if err := w.Add(messageEntries(m)); err != nil {
			return err
		}
	}
	return nil
}

// applyRewrites indexes afresh each conversation that was changed or deleted.
func (s *space) applyRewrites(w *index.Writer, rewrites []store.Rewrite) error {
	redone := map[string]bool{}
	for _, r := range rewrites {
		if w.Marks.Rewrite = r.ID; redone[r.Conversation] || w.Marks.Said == 0 {
			continue
		}
		redone[r.Conversation] = true
		if err := w.RemoveConversation(r.Conversation); err != nil {
			return err
		}
		// A deleted conversation's name may be in use again, even in another
		// space, but then all its messages are newer than the mark.
		for after := int64(0); ; {
			page, err := s.opts.Log.Messages(r.Conversation, after, batchSize)
			if err == nil {
				err = addMessages(w, page, w.Marks.Said)
			}
			if err != nil {
				return err
			}
			if len(page) < batchSize {
				break
			}
			after = page[len(page)-1].Seq
		}
	}
	if !redone[w.Marks.Witness.Conversation] {
		return nil
	}
	first, _, err := s.opts.Log.Said(s.name, 0, 1)
	switch {
	case err != nil:
	case len(first) > 0 && first[0].Event <= w.Marks.Said:
		w.Marks.Witness = witness(first[0])
	default:
		// No indexed message is left in the log, though the rewrites that say so may be newer than these.
		later, err := s.opts.Log.Rewrites(s.name, w.Marks.Rewrite)
		if err != nil || len(later) > 0 {
			return cmp.Or(err, errOtherLog)
		}
		w.Marks.Witness, w.Marks.Said = index.Witness{}, 0
	}
	return err
}

func messageEntries(m store.Message) []index.Entry {
	like := index.Entry{
		Source: m.Conversation, Speaker: m.Speaker, Message: m.ID, Turn: m.Turn, Time: m.Time,
		Outside: m.Outside, Tags: rank.Tags(m.Speaker, m.Time),
	}
	if m.Role == llm.Assistant {
		like.Kind = index.Assistant
	}
	var entries []index.Entry
	add := func(text string) {
		for i, piece := range pieces(text) {
			like.Text, like.Words, like.Continues, like.Whole = piece, terms.Of(piece), i > 0, len(text)
			entries = append(entries, like)
		}
	}
	add(m.Text)
	like.Outside = true
	add(m.Quoted)
	return entries
}
