package index

import (
	"cmp"
	"database/sql"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"example.com/weft/internal/memory/embed/kernel"
)

// Each vector is kept twice. Its row in vectors has a step and a byte for each
// value. Its code, a bit for each value, shares a row in codes with those of
// nearby ids. A search scans the codes, and reads the rows of the nearest.
const (
	stepSize  = 4
	codeWords = 8   // at most; wider vectors are folded
	codeBlock = 512 // ids
	// A code is led by its id within the block and its entry's kind.
	codeLead = 2
)

// vectorState says which entries have vectors.
type vectorState struct {
	// Model made them all, and each has Width values.
	Model string
	Width int
	// Embedded is the id up to which every entry has one.
	Embedded int64
}

func (s vectorState) words() int { return min((s.Width+63)/64, codeWords) }

type vector struct {
	step   float32
	values []int8
}

func quantize(v []float32) vector {
	values := make([]int8, len(v))
	return vector{kernel.Quantize(values, v), values}
}

func (v vector) encode() []byte {
	return append(binary.LittleEndian.AppendUint32(nil, math.Float32bits(v.step)), kernel.View[byte](v.values)...)
}

func (v vector) code(words int) (code [codeWords]uint64) {
	var sums [64 * codeWords]int32
	for i, value := range v.values {
		sums[i%len(sums)] += int32(value)
	}
	for i, sum := range sums[:64*words] {
		if sum > 0 {
			code[i/64] |= 1 << (i % 64)
		}
	}
	return code
}

// vectors visits the vectors of those ids that have one. A vector is valid during its visit.
func (t *txn) vectors(ids []int64, visit func(id int64, v vector)) error {
	if t.state.Width == 0 || len(ids) == 0 {
		return nil
	}
	var id int64
	var data sql.RawBytes
	return t.each(func(rows *sql.Rows) error {
		if err := rows.Scan(&id, &data); err != nil || len(data) != stepSize+t.state.Width {
			return cmp.Or(err, errDamaged)
		}
		visit(id, vector{math.Float32frombits(binary.LittleEndian.Uint32(data)), kernel.View[int8]([]byte(data[stepSize:]))})
		return nil
	}, "SELECT v.id, data FROM json_each(?) CROSS JOIN vectors v ON v.id = value", list(slices.Sorted(slices.Values(ids))))
}

// saveVectors stores the vectors of entries, and removes those of the ids that are gone.
func (t *txn) saveVectors(added map[*Entry]vector, gone map[int64]bool) error {
	if t.state.Width == 0 {
		return nil
	}
	words := t.state.words()
	blocks := map[int64][]byte{}
	for id := range gone {
		blocks[id/codeBlock] = nil
	}
	entries := make([]*Entry, 0, len(added))
	for e := range added {
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.id, b.id) })
	for _, e := range entries {
		if err := t.exec("INSERT INTO vectors VALUES (?, ?)", e.id, added[e].encode()); err != nil {
			return err
		}
		block, code := binary.LittleEndian.AppendUint16(blocks[e.id/codeBlock], uint16(e.id%codeBlock)*Kinds+uint16(e.Kind)), added[e].code(words)
		for _, word := range code[:words] {
			block = binary.LittleEndian.AppendUint64(block, word)
		}
		blocks[e.id/codeBlock] = block
	}
	for block, codes := range blocks {
		var old []byte
		err := t.each(func(rows *sql.Rows) error { return rows.Scan(&old) }, "SELECT data FROM codes WHERE block = ?", block)
		if err != nil || len(old)%(codeLead+8*words) != 0 {
			return cmp.Or(err, errDamaged)
		}
		for code := range slices.Chunk(old, codeLead+8*words) {
			if !gone[block*codeBlock+int64(binary.LittleEndian.Uint16(code)/Kinds)] {
				codes = append(codes, code...)
			}
		}
		if len(codes) == 0 {
			err = t.exec("DELETE FROM codes WHERE block = ?", block)
		} else {
			err = t.exec("REPLACE INTO codes VALUES (?, ?)", block, codes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A Backlog is the oldest of the entries that have no vector from a model.
type Backlog struct {
	Entries []*Entry
	// Left is at least the number of all such entries.
	Left int64

	model       string
	birth, upTo int64
}

// Backlog returns at most limit of the written entries that model has yet to embed.
func (v *View) Backlog(model string, limit int) (Backlog, error) {
	s := v.t.state
	query := "SELECT id, place, data FROM entries e WHERE id > ? AND NOT EXISTS (SELECT 1 FROM vectors v WHERE v.id = e.id) ORDER BY id LIMIT ? + 0"
	if s.Model != model {
		s.Embedded, query = 0, "SELECT id, place, data FROM entries WHERE id > ? ORDER BY id LIMIT ? + 0"
	}
	b := Backlog{model: model, birth: s.Birth, upTo: s.LastEntry}
	err := v.t.entries(func(e *Entry) { b.Entries = append(b.Entries, e) }, query, s.Embedded, limit)
	if b.Left = int64(len(b.Entries)); len(b.Entries) == limit {
		b.upTo, b.Left = b.Entries[limit-1].id, s.LastEntry-b.Entries[0].id+1
	}
	return b, err
}

// SetVectors stores a vector of length 1 for each entry of a backlog, unless
// the entry has gone since. All vectors of another model or width are dropped.
func (ix *Index) SetVectors(b Backlog, vectors [][]float32) error {
	return ix.transact(true, func(t *txn) error {
		if t.state.Birth != b.birth {
			return nil
		}
		if t.state.Model != b.model || t.state.Width != len(vectors[0]) {
			if t.state.Model == b.model {
				b.upTo = 0 // the backlog did not start at the first entry
			}
			t.state.vectorState = vectorState{Model: b.model, Width: len(vectors[0])}
			if err := cmp.Or(t.exec("DELETE FROM vectors"), t.exec("DELETE FROM codes")); err != nil {
				return err
			}
		}
		ids, slots := make([]int64, len(b.Entries)), map[int64]int{}
		for i, e := range b.Entries {
			ids[i], slots[e.id] = e.id, i
		}
		added := map[*Entry]vector{}
		var id int64
		err := t.each(func(rows *sql.Rows) error {
			err := rows.Scan(&id)
			added[b.Entries[slots[id]]] = quantize(vectors[slots[id]])
			return err
		}, "SELECT e.id FROM json_each(?) CROSS JOIN entries e ON e.id = value WHERE NOT EXISTS (SELECT 1 FROM vectors v WHERE v.id = e.id)", list(ids))
		if err != nil {
			return err
		}
		t.state.Embedded = max(t.state.Embedded, b.upTo)
		return cmp.Or(t.saveVectors(added, nil), t.saveState())
	})
}

// Model names the model that made the index's vectors, and gives their width.
func (v *View) Model() (name string, width int) { return v.t.state.Model, v.t.state.Width }

// Cosines returns the nearness to target of those entries that have a vector.
// Target has the width of the index's Model.
func (v *View) Cosines(target []float32, entries []*Entry) (map[Place]float64, error) {
	ids, places := make([]int64, len(entries)), make(map[int64]Place, len(entries))
	for i, e := range entries {
		ids[i], places[e.id] = e.id, e.Place
	}
	cosines, q := make(map[Place]float64, len(entries)), quantize(target)
	return cosines, v.t.vectors(ids, func(id int64, v vector) { cosines[places[id]] = float64(q.cosine(v)) })
}

func (v vector) cosine(w vector) float32 {
	return float32(kernel.Dot8(v.values, w.values)) * v.step * w.step
}

// Nearest returns about the limit entries that are nearest to target, best
// first, with their cosines. Each kind is ranked as if its cosines were lower by its handicap.
func (v *View) Nearest(target []float32, limit int, handicap [Kinds]float64, except Turns) ([]Hit, error) {
	const rescored = 4 // times the limit
	hidden := map[int64]bool{}
	c, err := v.hidden(except)
	if err != nil {
		return nil, err
	}
	for more := c != nil; more; more = c.next() {
		hidden[c.id] = true
	}
	q := quantize(target)
	near, err := v.t.scanCodes(q, rescored*limit, handicap, hidden)
	if err != nil {
		return nil, err
	}
	ids, cosines := make([]int64, 0, len(near)), make(map[int64]float64, len(near))
	for id := range near {
		ids = append(ids, id)
	}
	if err := v.t.vectors(ids, func(id int64, v vector) { cosines[id] = float64(q.cosine(v)) }); err != nil {
		return nil, err
	}
	slices.SortFunc(ids, func(a, b int64) int {
		return cmp.Or(cmp.Compare(cosines[b]-handicap[near[b]], cosines[a]-handicap[near[a]]), cmp.Compare(b, a))
	})
	entries, err := v.entries(ids[:min(len(ids), limit)])
	hits := make([]Hit, len(entries))
	for i, e := range entries {
		hits[i] = Hit{e, cosines[e.id]}
	}
	return hits, err
}

// scanCodes returns the ids and kinds of the codes that differ from that of q in the fewest bits.
func (t *txn) scanCodes(q vector, limit int, handicap [Kinds]float64, hidden map[int64]bool) (map[int64]Kind, error) {
	words := t.state.words()
	target, size := q.code(words), codeLead+8*words
	var extra [Kinds]int
	for kind, by := range handicap {
		extra[kind] = int(by / math.Pi * 64 * float64(words)) // a bit differs with the chance angle/π
	}
	best := podium{limit: limit}
	var block int64
	var data sql.RawBytes
	err := t.each(func(rows *sql.Rows) error {
		if err := rows.Scan(&block, &data); err != nil || len(data)%size != 0 {
			return cmp.Or(err, errDamaged)
		}
		for rest := data; len(rest) >= size; rest = rest[size:] {
			lead := binary.LittleEndian.Uint16(rest)
			distance := extra[lead%Kinds]
			for i, word := range target[:words] {
				distance += bits.OnesCount64(word ^ binary.LittleEndian.Uint64(rest[codeLead+8*i:]))
			}
			if score := float32(math.MaxInt16 - distance); score >= best.floor && !hidden[block*codeBlock+int64(lead/Kinds)] {
				best.add(scored{block*codeBlock*Kinds + int64(lead), score})
			}
		}
		return nil
	}, "SELECT block, data FROM codes")
	near := make(map[int64]Kind, limit)
	for _, s := range best.winners() {
		near[s.id/Kinds] = Kind(s.id % Kinds)
	}
	return near, err
}

// SampleCosines returns the cosines of target with at most n vectors from all over the index.
func (v *View) SampleCosines(target []float32, n int64) (cosines []float64, err error) {
	var spots, ids []int64
	for i := range n {
		spots = append(spots, 1+i*v.t.state.Embedded/n)
	}
	err = v.t.each(func(rows *sql.Rows) error {
		ids = append(ids, 0)
		return rows.Scan(&ids[len(ids)-1])
	}, "SELECT DISTINCT coalesce((SELECT min(v.id) FROM vectors v WHERE v.id >= value), 0) FROM json_each(?)", list(spots))
	if err != nil {
		return nil, err
	}
	q := quantize(target)
	err = v.t.vectors(ids, func(_ int64, v vector) { cosines = append(cosines, float64(q.cosine(v))) })
	return cosines, err
}
