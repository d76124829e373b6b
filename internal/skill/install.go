package skill

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/weft/internal/text"
)

// The limits of one installation.
const (
	maxBytes = 256 << 20
	maxFiles = 20_000
)

// An Offer is a skill that waits for the owner's yes, with what it asks for.
type Offer struct {
	Skill
	Files []string `json:"files"`
	// Scripts are the files that are programs, and Hosts those that any file mentions.
	Scripts []string `json:"scripts,omitempty"`
	Hosts   []string `json:"hosts,omitempty"`
	// Replaces is the folder of the skill that has this name now, and Changes how this one differs.
	Replaces string   `json:"replaces,omitempty"`
	Changes  []string `json:"changes,omitempty"`

	sums map[string]string
}

// Instructions returns the text of SKILL.md below its front matter.
func (s Skill) Instructions() string { return s.body }

// An allowance is what an installation has left of its limits.
type allowance struct{ bytes, files int64 }

func newAllowance() *allowance { return &allowance{maxBytes, maxFiles} }

// save writes a file below root, keeping only whether it may be run.
func (a *allowance) save(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	if a.files--; a.files < 0 {
		return fmt.Errorf("there are over %d files", maxFiles)
	}
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600|mode&0o100)
	if err != nil {
		return err
	}
	n, err := io.Copy(file, io.LimitReader(content, a.bytes+1))
	if a.bytes -= n; a.bytes < 0 {
		err = fmt.Errorf("the files take over %d MiB", maxBytes>>20)
	}
	return errors.Join(err, file.Close())
}

// copyTo copies a folder's plain files, and names the rest.
func (a *allowance) copyTo(dir string, from fs.FS) (left []string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	err = eachFile(from, func(name string, entry fs.DirEntry) error {
		if !entry.Type().IsRegular() {
			left = append(left, name+" was left out, as it is a link or a device")
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		file, err := from.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return a.save(root, name, info.Mode(), file)
	})
	return left, err
}

// stage copies the skills of a tree, or those named in only, into dir. What the
// owner is shown, and then accepts, is that copy.
func (l *Library) stage(dir string, tree fs.FS, source, name string, only []string) (offers []Offer, err error) {
	found := walk(tree, litter)
	if top, _ := fs.ReadDir(tree, "."); mainIn(top) != "" {
		found = []string{"."}
	}
	var names []string
	room := newAllowance()
	for i, at := range found {
		files, err := fs.Sub(tree, at)
		if err != nil {
			return nil, err
		}
		if at != "." {
			name = path.Base(at)
		}
		name = cmp.Or(read(files, "").Name, slug(name), "skill")
		seen := slices.Contains(names, name) // collections keep copies for several agents
		if names = append(names, name); seen || len(only) > 0 && !slices.Contains(only, name) {
			continue
		}
		staged := filepath.Join(dir, fmt.Sprint(i))
		left, err := room.copyTo(staged, files)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		offer, err := l.offer(staged, name, source)
		if err != nil {
			return nil, err
		}
		offer.Notes = append(offer.Notes, left...)
		offers = append(offers, offer)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s holds no SKILL.md", source)
	}
	for _, wanted := range only {
		if !slices.Contains(names, wanted) {
			return nil, fmt.Errorf("%s has no skill named %s; the nearest is %s", source, wanted, text.Nearest(wanted, names))
		}
	}
	return offers, nil
}

var hostPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`https?://([A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)`) })

func (l *Library) offer(dir, name, source string) (o Offer, err error) {
	o.Skill = read(os.DirFS(dir), name)
	if o.Dir, o.Source = dir, source; o.State == Ready {
		l.checkNeeds(&o.Skill)
	}
	if o.sums, err = checksums(dir); err != nil {
		return o, err
	}
	o.Files = slices.Sorted(maps.Keys(o.sums))
	hosts := map[string]bool{}
	for _, file := range o.Files {
		data, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			return o, err
		}
		if strings.HasPrefix(string(data), "#!") || strings.HasPrefix(string(data), "\x7fELF") ||
			slices.Contains(strings.Fields(".sh .bash .py .js .mjs .cjs .ts .rb .pl .ps1 .bat .exe"), path.Ext(file)) {
			o.Scripts = append(o.Scripts, file)
		}
		for _, match := range hostPattern().FindAllSubmatch(data, 1000) {
			hosts[strings.ToLower(string(match[1]))] = true
		}
	}
	o.Hosts = slices.Sorted(maps.Keys(hosts))
	if f, err := l.find(name); err == nil && f.dir != dir {
		if o.Replaces = f.dir; f.builtIn {
			o.Replaces = BuiltIn
		} else if now, err := checksums(f.dir); err == nil {
			o.Changes = differences(now, o.sums)
		}
	}
	return o, nil
}

// Review offers a skill as it is on disk now, or the draft with that ID or name.
func (l *Library) Review(name string) (Offer, error) {
	if draft, ok := l.draft(name); ok {
		o, err := l.offer(draft.Dir, draft.Name, drafted)
		o.ID = draft.ID
		return o, err
	}
	f, err := l.find(name)
	if err != nil {
		return Offer{}, err
	}
	if f.builtIn {
		return Offer{}, fmt.Errorf("%s is built in, and needs no review", f.name)
	}
	p, _ := l.readPin(f.name) // without one, every file is new
	o, err := l.offer(f.dir, f.name, cmp.Or(p.Source, f.dir))
	o.Changes = differences(p.Files, o.sums)
	return o, err
}

// Accept puts an offer in force, and pins exactly what it showed. A skill that
// it replaces is kept in .replaced, until the next of that name.
func (l *Library) Accept(o Offer) error {
	if o.State == Broken {
		return fmt.Errorf("%s: %s", o.Name, o.Problem)
	}
	target := filepath.Join(l.Home.Skills(), o.Name)
	f, err := l.find(o.Name)
	exists := err == nil && !f.builtIn
	if exists {
		target = f.dir
	} else if _, err := os.Lstat(target); err == nil {
		return fmt.Errorf("%s is in the way, and is no skill; move it", target)
	}
	// The pin comes first, so that a crash cannot leave the skill without one.
	if err := l.writePin(o.Name, pin{o.Source, o.sums}); err != nil || o.Dir == target {
		return err
	}
	if exists {
		kept := filepath.Join(l.Home.Skills(), ".replaced", o.Name)
		if err := errors.Join(os.RemoveAll(kept), os.MkdirAll(filepath.Dir(kept), 0o700), os.Rename(target, kept)); err != nil {
			return err
		}
	}
	return os.Rename(o.Dir, target)
}
