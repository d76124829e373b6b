package migrate

import (
	"fmt"
	"slices"
	"strings"

	"example.com/weft/internal/text"
)

// The kinds of thing that are counted.
const (
	messages   = "messages"
	notes      = "memory files"
	personas   = "persona files"
	skills     = "skills"
	jobs       = "jobs"
	objectives = "objectives"
	servers    = "MCP servers"
	settings   = "settings"
	keys       = "keys"
	// unread are files, or parts of them, whose content could not be counted.
	unread = "other items"
)

// A Report accounts for everything that an import found.
type Report struct {
	// Added and Known count the messages.
	Added   int               `json:"added"`
	Known   int               `json:"known"`
	Counts  map[string]*Count `json:"counts"`
	Skipped []Skipped         `json:"skipped"`
	// Spaces are those that hold some of it.
	Spaces []string `json:"spaces"`
	// Next says what is left for the owner to do.
	Next []string `json:"next,omitempty"`

	groups map[Skipped]int
}

// A Count is what became of the things of one kind. Known were imported before.
type Count struct {
	Added   int `json:"added"`
	Known   int `json:"known"`
	Skipped int `json:"skipped"`
}

// Skipped is an item that was left out, or Count of them that have no names.
type Skipped struct {
	Kind   string `json:"kind"`
	Item   string `json:"item,omitempty"`
	Line   int    `json:"line,omitempty"`
	Reason string `json:"reason"`
	Count  int    `json:"count"`
}

func (r *Report) of(kind string) *Count {
	if r.Counts[kind] == nil {
		r.Counts[kind] = &Count{}
	}
	return r.Counts[kind]
}

func (r *Report) skip(s Skipped) {
	r.of(s.Kind).Skipped += s.Count
	group := s
	group.Count = 0
	if at, ok := r.groups[group]; ok {
		r.Skipped[at].Count += s.Count
		return
	}
	r.groups[group], r.Skipped = len(r.Skipped), append(r.Skipped, s)
}

// Empty reports whether nothing at all could be imported.
func (r *Report) Empty() bool {
	for _, n := range r.Counts {
		if n.Added+n.Known > 0 {
			return false
		}
	}
	return true
}

func (r *Report) String() string {
	var lines []string
	for _, kind := range []string{messages, notes, personas, skills, jobs, objectives, servers, settings, keys, unread} {
		switch n := r.Counts[kind]; {
		case n == nil:
		case kind == unread:
			lines = append(lines, fmt.Sprintf("%d %s skipped", n.Skipped, kind))
		default:
			lines = append(lines, fmt.Sprintf("%d %s added, %d already there, %d skipped", n.Added, kind, n.Known, n.Skipped))
		}
		for _, s := range r.Skipped {
			if s.Kind == kind {
				lines = append(lines, "  "+s.String())
			}
		}
	}
	if len(r.Spaces) > 1 {
		lines = append(lines, "Spaces: "+strings.Join(r.Spaces, ", "))
	}
	return strings.Join(append(lines, r.Next...), "\n")
}

func (s Skipped) String() string {
	what := s.Item
	if s.Line > 0 {
		what = fmt.Sprintf("%s line %d", what, s.Line)
	} else if what == "" || s.Count > 1 {
		what = fmt.Sprintf("%s (%d)", what, s.Count)
	}
	if s.Item == "" && s.Line == 0 {
		return s.Reason + what
	}
	return strings.TrimSpace(what) + ": " + s.Reason
}

// skip leaves out one thing. The reason is an error or text.
func (r *run) skip(kind, item string, reason any) {
	r.report.skip(Skipped{Kind: kind, Item: text.Line(r.redact(item), 200), Reason: text.Line(r.redact(fmt.Sprint(reason)), 400), Count: 1})
}

// pass leaves out messages for a routine reason.
func (r *run) pass(n int, reason string) {
	if n > 0 {
		r.report.skip(Skipped{Kind: messages, Reason: reason, Count: n})
	}
}

// count notes one thing as added, or as there already.
func (r *run) count(kind string, added bool) {
	switch {
	case r.failure != nil:
	case added:
		r.report.of(kind).Added++
	default:
		r.report.of(kind).Known++
	}
}

func (r *run) advise(format string, args ...any) {
	if advice := r.redact(fmt.Sprintf(format, args...)); !slices.Contains(r.report.Next, advice) {
		r.report.Next = append(r.report.Next, advice)
	}
}

func (r *run) uses(space string) {
	if !slices.Contains(r.report.Spaces, space) {
		r.report.Spaces = append(r.report.Spaces, space)
	}
}
