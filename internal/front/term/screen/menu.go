package screen

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/front/term/render"
	"example.com/weft/internal/text"
)

// A menu stands above the editor, whose text narrows it.
type menu struct {
	choices []agent.Choice
	at      int
}

const menuRows = 10

func (m *model) matching() []agent.Choice {
	words := strings.Fields(strings.ToLower(m.editor.area.Value()))
	return slices.DeleteFunc(slices.Clone(m.menu.choices), func(c agent.Choice) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(strings.ToLower(c.Label), word) })
	})
}

func (m *model) pressInMenu(key tea.KeyPressMsg) {
	choices := m.matching()
	switch count := max(len(choices), 1); key.String() {
	case "esc", "ctrl+c", "ctrl+d":
		m.menu = nil
		m.editor.area.Reset()
	case "up":
		m.menu.at = (m.menu.at + count - 1) % count
	case "down", "tab":
		m.menu.at = (m.menu.at + 1) % count
	case "enter":
		if len(choices) == 0 {
			return
		}
		chosen := choices[min(m.menu.at, count-1)]
		m.menu = nil
		if m.editor.area.SetValue(chosen.Line); !strings.HasSuffix(chosen.Line, " ") {
			m.enter()
		}
	default:
		m.editor.press(key)
		m.menu.at = 0
	}
}

func (m *model) menuRows() (rows []string) {
	choices, room := m.matching(), min(menuRows, max(m.liveRows()-3, 1))
	first := max(m.menu.at-room+1, 0)
	for i := first; i < min(first+room, len(choices)); i++ {
		row := "  " + text.Visible(choices[i].Label)
		if i == m.menu.at {
			row = render.Accent.Render("▸" + row[1:])
		}
		rows = append(rows, row)
	}
	return rows
}
