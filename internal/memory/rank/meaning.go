package rank

import (
	"math"
	"slices"
	"strings"

	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/terms"
	"example.com/weft/internal/text"
)

// Gist returns the text by which a model knows an entry.
func Gist(e *index.Entry) string {
	switch {
	case !e.Kind.IsMessage():
		name := e.Source[strings.LastIndexAny(e.Source, `/\`)+1:]
		return strings.TrimSuffix(name, ".md") + ": " + e.Text
	case e.Speaker != "":
		return e.Speaker + ": " + e.Text
	}
	return e.Text
}

// Subject returns the text to embed for a question. It leaves out the names of
// speakers, which would bring every greeting to them nearer than the answer.
func Subject(v *index.View, asked string) (string, error) {
	words := strings.Fields(text.Head(asked, maxQuestion))
	tags := make([]terms.Term, len(words))
	for i, word := range words {
		if own := terms.Of(word); len(own) == 1 {
			tags[i] = speakerTag(own[0])
		}
	}
	spoke, err := v.Frequencies(tags)
	if err != nil {
		return "", err
	}
	var kept []string
	for i, word := range words {
		if spoke[i] == 0 {
			kept = append(kept, word)
		}
	}
	if subject := strings.Join(kept, " "); len(terms.Of(subject)) > 0 {
		return subject, nil
	}
	return asked, nil
}

// gatherNear adds the entries whose vectors are nearest to the question's.
func (r *ranking) gatherNear() error {
	// Models differ in the cosine that they give to unrelated texts, so it is measured.
	const enough, usual = 8, 0.1
	sample, err := r.view.SampleCosines(r.Vector, 2*enough)
	if err != nil {
		return err
	}
	if r.unrelated = usual; len(sample) >= enough {
		slices.Sort(sample)
		r.unrelated, r.Calibrated = min(sample[len(sample)/4], 0.95), true
	}
	var handicap [index.Kinds]float64
	for kind, prior := range r.prior {
		handicap[kind] = (1 - prior) * (1 - r.unrelated) * nearHandicap
	}
	limit := r.seeds()
	if r.Unasked {
		limit = 8
	}
	hits, err := r.view.Nearest(r.Vector, limit, handicap, r.Except)
	if err != nil {
		return err
	}
	return r.admit(hits)
}

// measure gives the new candidates their nearness to the question.
func (r *ranking) measure(fresh []*index.Entry) error {
	if r.Vector == nil {
		return nil
	}
	cosines, err := r.view.Cosines(r.Vector, fresh)
	for place, cosine := range cosines {
		c := r.pool[place]
		c.near, c.embedded = max(0, cosine-r.unrelated)/(1-r.unrelated), true
	}
	return err
}

// fuse adds nearness to the scores, which are at most 1. An entry that has no
// vector yet is taken to be as near as its words say.
func (r *ranking) fuse() {
	const faint = 0.1
	if r.Vector == nil {
		return
	}
	top := 2 * faint
	for _, c := range r.all {
		top = max(top, c.near*math.Sqrt(r.prior[c.Kind]))
	}
	for _, c := range r.all {
		switch {
		case !c.embedded:
			c.score += r.Trust * meaningWeight * c.score
		case c.score > 0 || c.near >= faint:
			c.score += r.Trust * meaningWeight * (c.near / top) * (c.near / top)
		}
	}
}

// rerank has the reranker read the best candidates, and adds its opinion to their scores.
func (r *ranking) rerank(ranked []*candidate) {
	var read []*candidate
	var passages []string
	for room := int(rerankBytes); len(read) < len(ranked) && room > 0; {
		c := ranked[len(read)]
		passage := Gist(c.Entry)
		if before := r.neighbour(c, -1); before != nil && before.asks && !c.Continues && brevity(c, before) > 0.5 {
			passage = Gist(&index.Entry{Speaker: before.Speaker, Text: lastQuestion(before.Text)}) + " " + passage
		}
		read, passages, room = append(read, c), append(passages, passage), room-len(passage)
	}
	verdicts := r.Rerank(passages)
	if len(verdicts) == 0 {
		return
	}
	best := float64(slices.Max(verdicts))
	for i, c := range read {
		c.verdict = math.Exp((float64(verdicts[i]) - best) / rerankSpread)
	}
}

// lastQuestion returns the last sentence of s that asks something.
func lastQuestion(s string) string {
	s = s[:strings.LastIndex(s, "?")+1]
	return strings.TrimSpace(s[strings.LastIndexAny(s, ".!\n")+1:])
}
