package tool

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/weft/internal/text"
)

// A Source supplies tools that come and go. They are always behind the
// catalog, so neither their number nor their changes reach the prompt, and
// only the owner may use them.
type Source interface {
	// Prefix starts the name of each of its tools.
	Prefix() string
	// Hint is a short line for the prompt, or empty. It starts and parses nothing.
	Hint() string
	// Tools returns them all, and says in Weft's own words why any are left out.
	Tools(ctx context.Context) (tools []Tool, problems []string)
	// Tool returns one. Once ctx is done it answers from what it already knows.
	Tool(ctx context.Context, name string) (Tool, error)
}

func (g *Gate) sourceOf(name string) Source {
	for _, source := range g.Sources {
		if strings.HasPrefix(name, source.Prefix()) {
			return source
		}
	}
	return nil
}

// mayUse reports whether the agent's list of tools has the name, or a pattern such as mcp_files_* for it.
func (c Caller) mayUse(name string) bool {
	return c.Tools == nil || slices.ContainsFunc(c.Tools, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok })
}

// sources lists those of which the caller may use anything.
func (g *Gate) sources(caller Caller) []Source {
	return slices.DeleteFunc(slices.Clone(g.Sources), func(source Source) bool {
		named := slices.ContainsFunc(caller.Tools, func(name string) bool { return strings.HasPrefix(name, source.Prefix()) })
		return !caller.From.IsOwner() || caller.Tools != nil && !named
	})
}

// Hints tells a caller's model what else the catalog holds, in a few lines whatever there is.
func (g *Gate) Hints(caller Caller) string {
	var lines []string
	for _, source := range g.sources(caller) {
		if hint := source.Hint(); hint != "" {
			lines = append(lines, hint)
		}
	}
	return strings.Join(lines, "\n")
}

// Some lists as many names as fit in size bytes, and counts the rest.
func Some(names []string, size int) string {
	shown := 0
	for ; shown < len(names) && len(names[shown]) <= size; shown++ {
		size -= len(names[shown]) + len(", ")
	}
	if list := strings.Join(names[:shown], ", "); shown < len(names) {
		return fmt.Sprintf("%s and %d more", list, len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// Spell turns a foreign name into at most size characters that every provider
// takes. One that is too long, or that taken refuses, is told apart by a checksum.
func Spell(name string, size int, taken func(string) bool) string {
	spelled := strings.Map(func(r rune) rune {
		if ValidName("a" + string(r)) {
			return r
		}
		return '_'
	}, name)
	if len(spelled) <= size && strings.Trim(spelled, "_") != "" && (taken == nil || !taken(spelled)) {
		return spelled
	}
	return fmt.Sprintf("%.3x_%s", sha256.Sum256([]byte(name)), text.Head(spelled, size-7))
}
