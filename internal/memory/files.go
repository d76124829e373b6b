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

// A listing is the notes, documents and folders of a space, with their stamps.
type listing struct {
	files, folders map[string]int64
	digest         int64
	// Among documents, unread are the folders that could not be listed, and other counts the files of other kinds.
	unread []error
	other  int
}

func newListing() listing { return listing{files: map[string]int64{}, folders: map[string]int64{}} }

func (l *listing) addFile(name string, stamp int64) {
	l.digest += stamp - l.files[name]
	l.files[name] = stamp
}

// list walks the space's folder, leaving out hidden names and symbolic links.
// It calls enter before it reads a folder, and stops at an error of enter.
func list(top string, enter func(dir string) error) (listing, error) {
	l := newListing()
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
					l.addFile(name, stampOf(name, info))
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

// indexFiles brings the index in line with the space's folder and its documents.
func (s *space) indexFiles() (err error) {
	s.watch.begin()
	enter := func(dir string) error { s.watch.add(dir); return s.life.Err() }
	found, err := list(s.folder, enter)
	if err == nil {
		err = s.listShelf(&found, enter)
	}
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
	documents := slices.DeleteFunc(slices.Clone(changed), func(name string) bool { return !isDocument(name) })
	if err := s.writeNotes(slices.DeleteFunc(changed, isDocument), found.files); err != nil {
		return err
	}
	err = s.writeDocuments(s.life, documents, found.files, func(_ string, failure error) {
		if failure != nil {
			slog.Warn("a document is left out of memory searches", "space", s.name, "error", failure)
		}
	})
	if err != nil || marks.Files == len(found.files) && (marks.Files <= fewFiles || maps.Equal(marks.Folders, found.folders)) {
		return err
	}
	return s.index.Write(func(w *index.Writer) error {
		w.Marks.Files, w.Marks.Folders = len(found.files), found.folders
		return nil
	})
}

func (s *space) writeNotes(names []string, stamps map[string]int64) error {
	for len(names) > 0 {
		var done int
		err := s.index.Write(func(w *index.Writer) (err error) {
			done, err = s.writeFiles(w, names, stamps)
			return err
		})
		if names = names[done:]; err == nil && len(names) > 0 {
			err = s.life.Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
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
		dir, now := folder, int64(0)
		if !isDocument(folder) {
			dir = filepath.Join(s.folder, folder)
		}
		if info, err := os.Stat(dir); err == nil {
			now = stampOf(folder, info)
		}
		if now != stamp {
			return true
		}
	}
	return false
}
