package memory

import (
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
	marks, t := v.Marks(), &s.tail
	rewrites, err := s.opts.Log.Rewrites(s.name, marks.Rewrite)
	if err != nil || len(rewrites) > 0 {
		return rewritten, err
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
	if (t.messages >= mergeMessages || t.bytes >= mergeBytes || next-marks.Said >= mergeEvents) && s.merge.idle() {
		s.merge.start()
	}
	return upToDate, nil
}

// indexMessages writes the log's news to the index.
func (s *space) indexMessages() error {
	for more := true; more; {
		err := s.index.Write(func(w *index.Writer) error {
			// Rewrites go first and alone: what they add must not be removed in the same write.
			if more = true; w.Marks.Said > 0 {
				if done, err := s.applyRewrites(w); err != nil || done {
					return err
				}
			} else if err := s.skipRewrites(w); err != nil {
				return err
			}
			said, next, err := s.opts.Log.Said(s.name, w.Marks.Said, batchSize)
			if err != nil {
				return err
			}
			w.Marks.Said, more = next, len(said) == batchSize
			return addMessages(w, said, next)
		})
		if err != nil {
			return err
		}
		if more && s.life.Err() != nil {
			return s.life.Err()
		}
	}
	return nil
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

// skipRewrites passes over rewrites of what an empty index never held.
func (s *space) skipRewrites(w *index.Writer) error {
	rewrites, err := s.opts.Log.Rewrites(s.name, w.Marks.Rewrite)
	if len(rewrites) > 0 {
		w.Marks.Rewrite = rewrites[len(rewrites)-1].ID
	}
	return err
}

// applyRewrites indexes afresh each conversation that was changed or deleted,
// and reports whether there were any.
func (s *space) applyRewrites(w *index.Writer) (bool, error) {
	rewrites, err := s.opts.Log.Rewrites(s.name, w.Marks.Rewrite)
	if err != nil {
		return false, err
	}
	redone := map[string]bool{}
	for _, r := range rewrites {
		if w.Marks.Rewrite = r.ID; redone[r.Conversation] {
			continue
		}
		redone[r.Conversation] = true
		if err := w.RemoveConversation(r.Conversation); err != nil {
			return false, err
		}
		// A deleted conversation's name may be in use again, even in another
		// space, but then all its messages are newer than the mark.
		for after := int64(0); ; {
			page, err := s.opts.Log.Messages(r.Conversation, after, batchSize)
			if err == nil {
				err = addMessages(w, page, w.Marks.Said)
			}
			if err != nil {
				return false, err
			}
			if len(page) < batchSize {
				break
			}
			after = page[len(page)-1].Seq
		}
	}
	return len(rewrites) > 0, nil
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
			like.Text, like.Words, like.Continues = piece, terms.Of(piece), i > 0
			entries = append(entries, like)
		}
	}
	add(m.Text)
	like.Outside = true
	add(m.Quoted)
	return entries
}
