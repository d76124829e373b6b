// Package rank finds the entries that answer a question and packs them into a budget.
//
// The index supplies candidates by BM25 and by their vectors. They and the
// turns around them are then scored with all that is known of them: their
// neighbours' words, who spoke and when. Age only breaks near-ties.
package rank

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/terms"
)

// A Request is one search.
type Request struct {
	Text string
	// Budget is the most that the passages may cost together: see Cost.
	Budget int
	// Now, in the user's time zone, gives "yesterday" its meaning.
	Now time.Time
	// Unasked leaves out whatever is not clearly relevant.
	Unasked bool
	// NotesOnly leaves out messages and documents.
	NotesOnly bool
	// Except and Skip name entries that must not be returned.
	Except index.Turns
	Skip   func(*index.Entry) bool

	// Vector is what Model makes of the Subject of Text, or nil, and Trust its weight, up to 1.
	// Calibrated says that the model gives unrelated texts a cosine near zero.
	Vector     []float32
	Model      string
	Trust      float64
	Calibrated bool
	// Rerank, if set, scores passages as answers to Text, or returns nil.
	Rerank func(passages []string) []float32
}

// A candidate is an entry being scored.
type candidate struct {
	*index.Entry
	// counts has the entry's own frequency of each clue; nil if all are zero.
	counts []float64
	// asks says that it holds a question, and timed that it is a message that speaks of a time.
	asks, timed bool
	// near is 0 for an unrelated vector and 1 for the question's own.
	near     float64
	embedded bool
	// linked is the score, as a share of the best, of the entries that link here,
	// and verdict the reranker's.
	linked, verdict float64
	score           float64
}

type ranking struct {
	*question
	Request
	view   *index.View
	length [index.Kinds]float64
	prior  [index.Kinds]float64
	pool   map[index.Place]*candidate
	all    []*candidate
	// unrelated is the cosine of the question with a text on another subject.
	unrelated float64
}

// Search returns passages, best first.
func Search(v *index.View, req Request) ([]event.Passage, error) {
	q, err := parse(v, req.Text, req.Now)
	if err != nil || req.Unasked && q.total == 0 {
		return nil, err
	}
	r := &ranking{question: q, Request: req, view: v, prior: [index.Kinds]float64{1, assistantPrior, 1, 1}, pool: map[index.Place]*candidate{}}
	if q.toAssistant {
		r.prior[index.Assistant] = 1
	}
	if req.NotesOnly {
		const negligible = 1e-9 // the index wants positive factors
		r.prior = [index.Kinds]float64{negligible, negligible, 1, negligible}
	}
	entries, words := v.Totals()
	for kind := range r.length {
		r.length[kind] = float64(words[kind]+1) / float64(entries[kind]+1)
	}
	if model, width := v.Model(); model != req.Model || width != len(req.Vector) {
		r.Vector = nil
	}
	ranked, err := r.search()
	if err != nil {
		return nil, err
	}
	diversify(ranked)
	return r.pack(ranked), nil
}

func (r *ranking) search() ([]*candidate, error) {
	if r.Vector != nil {
		if err := r.gatherNear(); err != nil {
			return nil, err
		}
	}
	if err := r.gather(); err != nil {
		return nil, err
	}
	ranked := r.rank()
	if r.Unasked {
		return r.relevant(ranked), nil
	}
	for _, widen := range []func([]*candidate) (bool, error){r.guess, r.follow} {
		if wider, err := widen(ranked); err != nil {
			return nil, err
		} else if wider {
			ranked = r.rank()
		}
	}
	if r.Rerank != nil && len(ranked) > 1 {
		r.rerank(ranked)
		ranked = r.rank()
	}
	return ranked, nil
}

// seeds is how many candidates each way of searching supplies.
func (r *ranking) seeds() int { return min(max(r.Budget/int(seedCost), 20), 1000) }

// On each side of a message, reach entries lend it their words, and a search
// considers up to surroundings entries.
const reach, surroundings = 2, 4

// gather adds the index's best entries, and the messages around them, to the pool.
func (r *ranking) gather() error {
	query := index.Query{K1: k1, B: lengthEffect, Length: r.length, Prior: r.prior, Except: r.Except, Limit: r.seeds()}
	for _, c := range r.clues {
		query.Terms, query.Weights = append(query.Terms, c.term), append(query.Weights, c.weight)
	}
	for _, tag := range r.period.tags {
		query.Terms, query.Weights = append(query.Terms, tag), append(query.Weights, dateWeight*r.period.weight)
	}
	for _, tag := range r.speakers {
		query.Terms, query.Weights = append(query.Terms, tag), append(query.Weights, 1)
	}
	hits, err := r.view.Search(query)
	if err != nil {
		return err
	}
	return r.admit(hits)
}

// admit adds hits, and the messages around them, to the pool.
func (r *ranking) admit(hits []index.Hit) error {
	var fresh []*index.Entry
	add := func(e *index.Entry) {
		if r.pool[e.Place] == nil {
			c := &candidate{Entry: e, asks: strings.ContainsAny(e.Text, "?？؟")}
			if e.Kind.IsMessage() {
				_, c.timed = lookBack(e)
			}
			r.pool[e.Place], r.all, fresh = c, append(r.all, c), append(fresh, e)
		}
	}
	for _, hit := range hits {
		add(hit.Entry)
	}
	var around []index.Place
	side := index.Place(surroundings)
	if r.Unasked {
		side = reach
	}
	for _, hit := range hits {
		for at := hit.Place - side; at <= hit.Place+side && hit.Kind.IsMessage(); at++ {
			if r.pool[at] == nil {
				around = append(around, at)
			}
		}
	}
	entries, err := r.view.At(around)
	if err != nil {
		return err
	}
	for _, e := range entries {
		add(e)
	}
	return r.measure(fresh)
}

// rank scores the pool and returns what may be shown of it, best first.
func (r *ranking) rank() []*candidate {
	r.count()
	counts := make([]float64, len(r.clues))
	top := math.SmallestNonzeroFloat64
	for _, c := range r.all {
		c.score = r.match(c, counts)
		top = max(top, c.score*r.prior[c.Kind])
	}
	for _, c := range r.all {
		c.score /= top
	}
	r.fuse()
	for _, c := range r.all {
		c.score += linkWeight*c.linked + rerankWeight*c.verdict
	}
	r.spread()
	r.share()
	for _, c := range r.all {
		c.score *= r.circumstance(c)
	}
	r.age()
	ranked := slices.DeleteFunc(slices.Clone(r.all), func(c *candidate) bool {
		return !(c.score > 0) || r.Except.Has(c.Entry) || r.NotesOnly && c.Kind != index.Note || r.Skip != nil && r.Skip(c.Entry)
	})
	slices.SortFunc(ranked, better)
	return ranked
}

func better(a, b *candidate) int {
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Place, b.Place))
}

// count finds the clues in each candidate.
func (r *ranking) count() {
	var wanted [4]uint64
	for _, c := range r.clues {
		wanted[c.term/64%4] |= 1 << (c.term % 64)
	}
	for _, c := range r.all {
		c.counts = nil
		for _, word := range c.Words {
			if wanted[word/64%4]>>(word%64)&1 == 0 {
				continue
			}
			if i := slices.IndexFunc(r.clues, func(c clue) bool { return c.term == word }); i >= 0 {
				if c.counts == nil {
					c.counts = make([]float64, len(r.clues))
				}
				c.counts[i]++
			}
		}
	}
}

// age takes a little from old candidates. Those that hold the most of the
// question are only as old as they are beside each other, so the newest of them loses nothing.
func (r *ranking) age() {
	var newest, newestExact time.Time
	most := 0.0
	for _, c := range r.all {
		if c.Time.After(newest) {
			newest = c.Time
		}
		if _, rarity := r.holds(c); rarity > most || rarity == most && c.Time.After(newestExact) {
			most, newestExact = rarity, c.Time
		}
	}
	span := day
	for _, c := range r.all {
		if !c.Time.IsZero() {
			span = max(span, newest.Sub(c.Time))
		}
	}
	for _, c := range r.all {
		from := newest
		if _, rarity := r.holds(c); rarity == most {
			from = newestExact
		}
		if !c.Time.IsZero() {
			c.score *= 1 - r.recency*float64(from.Sub(c.Time))/float64(span)
		}
	}
}

// circumstance is the factor for who spoke and when.
func (r *ranking) circumstance(c *candidate) float64 {
	factor := r.prior[c.Kind]
	if slices.ContainsFunc(c.Tags, func(tag terms.Term) bool { return slices.Contains(r.speakers, tag) }) {
		factor = namedBoost
	}
	if c.timed && r.when {
		factor *= whenBoost
	} else if c.timed {
		factor *= timedBoost
	}
	if c.Kind != index.Assistant || !r.toAssistant {
		factor /= 1 + bulk*min(maxBulk, float64(max(c.Whole, len(c.Text))))
	}
	return factor * (1 + dateBoost*r.period.fit(c.Entry))
}
