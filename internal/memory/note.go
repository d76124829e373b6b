package memory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"example.com/weft/internal/event"
	"example.com/weft/internal/store"
)

// A Note is one file with all that is known about it. It need not exist.
type Note struct {
	Path   string `json:"path"`
	Exists bool   `json:"exists"`
	Text   string `json:"text"`
	// Version identifies Text, for Save.
	Version   string   `json:"version"`
	Backlinks []string `json:"backlinks"`
	// Facts traces its first lines.
	Facts  []Reason `json:"facts"`
	Marked []Marked `json:"marked"`
}

func versionOf(content string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(content))) }

// Note returns the note that a name or a path stands for.
func (m *Memory) Note(ctx context.Context, space, name string) (Note, error) {
	const traced = 50
	file, err := m.fileFor(space, name)
	if err != nil {
		return Note{}, err
	}
	content, err := m.readFile(space, file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Note{}, err
	}
	content = unixLines(content)
	note := Note{Path: file, Exists: err == nil, Text: content, Version: versionOf(content), Facts: []Reason{}, Marked: append([]Marked{}, markedIn(file, content)...)}
	links, _ := m.Links(ctx, space, file) // a note that nothing knows has no backlinks
	note.Backlinks = append([]string{}, links.Backlinks...)
	facts, err := m.factsIn(space, file)
	past, pastErr := m.factsIn(space, supersededFile)
	for _, f := range facts[:min(len(facts), traced)] {
		reason := Reason{Fact: event.Passage{Source: file, Text: f.line}}
		err = errors.Join(err, m.trace(space, &reason, past))
		reason.Fact.Text = f.text
		note.Facts = append(note.Facts, reason)
	}
	return note, errors.Join(err, pastErr)
}

// ErrConflict reports a change that would overwrite something that its author has not seen.
var ErrConflict = errors.New("nothing was changed")

var byOwner = store.Origin{Cause: store.ByHand}

// Save replaces a note's text as the owner's own edit, if the note is still at that version.
func (m *Memory) Save(ctx context.Context, space, name, content, version string) (file string, err error) {
	err = m.atDesk(ctx, space, byOwner, func(d *desk) error {
		if file, err = m.fileFor(space, name); err != nil {
			return err
		}
		return d.edit(file, func(old string) (string, error) {
			if versionOf(withoutBareReturns(old)) != version {
				return "", fmt.Errorf("%w: the note was written to meanwhile; copy your text, cancel, and edit again", ErrConflict)
			}
			return endLine(unixLines(content)), nil
		})
	})
	return file, err
}

// Rename gives a note a new name, and has every link follow. If a note has
// that name and merge is set, the text is added to it. One undo takes it all back.
func (m *Memory) Rename(ctx context.Context, space, name, to string, merge bool) (target string, err error) {
	err = m.atDesk(ctx, space, byOwner, func(d *desk) error {
		file, err := m.fileFor(space, name)
		if err != nil {
			return err
		}
		if target, err = m.fileFor(space, to); err != nil {
			return err
		}
		notes, err := m.allNotes(ctx, space)
		_, taken := notes[target]
		switch _, exists := notes[file]; {
		case err != nil:
			return err
		case !exists:
			return fmt.Errorf("%s: %w", name, store.ErrNotFound)
		case file == profileFile || file == target:
			return fmt.Errorf("%s keeps its name", file)
		case taken && !merge:
			return fmt.Errorf("%w: %s exists", ErrConflict, target)
		}
		return d.move(file, target, notes)
	})
	return target, err
}

// move copies first and removes last, so that a crash loses nothing.
func (d *desk) move(file, target string, notes map[string]string) error {
	follow := func(content string) (string, error) { return relinked(content, noteName(file), noteName(target)), nil }
	moved := unixLines(notes[file])
	if err := d.edit(target, func(old string) (string, error) { return follow(strings.TrimLeft(endLine(old)+"\n"+moved, "\n")) }); err != nil {
		return err
	}
	for name, content := range notes {
		if changed, _ := follow(content); name != file && name != target && changed != content {
			if err := d.edit(name, follow); err != nil {
				return err
			}
		}
	}
	if err := d.edit(file, func(old string) (string, error) {
		if withoutBareReturns(old) != moved {
			return "", errors.New("it was written to meanwhile, so it stays beside its copy")
		}
		return "", nil
	}); err != nil {
		return err
	}
	return d.root.Remove(filepath.FromSlash(file))
}

// relinked points the links to one note at another, keeping their headings and aliases.
func relinked(content, from, to string) string {
	parts := strings.Split(content, "[[")
	for i, part := range parts[1:] {
		if end := strings.IndexAny(part, "]|#\\\n"); end > 0 && strings.Contains(part, "]]") && nameKey(noteName(strings.TrimSpace(part[:end]))) == nameKey(from) {
			parts[i+1] = to + part[end:]
		}
	}
	return strings.Join(parts, "[[")
}
