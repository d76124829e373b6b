package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"example.com/weft/internal/store"
)

// Daily is the target that stands for today's log.
const Daily = "daily"

// A Change is one write to a space's files.
type Change struct {
	Space string
	// Target is MEMORY.md, Daily, or the name or path of a note.
	Target  string
	Content string
	// Exact says that Target is the path of the file, so that no note is looked for by its name.
	Exact bool
	// Old, if set, is the text that Content replaces. It must occur once.
	Old string
	// Replace makes Content the whole file. Without it or Old, Content is added.
	Replace bool
	// Outside marks Content as outside text, which never joins the profile.
	Outside bool
	Origin  store.Origin
}

// Write applies a change durably and returns the path of the file within the
// space. Writers take turns, also across processes.
func (m *Memory) Write(ctx context.Context, c Change) (string, error) {
	if c.Content = strings.TrimSpace(unixLines(c.Content)); c.Content == "" && c.Old == "" {
		return "", errors.New("there is nothing to write: give some content")
	}
	var name string
	err := m.atDesk(ctx, c.Space, c.Origin, func(d *desk) (err error) {
		if name, err = m.fileOf(c); err != nil {
			return err
		}
		return d.edit(name, c.apply)
	})
	return name, err
}

func (c Change) apply(old string) (string, error) {
	content := c.Content
	if c.Outside && content != "" {
		content = marked(content)
	}
	switch {
	case c.Old != "":
		target := unixLines(c.Old)
		if n := strings.Count(old, target); n != 1 {
			return "", fmt.Errorf("the text to replace occurs %d times; read the file and quote a stretch that occurs once", n)
		}
		before, after, _ := strings.Cut(old, target)
		if strings.Contains(target, outsideOpen) || strings.Contains(target, outsideClose) {
			return "", errors.New("the text to replace holds an outside mark; quote only the text between the marks")
		}
		if lines := noteLines(before + " "); lines[len(lines)-1].outside {
			return before + defused(c.Content) + after, nil
		}
		if content != c.Content { // the marks need lines of their own
			return endLine(before) + content + "\n" + strings.TrimPrefix(after, "\n"), nil
		}
		return before + content + after, nil
	case c.Replace:
		return content + "\n", nil
	case slices.ContainsFunc(noteLines(old), func(l line) bool { return !l.outside && strings.TrimSpace(l.text) == c.Content }):
		return old, nil
	case old == "" || startsItem(content):
		return endLine(old) + content + "\n", nil
	}
	return strings.TrimRight(old, "\n") + "\n\n" + content + "\n", nil
}

func endLine(s string) string {
	if s == "" || strings.HasSuffix(s, "\n") {
		return s
	}
	return s + "\n"
}

func isProfile(target string) bool {
	target = path.Clean(bareName(target))
	return strings.EqualFold(target, profileFile) || strings.EqualFold(target, noteName(profileFile))
}

// fileFor returns the path that a target is written to.
func (m *Memory) fileFor(space, target string) (string, error) {
	if isProfile(target) {
		return profileFile, nil
	}
	if target = bareName(target); strings.EqualFold(target, Daily) {
		return path.Join(Daily, m.now(time.Time{}).Format(time.DateOnly)+".md"), nil
	}
	for part := range strings.SplitSeq(target, "/") {
		if part == "" || part[0] == '.' || len(part) > 200 || isDevice(part) || strings.ContainsFunc(part, unicode.IsControl) {
			return "", fmt.Errorf("%q cannot name a note; use MEMORY.md, daily or a plain name such as Travel plans", target)
		}
	}
	notes, err := m.catalog(space)
	if name, ok := notes.find(target); ok || err != nil {
		return name, err
	}
	const reserved = `<>:"|?*#^[]`
	if strings.ContainsAny(target, reserved) {
		return "", fmt.Errorf("%q cannot name a note; leave out the characters %s", target, reserved)
	}
	name := path.Join(path.Dir(target), noteName(target)+".md")
	if top, _, _ := strings.Cut(name, "/"); top != "notes" && top != Daily {
		name = "notes/" + name
	}
	return name, nil
}

func (m *Memory) fileOf(c Change) (string, error) {
	if c.Exact && fs.ValidPath(c.Target) && isMarkdown(c.Target) {
		return c.Target, nil
	}
	return m.fileFor(c.Space, c.Target)
}

// Read returns the whole of the file that a change would write to. A missing one is empty.
func (m *Memory) Read(c Change) (string, error) {
	name, err := m.fileOf(c)
	if err != nil {
		return "", err
	}
	content, err := m.readFile(c.Space, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return unixLines(content), err
}
