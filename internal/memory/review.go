package memory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/weft/internal/store"
)

// heldFile keeps the marked writes to the profile, which wait for the owner.
// Within one, what follows replacesLine is the text that it would replace.
const heldFile, replacesLine = "held.md", "<!-- in place of -->"

// A Marked is a stretch of a note that is outside text.
type Marked struct {
	// ID stands for exactly this text in this file.
	ID   string `json:"id"`
	Path string `json:"path"`
	Text string `json:"text"`
	// Held says that the text is meant for the profile, in the place of Replaces if that is set.
	Held     bool   `json:"held"`
	Replaces string `json:"replaces,omitempty"`

	block string
}

func (m Marked) String() string {
	if !m.Held {
		return fmt.Sprintf("%s  marked in %s\n%s", m.ID, m.Path, m.Text)
	}
	if m.Replaces != "" {
		return fmt.Sprintf("%s  held for %s\n%s\nin place of:\n%s", m.ID, profileFile, m.Text, m.Replaces)
	}
	return fmt.Sprintf("%s  held for %s\n%s", m.ID, profileFile, m.Text)
}

func markedIn(name, content string) (list []Marked) {
	var block, inner strings.Builder
	lines := noteLines(unixLines(content))
	for i, l := range lines {
		if !l.outside {
			continue
		}
		if block.WriteString(l.text); !l.marker {
			inner.WriteString(l.text)
		}
		if strings.TrimSpace(l.text) == outsideClose || i == len(lines)-1 {
			m := Marked{Path: name, Text: inner.String(), Held: name == heldFile, block: block.String()}
			if m.Held {
				m.Text, m.Replaces, _ = strings.Cut(m.Text, replacesLine)
			}
			m.Text, m.Replaces = strings.TrimSpace(m.Text), strings.TrimSpace(m.Replaces)
			m.ID = fmt.Sprintf("%.5x", sha256.Sum256([]byte(name+"\n"+strings.TrimSpace(m.block))))
			list = append(list, m)
			block.Reset()
			inner.Reset()
		}
	}
	return list
}

// hold keeps a change to the profile until the owner has seen it.
func (m *Memory) hold(ctx context.Context, c Change) (Marked, error) {
	content := strings.ReplaceAll(strings.TrimSpace(unixLines(c.Content)), replacesLine, "")
	if c.Old != "" {
		content += "\n" + replacesLine + "\n" + unixLines(c.Old)
	}
	if content == "" || len(content) > ProfileSize {
		return Marked{}, fmt.Errorf("a write to %s has from 1 to %d bytes", profileFile, ProfileSize)
	}
	block := marked(content) + "\n"
	return markedIn(heldFile, block)[0], m.atDesk(ctx, c.Space, c.Origin, func(d *desk) error {
		return d.edit(heldFile, func(old string) (string, error) {
			return endLine(strings.ReplaceAll(old, block, "")) + block, nil
		})
	})
}

// Review lists the outside text in a space's notes, the held writes first.
func (m *Memory) Review(ctx context.Context, space string) ([]Marked, error) {
	found, err := list(m.dir(space), func(string) error { return ctx.Err() })
	if err != nil {
		return nil, err
	}
	held, others := []Marked{}, []Marked{}
	for _, name := range slices.Sorted(maps.Keys(found.files)) {
		if content, _ := m.readFile(space, name); name == heldFile { // what cannot be read is in no prompt
			held = append(held, markedIn(name, content)...)
		} else if strings.Contains(content, outsideOpen) {
			others = append(others, markedIn(name, content)...)
		}
	}
	return append(held, others...), nil
}

// Settle has the owner's word on a Marked. Confirmed, it counts as their own; otherwise it is removed.
func (m *Memory) Settle(ctx context.Context, space, id string, confirm bool) (Marked, error) {
	all, err := m.Review(ctx, space)
	at := slices.IndexFunc(all, func(m Marked) bool { return m.ID == strings.ToLower(id) })
	if err != nil || at < 0 {
		return Marked{}, cmp.Or(err, fmt.Errorf("%q: %w among the marked entries; `weft memory review` lists them", id, store.ErrNotFound))
	}
	entry, kept := all[at], ""
	return entry, m.atDesk(ctx, space, store.Origin{Cause: store.ByReview}, func(d *desk) error {
		if confirm && entry.Held {
			if err := d.edit(profileFile, Change{Content: entry.Text, Old: entry.Replaces}.apply); err != nil {
				return err
			}
		} else if confirm {
			kept = entry.Text + "\n"
		}
		return d.edit(entry.Path, func(old string) (string, error) { return strings.Replace(old, entry.block, kept, 1), nil })
	})
}
