package memory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/ingest"
	"example.com/weft/internal/text"
)

// These lists are in a space's folder, so that its index can be built from nothing.
const (
	// shelfFile names the ingested files and folders, one to a line.
	shelfFile = "documents.txt"
	// withheldFile holds the hashes of the documents' passages that were forgotten.
	withheldFile = ".forgotten"
)

func listLines(data []byte) (lines []string) {
	for line := range strings.Lines(text.Decode(data)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func (s *space) readList(name string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(s.folder, name))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return listLines(data), err
}

func (s *space) editList(name string, change func([]string) ([]string, error)) error {
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return err
	}
	return disk.Update(filepath.Join(s.folder, name), filepath.Join(s.folder, ".lists.lock"), func(old []byte) ([]byte, error) {
		lines, err := change(listLines(old))
		return []byte(endLine(strings.Join(lines, "\n"))), err
	})
}

// shelf returns the ingested paths.
func (s *space) shelf() (paths []string, err error) {
	lines, err := s.readList(shelfFile)
	for _, line := range lines {
		if isDocument(line) {
			paths = append(paths, filepath.ToSlash(filepath.Clean(line)))
		} else {
			slog.Warn("a line that is not a full path is ignored", "file", filepath.Join(s.folder, shelfFile), "line", line)
		}
	}
	return paths, err
}

func passageHash(passage string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(passage))) }

func (s *space) withheld() (map[string]bool, error) {
	hashes, err := s.readList(withheldFile)
	set := make(map[string]bool, len(hashes))
	for _, hash := range hashes {
		set[hash] = true
	}
	return set, err
}

// within is disk.Within for names with forward slashes.
func within(name, top string) bool {
	return disk.Within(filepath.FromSlash(name), filepath.FromSlash(top))
}

// An Ingestion says what became of the files at a path.
type Ingestion struct {
	Path      string `json:"path"`
	Read      int    `json:"read"`
	Unchanged int    `json:"unchanged"`
	Dropped   int    `json:"dropped"`
	// Skipped says why each file or folder that it names could not be read.
	Skipped []string `json:"skipped"`
	// Other counts the files of other kinds, and the symbolic links.
	Other int `json:"other"`
}

func (n Ingestion) String() string {
	line := fmt.Sprintf("%s: %d read, %d unchanged, %d dropped, %d skipped", n.Path, n.Read, n.Unchanged, n.Dropped, len(n.Skipped))
	if n.Other > 0 {
		line += fmt.Sprintf("; %d left out as links or other kinds of file", n.Other)
	}
	return line
}

// Ingest makes the documents at path, a file or a folder, part of the space
// from now on. It returns once they can be found by their words.
func (m *Memory) Ingest(ctx context.Context, spaceName, path string, r Reporter) (n Ingestion, err error) {
	if path, err = m.ingestible(path); err != nil {
		return n, err
	}
	n = Ingestion{Path: path, Skipped: []string{}}
	skip := func(why error) {
		n.Skipped = append(n.Skipped, why.Error())
		r.warn(ctx, fmt.Errorf("skipped %w", why))
	}
	err = m.use(spaceName, func(s *space) error {
		found := newListing()
		if err := s.listDocuments(&found, path, func(string) error { return ctx.Err() }); err != nil {
			return err
		}
		for _, why := range found.unread {
			skip(why)
		}
		due, err := s.dueDocuments(path, found)
		if err != nil {
			return err
		}
		err = s.editList(shelfFile, func(paths []string) ([]string, error) {
			return slices.Compact(slices.Sorted(slices.Values(append(paths, path)))), nil
		})
		if err != nil {
			return err
		}
		n.Other, n.Unchanged = found.other, len(found.files)
		var done int64
		return s.writeDocuments(ctx, due, found.files, func(name string, failure error) {
			switch {
			case found.files[name] == 0:
				n.Dropped++
			case failure != nil:
				n.Unchanged--
				skip(failure)
			default:
				n.Unchanged--
				n.Read++
			}
			done++
			r.progress(Reading, done, int64(len(due)))
		})
	})
	return n, err
}

// ingestible returns the full form of a path that can be ingested.
func (m *Memory) ingestible(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("cannot ingest %s: %w", path, errors.Unwrap(err))
	}
	resolved := func(path string) string {
		target, _ := filepath.EvalSymlinks(path) // what does not exist holds nothing
		return filepath.ToSlash(target)
	}
	switch own := resolved(m.opts.Dir); {
	case own != "" && within(resolved(path), own):
		return "", fmt.Errorf("%s is among Weft's own notes, which need no ingesting", path)
	case !slices.Equal(listLines([]byte(path)), []string{path}):
		return "", fmt.Errorf("%q ends in a space, holds a line break or is not UTF-8; rename it", path)
	case !info.IsDir() && (!ingest.Supported(path) || !info.Mode().IsRegular()):
		_, err = ingest.Read(path)
	}
	return filepath.ToSlash(path), err
}

// dueDocuments returns the documents under top that are new, changed or gone,
// and those that gave no text, which are worth another try.
func (s *space) dueDocuments(top string, found listing) (due []string, err error) {
	shelf, err := s.shelf()
	if err != nil {
		return nil, err
	}
	err = s.index.Read(func(v *index.View) error {
		known, err := v.Stamps()
		if err != nil {
			return err
		}
		due = nil
		for name := range known {
			if within(name, top) && found.files[name] == 0 && !slices.Contains(shelf, name) {
				due = append(due, name)
			}
		}
		for name, stamp := range found.files {
			opening, err := v.Having(documentTag(name), 1)
			if err != nil {
				return err
			}
			if known[name] != stamp || len(opening) == 0 {
				due = append(due, name)
			}
		}
		return nil
	})
	slices.Sort(due)
	return due, err
}

// An Ingested is a file or folder that a space follows.
type Ingested struct {
	Path      string `json:"path"`
	Documents int    `json:"documents"`
	Missing   bool   `json:"missing"`
}

// Shelf lists what was ingested.
func (m *Memory) Shelf(ctx context.Context, spaceName string) ([]Ingested, error) {
	list := []Ingested{}
	err := m.use(spaceName, func(s *space) error {
		paths, err := s.shelf()
		for _, path := range paths {
			found := newListing()
			if err := s.listDocuments(&found, path, func(string) error { return ctx.Err() }); err != nil {
				return err
			}
			list = append(list, Ingested{path, len(found.files), found.folders[path] == 0})
		}
		return err
	})
	return list, err
}

// Unshelve takes an ingested path out of the space, and its text out of the index file.
func (m *Memory) Unshelve(ctx context.Context, spaceName, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	path = filepath.ToSlash(path)
	err = m.use(spaceName, func(s *space) error {
		return s.editList(shelfFile, func(paths []string) ([]string, error) {
			if at := slices.IndexFunc(paths, func(p string) bool { return filepath.Clean(p) == filepath.Clean(path) }); at >= 0 {
				return slices.Delete(paths, at, at+1), nil
			}
			if at := slices.IndexFunc(paths, func(p string) bool { return within(path, p) }); at >= 0 {
				return nil, fmt.Errorf("%s was ingested as part of %s; remove that, and ingest the parts to keep", path, paths[at])
			}
			return nil, fmt.Errorf("%s was not ingested; `weft memory ingest --list` shows what was", path)
		})
	})
	if err != nil {
		return err
	}
	return m.scrubIndex(ctx, spaceName)
}
