package disk

import (
	"path/filepath"
	"slices"
	"strings"
)

// Within reports whether a clean path is dir or lies in it, going by their spelling alone.
func Within(path, dir string) bool {
	const separator = string(filepath.Separator)
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, separator))
	return ok && dir != "" && (rest == "" || strings.HasPrefix(rest, separator))
}

// WithinAny is Within for any of dirs.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}
