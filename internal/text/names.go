package text

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

func foldKey(key string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(key, "_", ""), "-", ""))
}

// SameKey reports whether two keys differ only in letter case, underscores
// and hyphens, as maxTokens and max_tokens do.
func SameKey(a, b string) bool { return foldKey(a) == foldKey(b) }

// Nearest returns the first of known that is closest in spelling to name.
func Nearest(name string, known []string) string {
	var nearest string
	var least int
	name = foldKey(Head(name, 200))
	for i, candidate := range known {
		if distance := levenshtein.ComputeDistance(name, foldKey(candidate)); i == 0 || distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}
