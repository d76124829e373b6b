// Package rank finds the entries that answer a question and packs them into a budget.
//
// The index supplies candidates by BM25. They and the turns around them are
// then scored with all that is known of them: their neighbours' words, who
// spoke and when. Age only breaks ties.
package rank

import (
	"cmp"
	"maps"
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
}

// A candidate is an entry being scored.
type candidate struct {
	*index.Entry
	// counts has the entry's own frequency of each clue; nil if all are zero.
	counts []float64
	asks   bool
	score  float64
}

type ranking struct {
	*question
	Request
	view   *index.View
	length [index.Kinds]float64
	prior  [index.Kinds]float64
	pool   map[index.Place]*candidate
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
	if err := r.gather(); err != nil {
		return nil, err
	}
	ranked := r.rank()
	if req.Unasked {
		ranked = r.relevant(ranked)
	} else if guessed, err := r.guess(ranked); err != nil {
		return nil, err
	} else if guessed {
		if err := r.gather(); err != nil {
			return nil, err
		}
		ranked = r.rank()
	}
	return r.pack(ranked), nil
}

// reach is how many entries on each side lend an entry their words.
const reach = 2

// gather adds the index's best entries, and the messages around them, to the pool.
func (r *ranking) gather() error {
	query := index.Query{K1: k1, B: lengthEffect, Length: r.length, Prior: r.prior, Except: r.Except, Limit: min(max(r.Budget/seedCost, 20), 1000)}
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
	for _, hit := range hits {
		r.admit(hit.Entry)
	}
	var around []index.Place
	for _, hit := range hits {
		for at := hit.Place - reach; at <= hit.Place+reach && hit.Kind.IsMessage(); at++ {
			if r.pool[at] == nil {
				around = append(around, at)
			}
		}
	}
	entries, err := r.view.At(around)
	for _, e := range entries {
		r.admit(e)
	}
	return err
}

func (r *ranking) admit(e *index.Entry) {
	if r.pool[e.Place] == nil {
		r.pool[e.Place] = &candidate{Entry: e, asks: strings.ContainsAny(e.Text, "?？؟")}
	}
}

// rank scores the pool and returns what may be shown of it, best first.
func (r *ranking) rank() []*candidate {
	for _, c := range r.pool {
		c.counts = nil
		for _, word := range c.Words {
			for i := range r.clues {
				if r.clues[i].term == word {
					if c.counts == nil {
						c.counts = make([]float64, len(r.clues))
					}
					c.counts[i]++
				}
			}
		}
	}
	counts := make([]float64, len(r.clues))
	best := map[string]float64{}
	top := 0.0
	for _, c := range r.pool {
		c.score = r.match(c, counts)
		best[c.Source], top = max(best[c.Source], c.score), max(top, c.score)
	}
	for _, c := range r.pool {
		c.score *= r.circumstance(c) * (1 - topicShare + topicShare*best[c.Source]/top)
	}
	ranked := slices.DeleteFunc(slices.Collect(maps.Values(r.pool)), func(c *candidate) bool {
		return !(c.score > 0) || r.Except.Has(c.Entry) || r.NotesOnly && c.Kind != index.Note || r.Skip != nil && r.Skip(c.Entry)
	})
	slices.SortFunc(ranked, func(a, b *candidate) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Place, b.Place))
	})
	return ranked
}

// match is BM25F over the entry and its neighbours. It overwrites counts.
func (r *ranking) match(c *candidate, counts []float64) float64 {
	clear(counts)
	for distance := -reach; distance <= reach; distance++ {
		other := r.pool[c.Place+index.Place(distance)]
		if other == nil || other.counts == nil || other != c && (!c.Kind.IsMessage() || r.Except.Has(other.Entry)) {
			continue
		}
		share := loan(c, other, distance) / (1 - lengthEffect + lengthEffect*float64(len(other.Words))/r.length[other.Kind])
		for i, n := range other.counts {
			counts[i] += share * n
		}
	}
	score := dateWeight * r.period.weight * r.period.fit(c.Entry)
	for i, n := range counts {
		score += r.clues[i].weight * n * (k1 + 1) / (n + k1)
	}
	return score
}

// loan is how much a word of other, at that distance, counts as a word of c.
// Short turns lean on those around them; long ones stand alone.
func loan(c, other *candidate, distance int) float64 {
	switch {
	case distance == 0 && c.asks && c.Speaker != "":
		return askShare
	case distance == 0:
		return 1
	case c.Message == other.Message:
		return sameMessage
	}
	share := [...]float64{before2, before1, 0, after1, after2}[distance+reach]
	if distance == -1 && other.asks {
		share = answerShare
	}
	if c.Kind != other.Kind {
		share *= crossRole
	}
	return share * min(1, shortTurn/float64(max(len(c.Words), len(other.Words), 1)))
}

// circumstance is the factor for who spoke and when.
func (r *ranking) circumstance(c *candidate) float64 {
	factor := r.prior[c.Kind]
	if slices.ContainsFunc(c.Tags, func(tag terms.Term) bool { return slices.Contains(r.speakers, tag) }) {
		factor = namedBoost
	}
	if r.when {
		if _, timed := lookBack(c.Entry); timed {
			factor *= whenBoost
		}
	}
	n := float64(len(c.Words))
	factor *= n / (n + substance + 1e-9)
	return factor * (1 + dateBoost*r.period.fit(c.Entry))
}
