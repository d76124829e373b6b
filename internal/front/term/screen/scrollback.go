package screen

import (
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
)

// A scrollback prints final lines above the live region, in order. Bubble Tea
// runs commands concurrently, and garbles a print that does not fit on the
// screen beside the live region, so lines go out one small batch at a time.
type scrollback struct {
	profile  colorprofile.Profile
	lines    []string
	printing bool
}

// printed says that a batch is on the screen.
type printed struct{}

func (s *scrollback) add(text string) {
	var fitted strings.Builder
	_, _ = (&colorprofile.Writer{Forward: &fitted, Profile: s.profile}).WriteString(text) // a Builder takes anything
	s.lines = append(s.lines, strings.Split(fitted.String(), "\n")...)
}

func (s *scrollback) idle() bool { return !s.printing && len(s.lines) == 0 }

// next prints up to the given number of rows. The terminal wraps the lines
// where it can, so that they are copied whole.
func (s *scrollback) next(width, rows int) tea.Cmd {
	if s.printing || len(s.lines) == 0 {
		return nil
	}
	var batch []string
	for room := rows; len(s.lines) > 0; s.lines = s.lines[1:] {
		if height(s.lines[0], width) > rows || strings.Contains(s.lines[0], "\t") && height(s.lines[0], width) > 1 {
			broken := ansi.Hardwrap(strings.ReplaceAll(s.lines[0], "\t", "    "), width, true)
			s.lines = append(strings.Split(broken, "\n"), s.lines[1:]...)
		}
		if room -= height(s.lines[0], width); room < 0 && batch != nil {
			break
		}
		batch = append(batch, s.lines[0])
	}
	s.printing = true
	// An empty print would be skipped, so each ends in a sequence that shows nothing.
	return tea.Sequence(tea.Println(strings.Join(batch, "\n")+ansi.ResetStyle), func() tea.Msg { return printed{} })
}

// height is the most rows that a line takes.
func height(line string, width int) int {
	return max(ansi.StringWidth(line)+8*strings.Count(line, "\t")-1, 0)/width + 1
}
