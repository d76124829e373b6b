package rank

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/weft/internal/event"
	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/terms"
)

// frame is what a passage's date and punctuation cost.
const frame = 14

// Cost is the characters that a passage takes of a budget.
func Cost(p event.Passage) int {
	return utf8.RuneCountInString(p.Text) + utf8.RuneCountInString(p.Speaker) + frame
}

// Passage returns an entry as it is shown.
func Passage(e *index.Entry) event.Passage {
	p := event.Passage{Text: e.Text, Source: e.Source, ID: e.Message, Time: e.Time, Speaker: e.Speaker, Outside: e.Outside}
	if !e.Kind.IsMessage() {
		p.Source = fmt.Sprintf("%s:%d", e.Source, e.Line)
		if more := strings.Count(e.Text, "\n"); more > 0 {
			p.Source += fmt.Sprintf("-%d", e.Line+more)
		}
	}
	p.Speaker = speaker(e)
	return p
}

func speaker(e *index.Entry) string {
	if e.Speaker != "" {
		return e.Speaker
	}
	return [index.Kinds]string{index.User: "user", index.Assistant: "assistant"}[e.Kind]
}

// pack takes the best entries that fit. Pieces that follow each other in a
// message become one passage, and a text that was said twice appears once.
func (r *ranking) pack(ranked []*candidate) []event.Passage {
	room := r.Budget
	var chosen []*candidate
	taken := map[index.Place]*candidate{}
	shown := map[[2]string]bool{}
	for _, c := range ranked {
		overhead := Cost(event.Passage{Speaker: speaker(c.Entry)})
		cost := overhead + utf8.RuneCountInString(c.Text)
		if c.Continues && taken[c.Place-1] != nil {
			cost -= overhead
		}
		if next := taken[c.Place+1]; next != nil && next.Continues {
			cost -= overhead
		}
		if cost > room && len(chosen) == 0 && room > overhead {
			part := *c.Entry
			start, end := r.excerpt(c.Text, room-overhead)
			part.Text, part.Line = c.Text[start:end], c.Line+strings.Count(c.Text[:start], "\n")
			p := Passage(&part)
			p.Score = c.score
			return []event.Passage{p}
		}
		if key := [2]string{c.Speaker, c.Text}; cost <= room && !shown[key] {
			room -= cost
			chosen, taken[c.Place], shown[key] = append(chosen, c), c, true
		}
	}
	var passages []event.Passage
	for _, c := range chosen {
		if taken[c.Place] == nil {
			continue
		}
		at := c.Place
		for taken[at].Continues && taken[at-1] != nil {
			at--
		}
		p := Passage(taken[at].Entry)
		p.Score = math.Round(c.score*1e4) / 1e4
		for delete(taken, at); taken[at+1] != nil && taken[at+1].Continues; delete(taken, at) {
			at++
			p.Text += taken[at].Text
		}
		passages = append(passages, p)
	}
	return passages
}

// excerpt returns the bounds of the stretch of s, of at most size characters,
// that starts at a word and matches best.
func (r *ranking) excerpt(s string, size int) (start, end int) {
	var offsets []int
	for i := range s {
		offsets = append(offsets, i)
	}
	offsets = append(offsets, len(s))
	best, previous := -1.0, ' '
	for i, from := range offsets[:len(offsets)-1] {
		if !unicode.IsLetter(previous) && !unicode.IsDigit(previous) || unicode.Is(unicode.Han, previous) {
			to := offsets[min(i+size, len(offsets)-1)]
			words, score := terms.Of(s[from:to]), 0.0
			for _, c := range r.clues {
				// A clue near the middle has its context on both sides.
				if at := slices.Index(words, c.term); at >= 0 {
					score += c.weight * (1 - 0.1*math.Abs(float64(at)/float64(len(words))-0.5))
				}
			}
			if score > best {
				best, start, end = score, from, to
			}
		}
		previous, _ = utf8.DecodeRuneInString(s[from:])
	}
	return start, end
}
