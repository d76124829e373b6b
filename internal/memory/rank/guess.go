package rank

import (
	"cmp"
	"maps"
	"slices"

	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/terms"
)

// guess adds the telling words of the best messages as weak clues, which finds
// a topic where it is spoken of in other words. It reports whether there are any.
func (r *ranking) guess(ranked []*candidate) (bool, error) {
	support := map[terms.Term]float64{}
	for _, c := range ranked[:min(len(ranked), int(feedbackHits))] {
		if c.Kind != index.User || c.counts == nil {
			continue
		}
		for _, word := range slices.Compact(slices.Sorted(slices.Values(c.Words))) {
			support[word] += c.score / ranked[0].score
		}
	}
	for _, c := range r.clues {
		delete(support, c.term)
	}
	words := slices.Sorted(maps.Keys(support))
	having, err := r.view.Frequencies(words)
	if err != nil {
		return false, err
	}
	var guesses []clue
	for i, word := range words {
		if having[i] > 1 {
			guesses = append(guesses, clue{term: word, weight: support[word] * idf(r.entries, having[i]), entries: having[i]})
		}
	}
	slices.SortStableFunc(guesses, func(a, b clue) int { return cmp.Compare(b.weight, a.weight) })
	guesses = guesses[:min(len(guesses), int(feedbackTerms))]
	for _, g := range guesses {
		g.weight = feedbackWeight * idf(r.entries, g.entries) * g.weight / guesses[0].weight
		r.clues = append(r.clues, g)
	}
	if len(guesses) == 0 {
		return false, nil
	}
	return true, r.gather()
}
