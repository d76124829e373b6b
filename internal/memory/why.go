package memory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/store"
)

// A Reason says where one thing that Weft knows came from.
type Reason struct {
	// Fact is a line of a note, or a message that stands for itself.
	Fact event.Passage `json:"fact"`
	// Change wrote the line, if its note has a history.
	Change *store.Change `json:"change,omitempty"`
	// Said is the message that the line came from, if it is still there.
	Said *event.Passage `json:"said,omitempty"`
	// Superseded lists the facts that it replaced.
	Superseded []string `json:"superseded,omitempty"`
}

// Why gives the sources of the facts that best match the query. Where no note
// matches, it gives the messages that do.
func (m *Memory) Why(ctx context.Context, space, query string) ([]Reason, error) {
	const most = 3
	if err := m.atDesk(ctx, space, store.Origin{}, (*desk).noticeAll); err != nil {
		return nil, err
	}
	q := Query{Space: space, Text: query}
	passages, err := m.searchNotes(ctx, q)
	if err == nil && len(passages) == 0 {
		passages, err = m.Search(ctx, q)
	}
	past, pastErr := m.factsIn(space, supersededFile)
	if err := errors.Join(err, pastErr); err != nil {
		return nil, err
	}
	reasons := []Reason{}
	for _, p := range passages[:min(len(passages), most)] {
		reason := Reason{Fact: p}
		if p.ID == "" && !isDocument(p.Source) {
			if err := m.trace(space, &reason, past); err != nil {
				return nil, err
			}
		}
		reasons = append(reasons, reason)
	}
	return reasons, nil
}

// fileOfPassage is the path in the source of a note's passage.
func fileOfPassage(p event.Passage) string { return lineSuffix().ReplaceAllString(p.Source, "") }

func (m *Memory) trace(space string, r *Reason, past []fact) error {
	f := parseFact(fileOfPassage(r.Fact), r.Fact.Text[strings.LastIndexByte(r.Fact.Text, '\n')+1:])
	for _, old := range past {
		if was, ok := strings.CutSuffix(old.text, supersededBy+f.text); ok {
			r.Superseded = append(r.Superseded, strings.ReplaceAll(was, "~~", ""))
		}
	}
	changes, err := m.opts.Log.Changes(store.ChangeFilter{Space: space, Path: f.file, Adding: f.line, Limit: 1})
	if err != nil {
		return err
	}
	if len(changes) > 0 {
		r.Change = &changes[0]
	}
	var messages []store.Message
	at := 0
	if f.source != "" {
		messages, at, err = m.messageAt(space, f.source)
	} else if r.Change != nil && r.Change.Turn != 0 {
		messages, err = m.opts.Log.Messages(r.Change.Conversation, r.Change.Turn-1, 1)
	}
	if len(messages) > 0 {
		r.Said = new(passageOf(messages[at]))
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// Describe writes the reason for people.
func (r Reason) Describe(zone *time.Location) string {
	lines := []string{Render([]event.Passage{r.Fact}, zone)}
	if r.Change != nil {
		lines = append(lines, fmt.Sprintf("  written %s by %s (change %d)", r.Change.Time.In(zone).Format("2006-01-02 15:04"), r.Change.Cause, r.Change.ID))
	} else if r.Fact.ID == "" && isDocument(r.Fact.Source) {
		lines = append(lines, "  from a document that you ingested")
	} else if r.Fact.ID == "" {
		lines = append(lines, "  written by hand")
	}
	if r.Said != nil {
		lines = append(lines, "  from "+Render([]event.Passage{*r.Said}, zone))
	}
	for _, old := range r.Superseded {
		lines = append(lines, "  replaced: "+old)
	}
	return strings.Join(lines, "\n")
}
