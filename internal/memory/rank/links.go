package rank

import (
	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/terms"
)

// TargetTag is held by the opening entries of the note that link, the tag of a wikilink, points to.
func TargetTag(link terms.Term) terms.Term { return link ^ 0x27d4eb2f16 }

// follow adds the openings of the notes that the best candidates link to, and
// reports whether there are any.
func (r *ranking) follow(ranked []*candidate) (bool, error) {
	const linking, opened = 5, 12
	ones := [index.Kinds]float64{1, 1, 1, 1}
	query := index.Query{Length: ones, Prior: ones, Limit: opened}
	for _, c := range ranked[:min(len(ranked), linking)] {
		for _, tag := range c.Tags {
			if !c.Kind.IsMessage() {
				query.Terms, query.Weights = append(query.Terms, TargetTag(tag)), append(query.Weights, c.score/ranked[0].score)
			}
		}
	}
	hits, err := r.view.Search(query)
	if err == nil {
		err = r.admit(hits)
	}
	if err != nil {
		return false, err
	}
	for _, hit := range hits {
		r.pool[hit.Place].linked = min(hit.Score, 1)
	}
	return len(hits) > 0, nil
}
