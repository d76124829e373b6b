package rank

import (
	"math/bits"
	"slices"
)

// A sketch has a bit for each word of an entry.
type sketch [16]uint64

func sketchOf(c *candidate) (s sketch) {
	for _, word := range c.Words {
		s[word/64%16] |= 1 << (word % 64)
	}
	return s
}

// likeness is about the share of their words that both have.
func (s *sketch) likeness(t *sketch) float64 {
	both, either := 0, 1
	for i := range s {
		both, either = both+bits.OnesCount64(s[i]&t[i]), either+bits.OnesCount64(s[i]|t[i])
	}
	return float64(both) / float64(either)
}

// diversify is maximal marginal relevance in one pass: an entry loses by how
// much it repeats a better one. Sharing a topic's words is not yet repeating.
func diversify(ranked []*candidate) {
	const compared, alike = 64, 0.5
	sketches := make([]sketch, min(len(ranked), compared))
	for i := range sketches {
		sketches[i] = sketchOf(ranked[i])
		most := alike
		for j := range i {
			most = max(most, sketches[i].likeness(&sketches[j]))
		}
		ranked[i].score *= 1 - repeatCost*(most-alike)/(1-alike)
	}
	slices.SortFunc(ranked, better)
}
