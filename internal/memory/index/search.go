package index

import (
	"cmp"
	"database/sql"
	"math"
	"slices"

	"example.com/weft/internal/memory/terms"
)

// A Query asks for the entries with the highest BM25 scores.
type Query struct {
	Terms []terms.Term
	// Weights has one positive factor for each term, usually its IDF.
	Weights []float64
	K1, B   float64
	// Length is the usual number of words, and Prior a positive factor on the
	// score, for each kind of entry.
	Length, Prior [Kinds]float64
	Limit         int
	Except        Turns
}

// A Hit is an entry with its score.
type Hit struct {
	*Entry
	Score float64
}

// maxPostings bounds the work of a search, however large the index. Terms are
// taken rarest first, and those that would pass the bound are left out. If
// that is all of them, the rarest is matched against the newest entries.
const maxPostings = 200_000

// Search returns the best entries, best first; among equals, the newest.
func (v *View) Search(q Query) ([]Hit, error) {
	lists, err := v.lists(q)
	if err != nil || len(lists) == 0 || q.Limit <= 0 {
		return nil, err
	}
	hidden, err := v.hidden(q.Except)
	if err != nil {
		return nil, err
	}
	best, err := top(q, lists, hidden)
	if err != nil || len(best) == 0 {
		return nil, err
	}
	ids := make([]int64, len(best))
	for i, s := range best {
		ids[i] = s.id
	}
	entries, err := v.entries(ids)
	hits := make([]Hit, len(entries))
	for i, e := range entries {
		hits[i] = Hit{e, float64(best[i].score)}
	}
	return hits, err
}

// Having returns the newest entries that hold term, at most limit of them.
func (v *View) Having(term terms.Term, limit int) ([]Hit, error) {
	ones := [Kinds]float64{1, 1, 1, 1}
	return v.Search(Query{Terms: []terms.Term{term}, Weights: []float64{1}, Length: ones, Prior: ones, Limit: limit})
}

type weighted struct {
	*cursor
	weight float32
}

// lists returns a cursor on the first posting of each term that is searched.
func (v *View) lists(q Query) ([]weighted, error) {
	counts, err := v.Frequencies(q.Terms)
	if err != nil {
		return nil, err
	}
	order := make([]int, len(q.Terms))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return counts[a] - counts[b] })
	var lists []weighted
	room := maxPostings
	for _, i := range order {
		if room -= counts[i]; room < 0 && len(lists) > 0 {
			break
		}
		blocks, err := v.blocks(q.Terms[i])
		if err != nil {
			return nil, err
		}
		if c := newCursor(blocks...); c.next() {
			lists = append(lists, weighted{c, float32(q.Weights[i] * (q.K1 + 1))})
		} else if c.err != nil {
			return nil, c.err
		}
	}
	return lists, nil
}

func (v *View) blocks(term terms.Term) ([][]byte, error) {
	const smallestPosting = 3
	var blocks [][]byte
	h := v.heads[term]
	inOpen := 0
	for c := newCursor(h.open); c.next(); {
		inOpen++
	}
	if h.entries > inOpen {
		limit := math.MaxInt32
		if h.entries > maxPostings {
			limit = maxPostings * smallestPosting / blockSize
		}
		err := v.t.each(func(rows *sql.Rows) error {
			blocks = append(blocks, nil)
			return rows.Scan(&blocks[len(blocks)-1])
		}, "SELECT data FROM blocks WHERE term = ? ORDER BY last DESC LIMIT ? + 0", int64(term), limit)
		if err != nil {
			return nil, err
		}
		slices.Reverse(blocks)
	}
	return append(blocks, h.open, v.tail.run(term).data), nil
}

type scored struct {
	id    int64
	score float32
}

// A podium keeps the best of what it is given; among equals, the newest.
type podium struct {
	limit int
	// floor is the score below which nothing can win.
	floor float32
	best  []scored
}

func (p *podium) add(s scored) {
	if p.best = append(p.best, s); len(p.best) >= 3*p.limit {
		p.winners()
	}
}

func (p *podium) winners() []scored {
	slices.SortFunc(p.best, func(a, b scored) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return cmp.Compare(b.id, a.id)
	})
	if len(p.best) >= p.limit {
		p.best, p.floor = p.best[:p.limit], p.best[p.limit-1].score
	}
	return p.best
}

// top sums the lists one window of ids at a time, so that its memory does not
// depend on the size of the index.
func top(q Query, lists []weighted, hidden *cursor) ([]scored, error) {
	const window = 4096
	var sums [window]float32
	var slope, prior [Kinds]float32
	for k := range slope {
		slope[k], prior[k] = float32(q.K1*q.B/q.Length[k]), float32(q.Prior[k])
	}
	base := float32(q.K1 * (1 - q.B))
	best := podium{limit: q.Limit}
	touched := make([]uint16, 0, window)
	for len(lists) > 0 {
		start := slices.MinFunc(lists, func(a, b weighted) int { return cmp.Compare(a.id, b.id) }).id
		live := lists[:0]
		for _, l := range lists {
			more := true
			for ; more && uint64(l.id-start) < window; more = l.next() {
				at, count, kind := uint16(l.id-start), float32(l.count), l.kind%Kinds
				if sums[at] == 0 {
					touched = append(touched, at)
				}
				sums[at] += prior[kind] * l.weight * count / (count + base + slope[kind]*float32(l.length))
			}
			if l.err != nil {
				return nil, l.err
			}
			if more {
				live = append(live, l)
			}
		}
		for hidden != nil && hidden.id < start+window {
			if at := hidden.id - start; at >= 0 && sums[at] > 0 {
				sums[at] = -1
			}
			if !hidden.next() {
				hidden = nil
			}
		}
		for _, at := range touched {
			if sums[at] >= best.floor {
				best.add(scored{start + int64(at), sums[at]})
			}
			sums[at] = 0
		}
		lists, touched = live, touched[:0]
	}
	return best.winners(), nil
}
