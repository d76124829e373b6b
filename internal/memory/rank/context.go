package rank

import "example.com/weft/internal/memory/index"

// match is BM25F over the entry and its neighbours. It overwrites counts.
func (r *ranking) match(c *candidate, counts []float64) float64 {
	clear(counts)
	for distance := -reach; distance <= reach; distance++ {
		other := r.neighbour(c, distance)
		if other == nil || other.counts == nil {
			continue
		}
		share := loan(c, other, distance) / (1 - lengthEffect + lengthEffect*float64(len(other.Words))/r.length[other.Kind])
		for i, n := range other.counts {
			counts[i] += share * n
		}
	}
	score := dateWeight * r.period.weight * r.period.fit(c.Entry)
	for i, n := range counts {
		if n > 0 {
			score += r.clues[i].weight * n * (k1 + 1) / (n + k1)
		}
	}
	return score
}

// neighbour returns the candidate at that distance from c in its conversation, or nil.
func (r *ranking) neighbour(c *candidate, distance int) *candidate {
	if distance == 0 {
		return c
	}
	if !c.Kind.IsMessage() {
		return nil
	}
	if other := r.pool[c.Place+index.Place(distance)]; other != nil && !r.Except.Has(other.Entry) {
		return other
	}
	return nil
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
	case distance == -1 && other.asks:
		return answerShare * brevity(c, other)
	}
	return [...]float64{before2, before1, 0, after1, after2}[distance+reach] * brevity(c, other)
}

// brevity is 1 for two short turns, and less the longer either is.
func brevity(a, b *candidate) float64 {
	return min(1, shortTurn/float64(max(len(a.Words), len(b.Words), 1)))
}

// spread lifts a message toward the best of those around it: in a chat a
// subject outlasts the words that name it.
func (r *ranking) spread() {
	const farthest = 6
	lifts := make([]float64, len(r.all))
	for i, c := range r.all {
		for distance := -farthest; distance <= farthest && c.Kind.IsMessage(); distance++ {
			if other := r.neighbour(c, distance); other != nil && other.score > c.score {
				share := closeShare
				if max(distance, -distance) > reach {
					share = farShare
				}
				lifts[i] = max(lifts[i], share*brevity(c, other)*(other.score-c.score))
			}
		}
	}
	for i, c := range r.all {
		c.score += lifts[i]
	}
}

// share passes on some of the best score of a message to its other pieces, and
// of a conversation or file to its other entries.
func (r *ranking) share() {
	type message struct{ source, id string }
	sources, messages := map[string]float64{}, map[message]float64{}
	for _, c := range r.all {
		sources[c.Source] = max(sources[c.Source], c.score*r.prior[c.Kind])
		if key := (message{c.Source, c.Message}); c.Whole > len(c.Text) {
			messages[key] = max(messages[key], c.score)
		}
	}
	for _, c := range r.all {
		if c.Whole > len(c.Text) {
			c.score += wholeShare * (messages[message{c.Source, c.Message}] - c.score)
		}
		if c.score > 0 {
			c.score += sourceShare * sources[c.Source]
		}
	}
}
