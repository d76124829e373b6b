package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/ingest"
)

// Links are a note's place in the graph. Each list holds paths, but Stubs,
// which holds the names of notes that are linked to and do not exist.
type Links struct {
	Note      string   `json:"note"`
	Exists    bool     `json:"exists"`
	Outgoing  []string `json:"outgoing"`
	Stubs     []string `json:"stubs"`
	Backlinks []string `json:"backlinks"`
	// TwoHop are the neighbours' neighbours, in either direction.
	TwoHop []string `json:"twoHop"`
	// Outside says that some of the links stand in outside text.
	Outside bool `json:"outside"`
}

// maxLinks bounds each list, and the neighbours whose own links are followed.
const maxLinks = 200

// Links returns the links of the note with that name, which may be a stub.
func (m *Memory) Links(ctx context.Context, spaceName, name string) (links Links, err error) {
	notes, err := m.catalog(spaceName)
	if err != nil {
		return links, err
	}
	err = m.use(spaceName, func(s *space) error {
		return s.read(ctx, nil, func(v *index.View) error {
			if err := notes.addDocuments(v); err != nil {
				return err
			}
			if links, err = s.linksOf(v, notes, bareName(name)); err != nil {
				return err
			}
			near := slices.Concat(links.Outgoing, links.Stubs, links.Backlinks)
			for _, neighbour := range near[:min(len(near), maxLinks)] {
				theirs, err := s.linksOf(v, notes, neighbour)
				if err != nil {
					return err
				}
				links.TwoHop = append(links.TwoHop, slices.DeleteFunc(append(theirs.Outgoing, theirs.Backlinks...), func(path string) bool {
					return path == links.Note || slices.Contains(near, path)
				})...)
			}
			links.TwoHop = tidy(links.TwoHop)
			links.Outside = links.Outside || slices.ContainsFunc(slices.Concat(near, links.TwoHop, []string{links.Note}), isDocument)
			return nil
		})
	})
	if err == nil && !links.Exists && len(links.Backlinks) == 0 {
		err = fmt.Errorf("there is no note %s, and no link to it", name)
	}
	return links, err
}

func (s *space) linksOf(v *index.View, notes catalog, name string) (Links, error) {
	links := Links{Note: noteName(name)}
	if file, ok := notes.find(name); ok {
		links.Note, links.Exists = file, true
		content, err := s.linking(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return links, err
		}
		for _, l := range noteLines(content) {
			for _, target := range linksIn(l.text) {
				if linked, ok := notes.find(target); !ok {
					links.Stubs, links.Outside = append(links.Stubs, target), links.Outside || l.outside
				} else if linked != file {
					links.Outgoing = append(links.Outgoing, linked)
				}
			}
		}
	}
	hits, err := v.Having(linkTag(noteName(name)), 10*maxLinks)
	for _, hit := range hits {
		if hit.Source != links.Note {
			links.Backlinks = append(links.Backlinks, hit.Source)
		}
	}
	links.Outgoing, links.Stubs, links.Backlinks, links.TwoHop = tidy(links.Outgoing), tidy(links.Stubs), tidy(links.Backlinks), []string{}
	return links, err
}

// linking returns the text in which a note or a document may have links.
func (s *space) linking(file string) (string, error) {
	switch {
	case !isDocument(file):
		return s.readFile(s.name, file)
	case ingest.UnitOf(file) != ingest.Line:
		return "", nil
	}
	doc, _ := ingest.Read(file) // ingesting has named what cannot be read
	return doc.Text, nil
}

func tidy(names []string) []string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	return append([]string{}, names[:min(len(names), maxLinks)]...)
}

func (l Links) String() string {
	lines := []string{l.Note}
	if !l.Exists {
		lines[0] += " (not written yet)"
	}
	for _, list := range []struct {
		label string
		names []string
	}{{"Links to", l.Outgoing}, {"Not written yet", l.Stubs}, {"Linked from", l.Backlinks}, {"Two steps away", l.TwoHop}} {
		if len(list.names) > 0 {
			lines = append(lines, list.label+": "+strings.Join(list.names, ", "))
		}
	}
	return strings.Join(lines, "\n")
}
