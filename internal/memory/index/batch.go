package index

import (
	"database/sql"
	"sync"

	"example.com/weft/internal/memory/terms"
)

// A batch is entries that follow those in the file, indexed in memory. A
// Writer saves its batch; a Tail only shows its own to searches.
type batch struct {
	// mu lets searches read a tail while it grows. Entries and postings are only appended.
	mu       sync.RWMutex
	state    state // of the file with the batch added
	first    int64 // id of entries[0]
	entries  []*Entry
	postings map[terms.Term]*run
	sources  map[sourceName]*source
}

type run struct {
	block
	entries int
}

// A sourceName keeps a file apart from a conversation of the same name.
type sourceName struct {
	file bool
	name string
}

type source struct{ id, stamp, entries int64 }

func newBatch(s state) *batch {
	return &batch{state: s, first: s.LastEntry + 1, postings: map[terms.Term]*run{}, sources: map[sourceName]*source{}}
}

func (t *txn) source(name sourceName) (found source, err error) {
	err = t.each(func(rows *sql.Rows) error { return rows.Scan(&found.id, &found.stamp, &found.entries) },
		"SELECT id, stamp, entries FROM sources WHERE file = ? AND name = ?", name.file, name.name)
	return found, err
}

func (b *batch) source(t *txn, name sourceName) (*source, error) {
	if known, ok := b.sources[name]; ok {
		return known, nil
	}
	found, err := t.source(name)
	if err != nil {
		return nil, err
	}
	if found.id == 0 {
		b.state.LastSource++
		found.id = b.state.LastSource
	}
	b.sources[name] = &found
	return &found, nil
}

func (b *batch) add(t *txn, entries []Entry) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range entries {
		from, err := b.source(t, sourceName{!e.Kind.IsMessage(), e.Source})
		if err != nil {
			return err
		}
		e.Place = Place(from.id<<placeBits + from.entries)
		from.entries++
		b.state.LastEntry++
		e.id = b.state.LastEntry
		b.state.Entries[e.Kind]++
		b.state.Words[e.Kind] += int64(len(e.Words))
		b.entries = append(b.entries, &e)
		e.eachTerm(func(term terms.Term, count int) {
			r := b.postings[term]
			if r == nil {
				r = &run{}
				b.postings[term] = r
			}
			r.add(posting{b.state.LastEntry, count, len(e.Words), e.Kind})
			r.entries++
		})
	}
	return nil
}

func (b *batch) run(term terms.Term) run {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if r := b.postings[term]; r != nil {
		return *r
	}
	return run{}
}

func (b *batch) added() []*Entry {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.entries
}
