package migrate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/weft/internal/text"
)

// A tree is another program's settings. Their keys have several spellings and
// their values several shapes, so they are looked up and not decoded.
type tree struct{ value any }

// tree reads a file of settings, which may be missing. A broken one stops the
// import: it says where the memory is, whose chats are whose, and what is secret.
func (r *run) tree(path string, unmarshal func([]byte, any) error) (t tree, err error) {
	if !exists(path) {
		return t, nil
	}
	content, err := readText(path)
	if err == nil && strings.TrimSpace(content) != "" {
		err = unmarshal([]byte(content), &t.value)
	}
	if _, ok := t.value.(map[string]any); err == nil && !ok && t.value != nil {
		err = fmt.Errorf("it does not hold the settings of %s", r.label)
	}
	if err != nil {
		return t, fmt.Errorf("%s cannot be read, so nothing was imported: %w", path, err)
	}
	return t, nil
}

// at follows a dotted path.
func (t tree) at(path string) tree {
	for key := range strings.SplitSeq(path, ".") {
		t = t.member(key)
	}
	return t
}

func (t tree) member(key string) tree {
	members, _ := t.value.(map[string]any)
	if value, ok := members[key]; ok {
		return tree{value}
	}
	for _, name := range t.keys() {
		if text.SameKey(name, key) {
			return tree{members[name]}
		}
	}
	return tree{}
}

func (t tree) keys() []string {
	members, _ := t.value.(map[string]any)
	return slices.Sorted(maps.Keys(members))
}

// get returns the first of the paths that leads to a plain value, as text.
func (t tree) get(paths ...string) string {
	for _, path := range paths {
		if value := t.at(path).text(); value != "" {
			return value
		}
	}
	return ""
}

func (t tree) text() string {
	switch value := t.value.(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case bool, int, int64, uint64:
		return fmt.Sprint(value)
	}
	return ""
}

// items takes a single value as a list of one.
func (t tree) items() (items []tree) {
	list, ok := t.value.([]any)
	if !ok && t.value != nil {
		return []tree{t}
	}
	for _, item := range list {
		items = append(items, tree{item})
	}
	return items
}

func (t tree) list() (list []string) {
	for _, item := range t.items() {
		list = append(list, item.text())
	}
	return list
}
