package screen

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/event"
	"example.com/weft/internal/memory/ingest"
)

// lastWord returns what ends the text, in which a space may be escaped.
func lastWord(s string) string {
	return s[strings.LastIndexAny(strings.ReplaceAll(s, `\ `, "__"), " \n")+1:]
}

// locate finds a typed path. One that is relative starts at the workspace, or else where Weft was started.
func locate(workspace, typed string) string {
	typed = strings.ReplaceAll(typed, `\ `, " ")
	inside := filepath.Join(workspace, typed)
	if _, err := os.Stat(inside); err == nil && !filepath.IsAbs(typed) {
		return inside
	}
	path, _ := config.ExpandPath(typed) // what cannot be expanded is not found
	return path
}

// completePath lengthens the path at the end of the text as far as it is certain, and lists what could follow.
func completePath(workspace, s string) (completed string, names []string) {
	dir, start := filepath.Split(strings.TrimPrefix(lastWord(s), "@"))
	entries, _ := os.ReadDir(locate(workspace, dir)) // no folder, no names
	for _, entry := range entries {
		name := strings.ReplaceAll(entry.Name(), " ", `\ `)
		if entry.IsDir() {
			name += "/"
		}
		if strings.HasPrefix(name, start) && (name[0] != '.' || start != "") && !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return s, nil
	}
	shared := []rune(names[0])
	for _, name := range names {
		for !strings.HasPrefix(name, string(shared)) {
			shared = shared[:len(shared)-1]
		}
	}
	return s + strings.TrimPrefix(string(shared), start), names
}

// inputOf attaches each file that the owner typed as @path. What they pasted names none.
func inputOf(workspace string, l *line) (event.Input, error) {
	input := event.Input{Text: l.text}
	for rest := l.typed; rest != ""; {
		word := lastWord(rest)
		rest = rest[:max(len(rest)-len(word)-1, 0)]
		name, marked := strings.CutPrefix(strings.TrimRight(word, ",.;:?!"), "@")
		info, err := os.Stat(locate(workspace, name))
		if !marked || err != nil || !info.Mode().IsRegular() {
			continue
		}
		if info.Size() > ingest.MaxAttachment {
			return input, fmt.Errorf("%s is too large to attach; name it without the @, and the model can read it in parts", name)
		}
		data, err := os.ReadFile(locate(workspace, name))
		if err == nil {
			err = ingest.Attach(&input, name, data)
		}
		if err != nil {
			return input, err
		}
	}
	return input, nil
}
