package memory

import (
	"strings"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/text"
)

// Render writes passages for the model, one to a line:
//
//	[2026-03-14 chat:kitchen#12] Ana: the tiles come on Friday
//	[notes/Kitchen.md:3 outside] Tiles cost 40 a box.
//
// What a passage holds cannot start a line, open a tag or end its label.
func Render(passages []event.Passage, zone *time.Location) string {
	lines := make([]string, len(passages))
	for i, p := range passages {
		var label []string
		if !p.Time.IsZero() {
			label = append(label, p.Time.In(zone).Format(time.DateOnly))
		}
		if p.ID == "" {
			label = append(label, p.Source)
		} else {
			label = append(label, chatPrefix+p.Source+"#"+shortID(p.ID))
		}
		if p.Outside {
			label = append(label, "outside")
		}
		if p.Superseded {
			label = append(label, "superseded")
		}
		lines[i] = "[" + labelText(strings.Join(label, " ")) + "] "
		if p.Speaker != "" {
			lines[i] += labelText(text.Line(p.Speaker, 80)) + ": "
		}
		lines[i] += inert(uncited(p.Text))
	}
	return strings.Join(lines, "\n")
}

// chatPrefix starts the path of a message, as Get reads it.
const chatPrefix = "chat:"

// shortID is enough of a message's id to find it in its conversation.
func shortID(id string) string { return text.Head(strings.TrimPrefix(id, "#"), 8) }

func labelText(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(inert(s), "[", "("), "]", ")")
}

// inert puts s on one line and swaps each < that could open a tag for ‹.
func inert(s string) string {
	s = strings.ReplaceAll(strings.Join(strings.FieldsFunc(s, isBreak), " ⏎ "), "<", "‹")
	return strings.TrimSpace(strings.ReplaceAll(strings.ReplaceAll(s, "‹ ", "< "), "< /", "‹ /"))
}

func isBreak(r rune) bool { return r < ' ' && r != '\t' || r == 0x85 || r == '\u2028' || r == '\u2029' }
