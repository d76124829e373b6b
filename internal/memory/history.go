package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"example.com/weft/internal/journal"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// A desk is a space's folder, held for writing.
type desk struct {
	*Memory
	space string
	root  *os.Root
	// origin is recorded with each change. All changes made at one desk are undone together.
	origin store.Origin
}

// atDesk runs work as the one writer of notes, also across processes.
func (m *Memory) atDesk(ctx context.Context, space string, origin store.Origin, work func(*desk) error) error {
	if err := os.MkdirAll(m.dir(space), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(m.opts.Dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	root, err := os.OpenRoot(m.dir(space))
	if err != nil {
		return err
	}
	defer root.Close()
	return work(&desk{m, space, root, origin})
}

func (d *desk) file(name string) journal.File {
	return journal.File{Log: d.opts.Log, Root: d.root, Name: filepath.FromSlash(name), Space: d.space, Path: name, Note: true}
}

// edit changes a note. Change sees plain line ends, and the file keeps its own.
func (d *desk) edit(name string, change func(old string) (string, error)) error {
	var replaced *os.File
	var before, after string
	defer func() { _ = replaced.Close() }() // it is only read, and may be nil
	id, err := d.file(name).Edit(d.origin, func(raw string) (_ string, err error) {
		_ = replaced.Close()
		replaced, _ = d.root.Open(filepath.FromSlash(name)) // a new note replaces nothing
		before = raw
		after, err = changed(name, raw, change)
		return after, err
	})
	d.origin.Batch = cmp.Or(d.origin.Batch, id)
	if err != nil || id == 0 || replaced == nil {
		return err
	}
	if displaced, err := d.rescue(name, replaced, before, after); err != nil || !displaced {
		return err
	}
	return d.edit(name, change)
}

// changed returns what change makes of a note's bytes, if that is within its limit.
func changed(name, raw string, change func(old string) (string, error)) (string, error) {
	old := editable(raw)
	content, err := change(unixLines(old))
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", name, err)
	case content == unixLines(old):
		return raw, nil
	case name == profileFile && len(content) > len(old) && len(forPrompt(content)) > ProfileSize:
		return "", fmt.Errorf("%s %w of %d bytes; write this to a note, or shorten what is there first", name, errFull, ProfileSize)
	case len(content) > maxNote:
		return "", fmt.Errorf("%s %w of %d MiB; write this to a new note", name, errFull, maxNote>>20)
	case strings.Contains(old, "\r\n"):
		return strings.ReplaceAll(content, "\n", "\r\n"), nil
	}
	return content, nil
}

var errFull = errors.New("would pass its limit")

// editable is a note's text for changing. Without a byte order mark, bytes
// that are not UTF-8 stay as they are: decoding would destroy them.
func editable(raw string) string {
	if strings.HasPrefix(raw, "\xef\xbb\xbf") || strings.HasPrefix(raw, "\xff\xfe") || strings.HasPrefix(raw, "\xfe\xff") {
		raw = text.Decode([]byte(raw))
	}
	return withoutBareReturns(raw)
}

// ProfileEdits counts the times that the owner changed MEMORY.md by hand, or
// undid a change to it. Weft's own writes do not count.
func (m *Memory) ProfileEdits(ctx context.Context, space string) (edits int, err error) {
	last, err := m.opts.Log.Snapshot(space, profileFile)
	if err != nil {
		return 0, err
	}
	if now, _ := os.ReadFile(filepath.Join(m.dir(space), profileFile)); string(now) == last.Content { // what cannot be read is empty
		return last.ByHand, nil
	}
	err = m.atDesk(ctx, space, store.Origin{}, func(d *desk) error {
		edits, err = d.file(profileFile).Notice()
		return err
	})
	return edits, err
}

// noticeAll records the edits by hand to the profile and to each note that Weft has written.
func (d *desk) noticeAll() error {
	names, err := d.opts.Log.NotesWithHistory(d.space)
	for _, name := range append(names, profileFile) {
		if err == nil {
			_, err = d.file(name).Notice()
		}
	}
	return err
}

// History lists the changes to a space's notes, and to the files that tools
// wrote for it, the latest first.
func (m *Memory) History(ctx context.Context, filter store.ChangeFilter) ([]store.Change, error) {
	if err := m.atDesk(ctx, filter.Space, store.Origin{}, (*desk).noticeAll); err != nil {
		return nil, err
	}
	return m.opts.Log.Changes(filter)
}

// Undo takes back the latest change that the filter finds, with the others of
// its batch, and returns them. If one of them cannot be undone, none is.
func (m *Memory) Undo(ctx context.Context, filter store.ChangeFilter) (batch []store.Change, err error) {
	err = m.atDesk(ctx, filter.Space, store.Origin{Cause: store.ByUndo}, func(d *desk) error {
		if err := d.noticeAll(); err != nil {
			return err
		}
		filter.Undoable, filter.Limit = filter.With == 0, 1
		latest, err := m.opts.Log.Changes(filter)
		if err != nil || len(latest) == 0 {
			return cmp.Or(err, errors.New("there is no such change to undo; `weft memory history` lists the changes"))
		}
		if batch, err = m.opts.Log.Changes(store.ChangeFilter{Space: filter.Space, With: latest[0].ID}); err != nil {
			return err
		}
		return d.undo(batch)
	})
	return batch, err
}

func (d *desk) undo(batch []store.Change) error {
	files := map[string]journal.File{}
	trial := map[string]string{}
	for _, c := range batch {
		if c.Undone {
			return fmt.Errorf("change %d is undone already", c.ID)
		}
		if _, open := files[c.Path]; !open {
			file, err := d.fileOf(c)
			if err != nil {
				return err
			}
			if !c.Note {
				defer file.Root.Close()
			}
			files[c.Path] = file
			if trial[c.Path], err = file.Content(); err != nil {
				return err
			}
		}
		var err error
		if trial[c.Path], err = journal.Revert(c, trial[c.Path]); err != nil {
			return err
		}
	}
	for _, c := range batch {
		id, err := files[c.Path].Undo(c, d.origin)
		if err != nil {
			return err
		}
		d.origin.Batch = cmp.Or(d.origin.Batch, id)
	}
	return nil
}

// fileOf opens the file of a change. A tool's file must still be where it
// was: a link put there since would lead the write somewhere else.
func (d *desk) fileOf(c store.Change) (journal.File, error) {
	if c.Note {
		return d.file(c.Path), nil
	}
	target, err := filepath.EvalSymlinks(c.Path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && target != c.Path {
		return journal.File{}, fmt.Errorf("%s has been moved or removed since", c.Path)
	}
	root, err := os.OpenRoot(filepath.Dir(c.Path))
	return journal.File{Log: d.opts.Log, Root: root, Name: filepath.Base(c.Path), Space: c.Space, Path: c.Path}, err
}

// DescribeChanges writes changes for people: for each a heading, then the lines that went and came.
func DescribeChanges(changes []store.Change, zone *time.Location) string {
	described := make([]string, len(changes))
	for i, c := range changes {
		described[i] = describeChange(c, zone)
	}
	return strings.Join(described, "\n")
}

func describeChange(c store.Change, zone *time.Location) string {
	const maxLines = 6
	heading := fmt.Sprintf("%d  %s  %s  by %s", c.ID, c.Time.In(zone).Format("2006-01-02 15:04"), c.Path, c.Cause)
	if c.Conversation != "" {
		heading += " in " + c.Conversation
	}
	if c.Undone {
		heading += " (undone)"
	}
	lines := []string{heading}
	for _, side := range [][3]string{{"-", c.Removed, c.Added}, {"+", c.Added, c.Removed}} {
		same := map[string]bool{"": true}
		for line := range strings.Lines(side[2]) {
			same[strings.TrimSpace(line)] = true
		}
		shown := 0
		for line := range strings.Lines(side[1]) {
			if !same[strings.TrimSpace(line)] {
				if shown++; shown <= maxLines {
					lines = append(lines, "  "+side[0]+" "+text.Line(line, 160))
				}
			}
		}
		if shown > maxLines {
			lines = append(lines, fmt.Sprintf("  %s … and %d more lines", side[0], shown-maxLines))
		}
	}
	return strings.Join(lines, "\n")
}

// Still runs work while no process writes a note.
func (m *Memory) Still(ctx context.Context, work func() error) error {
	return m.atDesk(ctx, Owner, store.Origin{}, func(*desk) error { return work() })
}
