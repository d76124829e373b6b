package screen

import (
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"example.com/weft/internal/front/term/render"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/text"
)

// liveRows is the most that the live region takes. The rest of the screen is room for printing.
func (m *model) liveRows() int { return max(m.height*3/4, 3) }

func (m *model) View() tea.View {
	if m.width == 0 || m.quitting {
		return tea.NewView("")
	}
	e := m.active()
	above := m.activity()
	above = above[max(len(above)-max(m.liveRows()-e.area.Height()-1, 0), 0):]
	rows := append(above, e.area.View(), ansi.Truncate(m.footer(), m.width-1, "…"))
	view := tea.NewView(strings.Join(rows, "\n"))
	if view.Cursor = e.area.Cursor(); view.Cursor != nil {
		view.Cursor.Y += len(above)
	}
	return view
}

var spinner = []string{"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"}

// activity returns the rows above the editor.
func (m *model) activity() []string {
	var rows []string
	add := func(row string) { rows = append(rows, ansi.Truncate(row, m.width-1, "…")) }
	if t := m.turn; t != nil {
		if t.shown != "" {
			rows = strings.Split("\n"+t.shown, "\n")
		}
		for _, tool := range t.tools {
			first, _, _ := strings.Cut(render.Event(tool, m.width), "\n")
			add(first)
		}
		if t.answer != nil {
			add(render.Warn.Bold(true).Render(render.Question(*t.approval)))
			return rows
		}
		spent := time.Since(t.began)
		add(render.Accent.Render(spinner[int(spent/frame)%len(spinner)]) + render.Faint.Render(fmt.Sprintf(" %ds · Esc stops", int(spent.Seconds()))))
	}
	for _, l := range m.waiting {
		add(render.Paint(render.Faint, "waiting: "+text.Line(l.shown, m.width)))
	}
	if m.menu != nil {
		for _, row := range m.menuRows() {
			add(row)
		}
		return rows
	}
	return append(rows, "")
}

// draft formats the end of the reply being written, or else of the thinking before it.
func (m *model) draft() string {
	shown, keep := render.Markdown(m.turn.text.String(), m.width), m.liveRows()
	if shown == "" && m.turn.thinking.Len() > 0 {
		thinking := strings.TrimSpace(text.Tail(m.turn.thinking.String(), 4*m.width))
		shown, keep = render.Paint(render.Faint, lipgloss.Wrap(thinking, m.width, "")), 3
	}
	tail := func(s string) string {
		rows := strings.Split(s, "\n")
		return strings.Join(rows[max(len(rows)-keep, 0):], "\n")
	}
	return tail(ansi.Hardwrap(strings.ReplaceAll(tail(shown), "\t", "    "), m.width, true))
}

func (m *model) footer() string {
	var parts []string
	switch commands := m.active().commands(); {
	case m.menu != nil:
		parts = []string{"↑↓ choose", "Enter applies", "type to narrow", "Esc closes"}
	case len(m.editor.completions) > 1:
		parts = m.editor.completions
	case len(commands) == 0:
		parts = append(parts, m.status.Model)
		if m.status.Context > 0 {
			parts = append(parts, fmt.Sprintf("context %d%%", 100*m.status.Context/m.status.Window))
		}
		if m.cost > 0 {
			parts = append(parts, infer.Dollars(float64(m.cost)))
		}
	case len(commands) == 1:
		parts = append(parts, strings.TrimSpace(commands[0].Name+" "+commands[0].Usage), commands[0].Help)
	default:
		for _, command := range commands {
			parts = append(parts, command.Name)
		}
	}
	return render.Paint(render.Faint, "  "+strings.Join(parts, " · "))
}
