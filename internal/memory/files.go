package memory

import (
	"errors"
	"hash/fnv"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/memory/index"
)

// stampOf tells one edition of a file from another. It is never zero.
func stampOf(name string, info fs.FileInfo) int64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // hashes never fail
	mixed := (h.Sum64() ^ uint64(info.ModTime().UnixNano())) * 0x9e3779b97f4a7c15
	return int64((mixed^mixed>>29+uint64(info.Size()))*0xbf58476d1ce4e5b9) | 1
}

// A listing is the Markdown files and the folders of a space, with their stamps.
type listing struct {
	files, folders map[string]int64
	digest         int64
}

// list walks the space's folder, leaving out hidden names and symbolic links.
// It calls enter before it reads a folder, and stops at an error of enter.
func list(top string, enter func(dir string) error) (listing, error) {
	l := listing{files: map[string]int64{}, folders: map[string]int64{}}
	var walk func(string) error
	walk = func(folder string) error {
		dir := filepath.Join(top, folder)
		info, err := os.Stat(dir)
		if err != nil {
			return err
		}
		if err := enter(dir); err != nil {
			return err
		}
		l.folders[folder] = stampOf(folder, info)
		children, err := os.ReadDir(dir)
		for _, child := range children {
			name := path.Join(folder, child.Name())
			switch {
			case strings.HasPrefix(child.Name(), "."):
			case child.IsDir():
				if err := walk(name); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
					return err
				}
			case child.Type().IsRegular() && isMarkdown(name):
				if info, err := child.Info(); err == nil {
					l.files[name] = stampOf(name, info)
					l.digest += l.files[name]
				}
			}
		}
		return err
	}
	if err := walk("."); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l, err
	}
	return l, nil
}

// indexFiles brings the index in line with the space's folder.
func (s *space) indexFiles() (err error) {
	s.watch.begin()
	found, err := list(s.folder, func(dir string) error { s.watch.add(dir); return s.life.Err() })
	defer func() { s.watch.end(len(found.files), found.digest, err) }()
	if err != nil {
		return err
	}
	var marks index.Marks
	var known map[string]int64
	err = s.index.Read(func(v *index.View) (err error) {
		if marks = v.Marks(); marks.Digest != found.digest {
			known, err = v.Stamps()
		}
		return err
	})
	if err != nil || marks.Digest == found.digest && (len(found.files) <= fewFiles || maps.Equal(marks.Folders, found.folders)) {
		return err
	}
	var changed []string
	if known != nil {
		for name, stamp := range found.files {
			if known[name] != stamp {
				changed = append(changed, name)
			}
		}
		for name := range known {
			if found.files[name] == 0 {
				changed = append(changed, name)
			}
		}
	}
	slices.Sort(changed)
	for {
		err = s.index.Write(func(w *index.Writer) error {
			done, err := s.writeFiles(w, changed, found.files)
			if changed = changed[done:]; len(changed) == 0 {
				w.Marks.Files, w.Marks.Folders = len(found.files), found.folders
			}
			return err
		})
		if err != nil || len(changed) == 0 {
			return err
		}
		if err = s.life.Err(); err != nil {
			return err
		}
	}
}

// writeFiles indexes the first of the named files, a batch's worth, and
// returns how many. A file with no stamp is removed.
func (s *space) writeFiles(w *index.Writer, names []string, stamps map[string]int64) (int, error) {
	root, err := os.OpenRoot(s.folder)
	if err == nil {
		defer root.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	added := 0
	for i, name := range names {
		if added >= 4*batchSize {
			return i, nil
		}
		var entries []index.Entry
		if stamps[name] != 0 && root != nil {
			content, err := readNote(root, name)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				slog.Warn("a note is left out of memory searches", "space", s.name, "error", err)
			}
			entries = noteEntries(name, content, s.opts.Location)
		}
		if err := w.ReplaceFile(name, stamps[name], entries); err != nil {
			return 0, err
		}
		added += len(entries) + 1
	}
	return len(names), nil
}

// fewFiles is how many files a turn can afford to stat.
const fewFiles = 1500

// foldersChanged reports whether a file was added, removed or saved by
// renaming since the marks were made. It does not see a file written in place.
func (s *space) foldersChanged(marks index.Marks) bool {
	for folder, stamp := range marks.Folders {
		if info, err := os.Stat(filepath.Join(s.folder, folder)); err != nil || stampOf(folder, info) != stamp {
			return true
		}
	}
	return false
}
