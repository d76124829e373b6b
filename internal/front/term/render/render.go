// Package render turns text and events into what a terminal shows. Every
// control sequence in its output is its own: those in its input are shown, never obeyed.
package render

import (
	"strconv"
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"

	"example.com/weft/internal/text"
)

// The styles use only the terminal's own sixteen colours, which suit any theme.
var (
	Faint  = lipgloss.NewStyle().Faint(true)
	Bold   = lipgloss.NewStyle().Bold(true)
	Accent = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
	Warn   = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	Good   = lipgloss.NewStyle().Foreground(lipgloss.Green)
	Bad    = lipgloss.NewStyle().Foreground(lipgloss.Red)
)

// exact is text.Visible for what the owner approves: it spells out every
// character that cannot be seen, the carriage return of a line end included.
func exact(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r == '\n' || r == '\t' || unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Paint styles each line of outside text by itself, so that lines can be printed apart.
func Paint(style lipgloss.Style, s string) string {
	lines := strings.Split(text.Visible(s), "\n")
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	return strings.Join(lines, "\n")
}

// Hang puts first before the first line of s, and rest before the others.
func Hang(first, rest, s string) string {
	return first + strings.ReplaceAll(s, "\n", "\n"+rest)
}
