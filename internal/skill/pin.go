package skill

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/text"
)

// A pin is an installed skill as the owner accepted it.
type pin struct {
	Source string `json:"source"`
	// Files gives the SHA-256 of each.
	Files map[string]string `json:"files"`
}

func (l *Library) pinPath(name string) string {
	return filepath.Join(l.Home.Skills(), ".pins", name+".json")
}

// litter is what systems leave in a folder, which is no part of a skill.
func litter(name string) bool {
	return name == ".git" || name == ".DS_Store" || name == "__MACOSX" || name == "Thumbs.db"
}

// eachFile visits all that belongs to a skill and is no folder, so that what is installed is what is pinned.
func eachFile(tree fs.FS, visit func(name string, entry fs.DirEntry) error) error {
	return fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case litter(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case litter(entry.Name()) || entry.IsDir():
			return nil
		}
		return visit(name, entry)
	})
}

func checksums(dir string) (map[string]string, error) {
	sums, tree := map[string]string{}, os.DirFS(dir)
	err := eachFile(tree, func(name string, entry fs.DirEntry) error {
		if !entry.Type().IsRegular() {
			return fmt.Errorf("%s is not a plain file, so it cannot be pinned", name)
		}
		file, err := tree.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		sum := sha256.New()
		_, err = io.Copy(sum, file)
		sums[name] = fmt.Sprintf("%x", sum.Sum(nil))
		return err
	})
	return sums, err
}

// differences names the files in which now departs from was.
func differences(was, now map[string]string) (changes []string) {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if was[name] == "" {
			changes = append(changes, name+" is new")
		} else if was[name] != now[name] {
			changes = append(changes, name+" has changed")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if now[name] == "" {
			changes = append(changes, name+" is gone")
		}
	}
	return changes
}

func (l *Library) readPin(name string) (p pin, err error) {
	data, err := os.ReadFile(l.pinPath(name))
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	return p, err
}

func (l *Library) checkPin(s *Skill) {
	p, err := l.readPin(s.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	s.Source = p.Source
	now, unread := checksums(s.Dir)
	changes := differences(p.Files, now)
	if err = errors.Join(err, unread); err != nil {
		changes = []string{err.Error()}
	}
	if len(changes) > 0 {
		s.State = Changed
		s.Problem = fmt.Sprintf("since it was installed, %s; see `weft skills review %s`", text.Line(strings.Join(changes, ", "), 300), s.Name)
	}
}

func (l *Library) writePin(name string, p pin) error {
	if err := os.MkdirAll(filepath.Dir(l.pinPath(name)), 0o700); err != nil {
		return err
	}
	return disk.Update(l.pinPath(name), l.Home.EditLock(), func([]byte) ([]byte, error) { return json.MarshalIndent(p, "", "  ") })
}

// Remove deletes one of the owner's skills. Of a link it removes only the link.
func (l *Library) Remove(name string) error {
	f, err := l.find(name)
	if err != nil {
		return err
	}
	if f.builtIn {
		return fmt.Errorf("%s is built in; a skill of yours with that name takes its place", f.name)
	}
	if err := os.RemoveAll(f.dir); err != nil {
		return err
	}
	return os.RemoveAll(l.pinPath(f.name))
}
