package index

import (
	"database/sql"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"

	"example.com/weft/internal/memory/terms"
)

// A Writer changes the index within one transaction.
type Writer struct {
	// Marks are saved with the changes.
	Marks *Marks

	t     *txn
	batch *batch
	gone  map[int64]bool
	// thinned holds, for each term, the ids of the removed entries that had it.
	thinned map[terms.Term][]int64
	// spare holds the vectors of removed entries, for those that come back unchanged.
	spare map[spareKey]vector
}

type spareKey struct{ source, speaker, text string }

// Write runs change with the index to itself, and commits unless it fails.
// Change runs a second time if the file has to be replaced.
func (ix *Index) Write(change func(*Writer) error) error {
	return ix.transact(true, func(t *txn) error {
		w := &Writer{t: t, batch: newBatch(t.state), gone: map[int64]bool{}, thinned: map[terms.Term][]int64{}, spare: map[spareKey]vector{}}
		w.Marks = &w.batch.state.Marks
		if err := change(w); err != nil {
			return err
		}
		return w.save()
	})
}

// Add appends entries to their sources.
func (w *Writer) Add(entries []Entry) error { return w.batch.add(w.t, entries) }

// ReplaceFile makes entries the whole of a file, and records the stamp by
// which the caller knows this edition of it. With no stamp and no entries it
// removes the file. A transaction may replace a file once.
func (w *Writer) ReplaceFile(name string, stamp int64, entries []Entry) error {
	from, err := w.batch.source(w.t, sourceName{true, name})
	if err == nil {
		err = w.empty(from)
	}
	if err != nil {
		return err
	}
	w.Marks.Digest += stamp - from.stamp
	from.stamp = stamp
	return w.Add(entries)
}

// RemoveConversation deletes a conversation's entries and postings. It must
// come before anything that the transaction adds to that conversation.
func (w *Writer) RemoveConversation(id string) error {
	from, err := w.batch.source(w.t, sourceName{false, id})
	if err != nil {
		return err
	}
	return w.empty(from)
}

func (w *Writer) empty(from *source) error {
	if from.entries == 0 {
		return nil
	}
	low, high := from.id<<placeBits, from.id<<placeBits+from.entries
	from.entries = 0
	keys := map[int64]spareKey{}
	err := w.t.entries(func(e *Entry) {
		w.gone[e.id], keys[e.id] = true, spareKey{e.Source, e.Speaker, e.Text}
		w.batch.state.Entries[e.Kind]--
		w.batch.state.Words[e.Kind] -= int64(len(e.Words))
		e.eachTerm(func(term terms.Term, _ int) { w.thinned[term] = append(w.thinned[term], e.id) })
	}, "SELECT id, place, data FROM entries WHERE place >= ? AND place < ?", low, high)
	if err != nil {
		return err
	}
	ids := slices.Collect(maps.Keys(keys))
	if err := w.t.vectors(ids, func(id int64, v vector) { w.spare[keys[id]] = vector{v.step, slices.Clone(v.values)} }); err != nil {
		return err
	}
	if err := w.t.exec("DELETE FROM vectors WHERE id IN (SELECT value FROM json_each(?))", list(ids)); err != nil {
		return err
	}
	return w.t.exec("DELETE FROM entries WHERE place >= ? AND place < ?", low, high)
}

func (w *Writer) save() error {
	b := w.batch
	if len(b.sources) == 0 && reflect.DeepEqual(b.state, w.t.state) {
		return nil
	}
	for name, s := range b.sources {
		var err error
		if s.entries == 0 && s.stamp == 0 {
			err = w.t.exec("DELETE FROM sources WHERE id = ?", s.id)
		} else {
			err = w.t.exec("REPLACE INTO sources VALUES (?, ?, ?, ?, ?)", s.id, name.file, name.name, s.stamp, s.entries)
		}
		if err != nil {
			return err
		}
	}
	kept := map[*Entry]vector{}
	for _, e := range b.entries {
		if v, ok := w.spare[spareKey{e.Source, e.Speaker, e.Text}]; ok {
			kept[e] = v
		}
		if err := w.t.exec("INSERT INTO entries VALUES (?, ?, ?)", e.id, int64(e.Place), e.encode()); err != nil {
			return err
		}
	}
	if err := w.t.saveVectors(kept, w.gone); err != nil {
		return err
	}
	touched := slices.AppendSeq(slices.Collect(maps.Keys(b.postings)), maps.Keys(w.thinned))
	slices.Sort(touched)
	for some := range slices.Chunk(slices.Compact(touched), 1024) {
		heads, err := w.t.heads(some)
		if err != nil {
			return err
		}
		for _, term := range some {
			if err := w.saveTerm(term, heads[term]); err != nil {
				return err
			}
		}
	}
	w.t.state = b.state
	w.t.state.Edition = rand.Int64()
	return w.t.saveState()
}

func (w *Writer) saveTerm(term terms.Term, h head) error {
	open, dropped, err := without(h.open, w.gone)
	if err != nil {
		return err
	}
	removed := w.thinned[term]
	h.entries -= len(removed)
	if dropped < len(removed) {
		if err := w.thinBlocks(term, removed); err != nil {
			return err
		}
	}
	if added := w.batch.postings[term]; added != nil {
		h.entries += added.entries
		for c := newCursor(added.data); c.next(); {
			if open.add(c.posting); len(open.data) >= blockSize {
				if err := w.t.exec("INSERT INTO blocks VALUES (?, ?, ?)", int64(term), open.last, open.data); err != nil {
					return err
				}
				open = block{}
			}
		}
	}
	if h.entries == 0 {
		return w.t.exec("DELETE FROM terms WHERE term = ?", int64(term))
	}
	return w.t.exec("REPLACE INTO terms VALUES (?, ?, ?)", int64(term), h.entries, open.data)
}

// thinBlocks rewrites the sealed blocks that hold the removed ids.
func (w *Writer) thinBlocks(term terms.Term, removed []int64) error {
	slices.Sort(removed)
	var last int64
	for _, id := range removed {
		if id <= last {
			continue
		}
		var data []byte
		err := w.t.each(func(rows *sql.Rows) error { return rows.Scan(&last, &data) },
			"SELECT last, data FROM blocks WHERE term = ? AND last >= ? ORDER BY last LIMIT 1", int64(term), id)
		if err != nil || data == nil {
			return err
		}
		kept, _, err := without(data, w.gone)
		switch {
		case err != nil:
		case len(kept.data) == 0:
			err = w.t.exec("DELETE FROM blocks WHERE term = ? AND last = ?", int64(term), last)
		default:
			err = w.t.exec("UPDATE blocks SET data = ? WHERE term = ? AND last = ?", kept.data, int64(term), last)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
