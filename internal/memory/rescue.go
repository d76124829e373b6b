package memory

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/weft/internal/disk"
)

// rescue carries over what an editor wrote to a note just as it was being
// replaced, and so to the file that went. That file is still open as replaced,
// and held old. It reports whether the editor's version took the note's place.
func (d *desk) rescue(name string, replaced *os.File, old, written string) (displaced bool, err error) {
	read := func() (string, error) {
		data, err := io.ReadAll(io.NewSectionReader(replaced, 0, maxNote+1))
		return string(data), err
	}
	if late, err := read(); err != nil || late == old {
		return false, err
	}
	time.Sleep(20 * time.Millisecond) // for the editor to finish
	late, err := read()
	if err != nil || late == "" {
		return false, err
	}
	name = filepath.FromSlash(name)
	if added, ok := strings.CutPrefix(late, old); ok {
		note, err := d.root.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return false, err
		}
		_, err = note.WriteString(added)
		return false, errors.Join(err, note.Sync(), note.Close())
	}
	if err = disk.Swap(d.root, name, written, late, 0o600); errors.Is(err, disk.ErrChanged) {
		err = nil // the editor has saved again
	}
	return true, err
}
