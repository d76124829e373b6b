package rank

import "slices"

// What it takes to be recalled unasked.
const (
	// Matched words as rare together as this, where 1 is a word said once...
	enoughRarity = 0.5
	// ...or this share of the question. Outside text needs both, and two words.
	enoughCover = 0.6
	// Or, unless it is outside text, a vector this near.
	enoughNear = 0.35
	// And this share of the best score.
	enoughScore = 0.35
)

// relevant keeps the entries that match well by their own words, and the
// answers to those that are questions.
func (r *ranking) relevant(ranked []*candidate) []*candidate {
	ranked = slices.DeleteFunc(ranked, func(c *candidate) bool {
		before := r.neighbour(c, -1)
		answers := !c.Outside && before != nil && before.asks && r.convinces(before)
		return !answers && !r.convinces(c)
	})
	weak := slices.IndexFunc(ranked, func(c *candidate) bool { return c.score < enoughScore*ranked[0].score })
	if weak >= 0 {
		return ranked[:weak]
	}
	return ranked
}

// holds returns how many of the clues the entry itself has, and how rare they are together.
func (r *ranking) holds(c *candidate) (matched int, rarity float64) {
	for i, n := range c.counts {
		if n > 0 && !r.clues[i].chatty {
			matched++
			rarity += r.clues[i].rarity
		}
	}
	return matched, rarity
}

func (r *ranking) convinces(c *candidate) bool {
	matched, rarity := r.holds(c)
	rare, covers := rarity >= enoughRarity, rarity >= enoughCover*r.total
	if c.Outside {
		return rare && covers && matched >= 2
	}
	return rare || covers || r.Calibrated && r.Trust*c.near >= enoughNear || len(r.period.tags) > 0 && r.period.fit(c.Entry) == 1
}
