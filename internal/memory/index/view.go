package index

import (
	"database/sql"
	"slices"

	"example.com/weft/internal/memory/terms"
)

// A View is the index at one instant. It is valid within Read, on one goroutine.
type View struct {
	t     *txn
	tail  *batch
	heads map[terms.Term]head
}

// Read runs look on a view. Writers do not hold it up. Look runs a second
// time, on an empty index, if the file proves to be damaged.
func (ix *Index) Read(look func(*View) error) error {
	return ix.transact(false, func(t *txn) error {
		return look(&View{t: t, tail: &batch{state: t.state, first: t.state.LastEntry + 1}, heads: map[terms.Term]head{}})
	})
}

// Marks returns what the last write saved.
func (v *View) Marks() Marks { return v.t.state.Marks }

// Birth differs for each file that the index has had, and is zero while it has none.
func (v *View) Birth() int64 { return v.t.state.Birth }

// A Tail holds entries that are searched as if they had been written, so that
// writing can wait until there are enough of them. The zero value is empty.
// Views may search it at once, but must take turns to Attach and Extend.
type Tail struct{ batch *batch }

// Attach makes tail part of the view. A tail does not outlive a write to the
// index: it is then emptied, and Attach returns false.
func (v *View) Attach(tail *Tail) (kept bool) {
	kept = tail.batch != nil && tail.batch.state.Edition == v.t.state.Edition
	if !kept {
		tail.batch = newBatch(v.t.state)
	}
	v.tail = tail.batch
	return kept
}

// Extend adds entries to the attached tail.
func (v *View) Extend(entries []Entry) error { return v.tail.add(v.t, entries) }

// Totals returns the number of entries of each kind, and of their words.
func (v *View) Totals() (entries, words [Kinds]int64) {
	v.tail.mu.RLock()
	defer v.tail.mu.RUnlock()
	return v.tail.state.Entries, v.tail.state.Words
}

// Stamps returns the stamp of every file.
func (v *View) Stamps() (map[string]int64, error) {
	stamps := map[string]int64{}
	err := v.t.each(func(rows *sql.Rows) error {
		var name string
		var stamp int64
		err := rows.Scan(&name, &stamp)
		stamps[name] = stamp
		return err
	}, "SELECT name, stamp FROM sources WHERE file")
	return stamps, err
}

// Stamp returns the stamp of one file, or zero.
func (v *View) Stamp(name string) (int64, error) {
	found, err := v.t.source(sourceName{true, name})
	return found.stamp, err
}

// A head is a term's row: how many entries hold it, and its newest postings.
type head struct {
	entries int
	open    []byte
}

func (t *txn) heads(wanted []terms.Term) (map[terms.Term]head, error) {
	heads := make(map[terms.Term]head, len(wanted))
	err := t.each(func(rows *sql.Rows) error {
		var term int64
		var h head
		err := rows.Scan(&term, &h.entries, &h.open)
		heads[terms.Term(term)] = h
		return err
	}, "SELECT term, entries, open FROM json_each(?) CROSS JOIN terms ON term = value", list(wanted))
	return heads, err
}

// Frequencies returns how many entries hold each of the terms.
func (v *View) Frequencies(wanted []terms.Term) ([]int, error) {
	unread := slices.DeleteFunc(slices.Clone(wanted), func(t terms.Term) bool { _, ok := v.heads[t]; return ok })
	if len(unread) > 0 {
		heads, err := v.t.heads(unread)
		if err != nil {
			return nil, err
		}
		for _, term := range unread {
			v.heads[term] = heads[term]
		}
	}
	counts := make([]int, len(wanted))
	for i, term := range wanted {
		counts[i] = v.heads[term].entries + v.tail.run(term).entries
	}
	return counts, nil
}

func (t *txn) entries(visit func(*Entry), query string, args ...any) error {
	var id, place int64
	var data sql.RawBytes
	return t.each(func(rows *sql.Rows) error {
		if err := rows.Scan(&id, &place, &data); err != nil {
			return err
		}
		e, err := decodeEntry(id, Place(place), data)
		if err == nil {
			visit(e)
		}
		return err
	}, query, args...)
}

// At returns the entries at those of the places that have one, in no order.
// Callers must not change the entries of a view.
func (v *View) At(places []Place) ([]*Entry, error) {
	if len(places) == 0 {
		return nil, nil
	}
	places = slices.Compact(slices.Sorted(slices.Values(places)))
	var found []*Entry
	for _, e := range v.tail.added() {
		if _, ok := slices.BinarySearch(places, e.Place); ok {
			found = append(found, e)
		}
	}
	err := v.t.entries(func(e *Entry) { found = append(found, e) },
		"SELECT e.id, place, data FROM json_each(?) CROSS JOIN entries e ON place = value", list(places))
	return found, err
}

// entries returns the entries with the given ids, which postings have named, in that order.
func (v *View) entries(ids []int64) ([]*Entry, error) {
	found := make([]*Entry, len(ids))
	slots := make(map[int64]int, len(ids))
	var stored []int64
	tail := v.tail.added()
	for i, id := range ids {
		if at := id - v.tail.first; at < 0 {
			stored, slots[id] = append(stored, id), i
		} else if at < int64(len(tail)) {
			found[i] = tail[at]
		}
	}
	if len(stored) > 0 {
		slices.Sort(stored)
		err := v.t.entries(func(e *Entry) { found[slots[e.id]] = e },
			"SELECT e.id, place, data FROM json_each(?) CROSS JOIN entries e ON e.id = value", list(stored))
		if err != nil {
			return nil, err
		}
	}
	if slices.Contains(found, nil) {
		return nil, errDamaged
	}
	return found, nil
}
