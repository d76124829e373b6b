package memory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/weft/internal/event"
	"example.com/weft/internal/memory/terms"
)

// supersededFile holds the facts that were true once. Each fact stands in one
// file only, so one that is superseded moves here:
//
//   - Works at [[Beta]] (2027-01-02) <!-- chat:lunch#k3vx7q2a -->
//   - ~~Works at Acme~~ (2025-03-01 to 2027-01-02) superseded by: Works at [[Beta]] <!-- chat:intro#9fj2m4xd -->
const supersededFile = "notes/Superseded.md"

const supersededBy = " superseded by: "

// A fact is one line of a note. One written by hand has no date or source.
type fact struct {
	text, date string
	// source is the path of the message that the fact comes from.
	source string
	// file and line say where it stands, once it does.
	file, line string
}

var (
	citation = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` ?<!-- (chat:.*?) -->`) })
	dated    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` \((\d{4}-\d\d-\d\d)\)$`) })
)

func parseFact(file, line string) fact {
	f := fact{file: file, line: strings.TrimRight(line, "\r\n")}
	if cited := citation().FindStringSubmatch(line); cited != nil {
		f.source = cited[1]
	}
	f.text = strings.TrimLeft(strings.TrimSpace(uncited(line)), "-*+ ")
	if date := dated().FindStringSubmatch(f.text); date != nil {
		f.text, f.date = strings.TrimSuffix(f.text, date[0]), date[1]
	}
	return f
}

// uncited takes the citations out of a note's text.
func uncited(s string) string {
	if !strings.Contains(s, "<!-- chat:") {
		return s
	}
	return citation().ReplaceAllString(s, "")
}

func (f fact) String() string { return "- " + f.text + " (" + f.date + ")" + cite(f.source) }

// supersede returns the line that keeps f once newer holds instead.
func (f fact) supersede(newer fact) string {
	span := "until " + newer.date
	if f.date != "" {
		span = f.date + " to " + newer.date
	}
	return fmt.Sprintf("- ~~%s~~ (%s)%s%s%s", f.text, span, supersededBy, newer.text, cite(f.source))
}

func cite(source string) string {
	if source == "" {
		return ""
	}
	return " <!-- " + source + " -->"
}

// sourceOf is the path by which a fact cites a message.
func sourceOf(conversation, id string) string {
	return strings.ReplaceAll(chatPrefix+conversation+"#"+shortID(id), "-->", "--")
}

// wordsOf gives the distinct terms of s, in order.
func wordsOf(s string) []terms.Term { return slices.Compact(slices.Sorted(slices.Values(terms.Of(s)))) }

// shared is the share of words that are among those of a text, from 0 to 1.
func shared(words, among []terms.Term) float64 {
	n := 0
	for _, word := range words {
		if _, found := slices.BinarySearch(among, word); found {
			n++
		}
	}
	return float64(n) / float64(max(len(words), 1))
}

// factsIn returns the lines of a note that state something, but no outside text.
func (m *Memory) factsIn(space, name string) ([]fact, error) {
	content, err := m.readFile(space, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var facts []fact
	for _, l := range noteLines(content) {
		if f := parseFact(name, l.text); !l.outside && f.text != "" && !strings.HasPrefix(f.text, "#") {
			facts = append(facts, f)
		}
	}
	return facts, err
}

// markSuperseded flags the messages that a superseded fact came from, and the
// lines that keep such facts, and moves them behind the passages that still hold.
// Every search ends with it, so it also gives documents their citations.
func (m *Memory) markSuperseded(space string, passages []event.Passage) []event.Passage {
	if len(passages) == 0 {
		return passages
	}
	for i := range passages {
		citeUnit(&passages[i])
	}
	content, _ := m.readFile(space, supersededFile) // usually there is none
	if content == "" {
		return passages
	}
	var current, past []event.Passage
	for _, p := range passages {
		p.Superseded = strings.HasPrefix(p.Source, supersededFile+":") || p.ID != "" && strings.Contains(content, cite(sourceOf(p.Source, p.ID)))
		if p.Superseded {
			past = append(past, p)
		} else {
			current = append(current, p)
		}
	}
	// They go no further back than just behind the best passage that holds.
	for i, p := range past {
		if len(current) > 0 && p.Score >= current[0].Score {
			past[i].Score = current[0].Score * 0.99
		}
	}
	passages = append(current, past...)
	slices.SortStableFunc(passages, func(a, b event.Passage) int { return cmp.Compare(b.Score, a.Score) })
	return passages
}
