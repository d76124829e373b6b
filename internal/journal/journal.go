// Package journal changes files so that each change has a record, can be
// undone, and never overwrites what someone else saved meanwhile.
package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/store"
)

// MaxFile is the size of the largest file that is changed.
const MaxFile = 64 << 20

// A File is a note, or a file that a tool writes. It need not exist.
type File struct {
	Log  *store.Store
	Root *os.Root
	Name string
	// Space, Path and Note are as in a store.Change.
	Space, Path string
	Note        bool
}

// Edit gives the file what edit makes of its content, and returns the ID of
// the change, or 0 if there was none. If someone else saves the file
// meanwhile, edit runs again on what they saved.
func (f File) Edit(origin store.Origin, edit func(old string) (string, error)) (id int64, err error) {
	for attempt := range 50 {
		if id, err = f.edit(origin, edit); !errors.Is(err, disk.ErrChanged) {
			break
		}
		time.Sleep(time.Duration(attempt) * time.Millisecond)
	}
	return id, err
}

func (f File) edit(origin store.Origin, edit func(string) (string, error)) (int64, error) {
	old, info, err := f.read()
	if err != nil {
		return 0, err
	}
	if _, err := f.notice(old, info); err != nil {
		return 0, err
	}
	content, err := edit(old)
	switch {
	case err != nil || content == old && (info != nil || f.Note):
		return 0, err
	case info != nil && info.Mode().Perm()&0o200 == 0: // replacing the file would get round its mode
		return 0, fmt.Errorf("%s is read-only", f.Name)
	}
	// The record comes first, so that no crash loses the old content.
	change := f.change(origin, old, content)
	change.Created = info == nil
	if err := f.Log.RecordChange(&change, content); err != nil {
		return 0, err
	}
	perm := fs.FileMode(0o644)
	if f.Note {
		perm = 0o600
	}
	if err := disk.Swap(f.Root, f.Name, old, content, perm); err != nil {
		return 0, errors.Join(err, f.Log.WithdrawChange(&change, old))
	}
	if f.Note && origin.Cause != store.ByTool { // a tool's call has its own row
		f.Log.Audit(store.AuditRow{
			Time: change.Time, Conversation: origin.Conversation, Action: store.ActionMemory, Name: string(origin.Cause), Outcome: store.OutcomeSuccess,
			Arguments: store.AuditArguments(struct {
				Change int64 `json:"change"`
			}{change.ID}),
		})
	}
	return change.ID, nil
}

// read returns the file's bytes, and nil for the info of a missing one.
func (f File) read() (string, fs.FileInfo, error) {
	info, err := f.Root.Stat(f.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	if err == nil {
		err = disk.Plain(info)
	}
	if err != nil {
		return "", nil, err
	}
	if info.Size() > MaxFile {
		return "", nil, fmt.Errorf("%s is over %d MiB, too large to change so that it can be undone", f.Name, MaxFile>>20)
	}
	data, err := f.Root.ReadFile(f.Name)
	return string(data), info, err
}

// Notice records what was done to a note by hand since its last change, and
// returns how many of its changes were the owner's own.
func (f File) Notice() (byHand int, err error) {
	content, info, err := f.read()
	if err != nil {
		return 0, err
	}
	return f.notice(content, info)
}

func (f File) notice(content string, info fs.FileInfo) (int, error) {
	if !f.Note {
		return 0, nil
	}
	last, err := f.Log.Snapshot(f.Space, f.Path)
	if err != nil || last.Content == content {
		return last.ByHand, err
	}
	change := f.change(store.Origin{Cause: store.ByHand}, last.Content, content)
	if change.Created = !last.Known; info != nil {
		change.Time = info.ModTime()
	}
	return last.ByHand + 1, f.Log.RecordChange(&change, content)
}

// change describes an edit by the whole lines that differ. One that only
// removes takes in a neighbouring line, by which undoing finds the place.
func (f File) change(origin store.Origin, old, content string) store.Change {
	start, end := 0, 0
	for start < min(len(old), len(content)) && old[start] == content[start] {
		start++
	}
	start = strings.LastIndexByte(old[:start], '\n') + 1
	for end < min(len(old), len(content))-start && old[len(old)-1-end] == content[len(content)-1-end] {
		end++
	}
	startsLine := func(s string) bool { return len(s)-end == start || s[len(s)-end-1] == '\n' }
	for end > 0 && (!startsLine(old) || !startsLine(content)) {
		end--
	}
	for strings.TrimSpace(content[start:len(content)-end]) == "" && start+end > 0 {
		if start > 0 {
			start = strings.LastIndexByte(old[:start-1], '\n') + 1
		} else {
			_, rest, _ := strings.Cut(content[len(content)-end:], "\n")
			end = len(rest)
		}
	}
	return store.Change{
		Time: time.Now(), Space: f.Space, Path: f.Path, Note: f.Note, Origin: origin,
		At: start, Removed: old[start : len(old)-end], Added: content[start : len(content)-end],
	}
}

// Revert returns content without the change. Later edits elsewhere in the file stay.
func Revert(c store.Change, content string) (string, error) {
	at := c.At
	if at > len(content) || !strings.HasPrefix(content[at:], c.Added) || c.Added == "" && content != "" {
		if at = strings.Index(content, c.Added); at < 0 || at != strings.LastIndex(content, c.Added) {
			return "", fmt.Errorf("the same lines of %s have changed since; undo the later change first, or edit the file", c.Path)
		}
	}
	return content[:at] + c.Removed + content[at+len(c.Added):], nil
}

// Content returns the file's bytes, which are none for a missing one.
func (f File) Content() (string, error) {
	content, _, err := f.read()
	return content, err
}

// Undo reverts a change of this file, as a change of its own. A file that the
// change created is removed, unless something has been added to it.
func (f File) Undo(c store.Change, origin store.Origin) (id int64, err error) {
	var left string
	id, err = f.Edit(origin, func(content string) (_ string, err error) {
		left, err = Revert(c, content)
		return left, err
	})
	if err == nil && c.Created && left == "" {
		if err = f.Root.Remove(f.Name); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		return 0, err
	}
	return id, f.Log.MarkUndone(c.ID)
}
