package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"example.com/weft/internal/event"
	"example.com/weft/internal/text"
)

// Event returns the lines that tell people of an event, or "" for one that
// needs none. The model's text is left to the caller. Everything but an
// approval and an error is cut to a few lines of about the given width.
func Event(body event.Body, width int) string {
	room := max(width-8, 20)
	switch e := body.(type) {
	case event.Prompt:
		var lines []string
		for _, passage := range e.Recalled {
			lines = append(lines, "· "+text.Line("recalled: "+passage.Text, room))
		}
		if len(lines) > 0 {
			return Paint(Faint, excerpt(strings.Join(lines, "\n"), width, "passages"))
		}
	case event.ToolStart:
		return Accent.Render("● ") + Paint(Bold, e.Tool) + " " + text.Visible(text.Line(cmp.Or(e.Summary, e.Arguments), max(room-len(e.Tool), 20))) + diff(e, room)
	case event.ToolResult:
		result, style := cmp.Or(strings.TrimRight(e.Text, "\r\n"), "(no output)"), Faint
		if e.Failed {
			result, style = e.Tool+" failed: "+result, Bad
		}
		return Hang(Faint.Render("  └ "), "    ", Paint(style, excerpt(result, room, "lines")))
	case event.Approval:
		// The bar marks where the plan ends, whatever the plan itself says.
		bar := Warn.Render("┃ ")
		asked := Paint(Warn, "? "+e.Tool+" needs your approval: "+e.Reason) + "\n" + Hang(bar, bar, exact(e.Plan))
		if e.Always != "" {
			asked += "\n" + Hang("  ", bar, Paint(Faint, "always: "+exact(e.Always)))
		}
		return asked
	case event.Retry:
		if e.Reason == "" {
			return ""
		}
		return Paint(Warn, fmt.Sprintf("! %s; trying again in %s", e.Reason, e.Wait.Round(100*time.Millisecond)))
	case event.Done:
		if e.Status == event.Failed {
			return Paint(Bad, "✗ "+e.Note)
		}
		if e.Note != "" {
			return Paint(Warn, "! "+e.Note)
		}
	}
	return ""
}

// diff shows the lines that an edit takes out and puts in.
func diff(start event.ToolStart, width int) (shown string) {
	const most = 12
	var edit struct {
		Old string `json:"old_text"`
		New string `json:"new_text"`
	}
	if start.Tool != "edit_file" || json.Unmarshal([]byte(start.Arguments), &edit) != nil {
		return ""
	}
	gone, added := strings.Split(edit.Old, "\n"), strings.Split(edit.New, "\n")
	for len(gone) > 0 && len(added) > 0 && gone[0] == added[0] {
		gone, added = gone[1:], added[1:]
	}
	for len(gone) > 0 && len(added) > 0 && gone[len(gone)-1] == added[len(added)-1] {
		gone, added = gone[:len(gone)-1], added[:len(added)-1]
	}
	for _, side := range []struct {
		sign  string
		style lipgloss.Style
		lines []string
	}{{"  - ", Bad, gone}, {"  + ", Good, added}} {
		for i, line := range side.lines[:min(len(side.lines), most+1)] {
			if i == most {
				line = fmt.Sprintf("… %d more lines", len(side.lines)-most)
			}
			shown += "\n" + Paint(side.style, side.sign+text.Head(line, 2*width))
		}
	}
	return shown
}

// excerpt keeps the start of the first few lines, and counts the rest.
func excerpt(s string, width int, unit string) string {
	const keep = 3
	lines := strings.SplitN(s, "\n", keep+1)
	if len(lines) > keep && strings.Contains(lines[keep], "\n") {
		lines[keep] = fmt.Sprintf("… %d more %s", strings.Count(lines[keep], "\n")+1, unit)
	}
	for i, line := range lines {
		if line = strings.TrimSuffix(line, "\r"); len(line) > 2*width {
			line = text.Head(line, 2*width) + "…"
		}
		lines[i] = line
	}
	return strings.Join(lines, "\n")
}

// Question asks for the answer to an Approval.
func Question(approval event.Approval) string {
	if approval.Always != "" {
		return "Allow this once, or always? [y/a/N]"
	}
	return "Allow this once? [y/N]"
}

// Answer reads what the owner typed after Question. Anything but a yes denies.
func Answer(approval event.Approval, typed string) event.Answer {
	switch typed = strings.ToLower(strings.TrimSpace(typed)); {
	case typed == "y" || typed == "yes":
		return event.Once
	case approval.Always != "" && (typed == "a" || typed == "always"):
		return event.Always
	}
	return event.Deny
}
