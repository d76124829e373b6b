package screen

import (
	"fmt"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/front/term/render"
)

// An editor holds the message being written, and those sent before it.
type editor struct {
	area textarea.Model
	// history ends with the draft, and place is the entry in the area.
	history []string
	place   int
	// pastes holds label and text in turn.
	pastes []string
	// pasted holds what was pasted in place, and completions what Tab last found.
	pasted, completions []string
	workspace           string
}

func newEditor() *editor {
	area := textarea.New()
	area.ShowLineNumbers, area.DynamicHeight, area.MinHeight, area.MaxWidth, area.MaxContentHeight = false, true, 1, 0, 10_000
	area.KeyMap.InsertNewline.SetKeys("alt+enter", "shift+enter", "ctrl+j")
	// These two would start a clipboard program; the terminal's own keys do the job.
	area.KeyMap.Paste.Unbind()
	area.KeyMap.CopySelection.Unbind()
	area.SetStyles(textarea.Styles{Focused: textarea.StyleState{Prompt: render.Accent, Selection: render.Bold.Reverse(true)}, Cursor: textarea.CursorStyle{Blink: true}})
	area.SetVirtualCursor(false)
	area.SetPromptFunc(2, func(line textarea.PromptInfo) string {
		if line.LineNumber == 0 {
			return "› "
		}
		return "  "
	})
	area.Focus()
	return &editor{area: area, history: []string{""}}
}

// paste inserts text. The area would alter tabs and is slow with long text,
// so such a paste stands there as a label until the message is sent.
func (e *editor) paste(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1; lines > 5 || len(text) > 1000 || strings.Contains(text, "\t") {
		label := fmt.Sprintf("[paste %d, lines: %d]", len(e.pastes)/2+1, lines)
		e.pastes, text = append(e.pastes, label, text), label
	}
	e.area.InsertString(text)
	e.pasted = append(e.pasted, text)
}

// take empties the area, and returns what it showed and the message that stands for.
// Typed is the first without what was pasted.
func (e *editor) take() (shown, message, typed string) {
	shown = e.area.Value()
	e.area.Reset()
	e.history[len(e.history)-1] = shown
	e.history, e.place = append(e.history, ""), len(e.history)
	// A path is often pasted after a typed @.
	typed = shown
	for _, piece := range e.pasted {
		if strings.Contains(piece, "@") {
			typed = strings.ReplaceAll(typed, piece, " ")
		}
	}
	e.pasted, e.completions = nil, nil
	return shown, strings.NewReplacer(e.pastes...).Replace(shown), typed
}

func (e *editor) press(key tea.KeyPressMsg) {
	row := e.area.LineInfo()
	e.completions = nil
	switch name := key.String(); {
	case name == "up" && e.area.Line() == 0 && row.RowOffset == 0:
		e.recall(e.place - 1)
	case name == "down" && e.area.Line() == e.area.LineCount()-1 && row.RowOffset == row.Height-1:
		e.recall(e.place + 1)
	case name == "tab":
		if matches := e.commands(); len(matches) > 0 {
			e.area.SetValue(matches[0].Name + " ")
		} else if lastWord(e.area.Value()) != "" {
			completed, names := completePath(e.workspace, e.area.Value())
			e.area.SetValue(completed)
			e.completions = names
		}
	default:
		e.area, _ = e.area.Update(key)
	}
}

func (e *editor) recall(place int) {
	if place < 0 || place >= len(e.history) {
		return
	}
	if e.place == len(e.history)-1 {
		e.history[e.place] = e.area.Value()
	}
	e.place = place
	e.area.SetValue(e.history[place])
}

// commands lists the slash commands that start with what is typed.
func (e *editor) commands() (matches []agent.SlashCommand) {
	typed := e.area.Value()
	for _, command := range agent.Commands() {
		if typed != "" && strings.HasPrefix(command.Name, typed) {
			matches = append(matches, command)
		}
	}
	return matches
}
