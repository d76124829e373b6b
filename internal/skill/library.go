package skill

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/disk"
)

//go:embed builtin
var builtIn embed.FS

// A Library is a home's skills. It reads the disk whenever it is asked and at
// no other time, so there is nothing to reload. It is safe for concurrent use.
type Library struct {
	Home config.Home
	// Env looks up a variable, and Access says which of them commands get.
	Env    func(name string) string
	Access func() config.Access
	// Writable, if set, reports whether the agent can change a path.
	Writable func(path string) bool
}

// A folder is where a skill is, found without reading it.
type folder struct {
	name, dir string
	builtIn   bool
}

// maxDepth is how far below the top a skill is looked for, as in CATEGORY/NAME.
const maxDepth = 5

// walk lists the folders below dir that hold a SKILL.md, the shallowest first.
func walk(tree fs.FS, skip func(name string) bool) (dirs []string) {
	level, seen := []string{"."}, 0
	for depth := 0; depth <= maxDepth; depth++ {
		var next []string
		for _, dir := range level {
			if seen++; seen > 50_000 { // links can lead in circles
				return dirs
			}
			entries, err := fs.ReadDir(tree, dir)
			if dir != "." && (mainIn(entries) != "" || os.IsPermission(err) || os.IsNotExist(err)) {
				dirs = append(dirs, dir)
				continue
			}
			for _, entry := range entries {
				if (entry.IsDir() || entry.Type()&fs.ModeSymlink != 0) && entry.Name() != "node_modules" && !skip(entry.Name()) {
					next = append(next, path.Join(dir, entry.Name()))
				}
			}
		}
		level = next
	}
	return dirs
}

// folders lists the owner's skills, then the built-in ones that those do not override.
func (l *Library) folders() (found []folder) {
	for _, dir := range walk(os.DirFS(l.Home.Skills()), func(name string) bool { return name[0] == '.' }) {
		found = append(found, folder{name: cmp.Or(slug(path.Base(dir)), "skill"), dir: filepath.Join(l.Home.Skills(), dir)})
	}
	entries, _ := builtIn.ReadDir("builtin") // it is in the binary
	for _, entry := range entries {
		if !slices.ContainsFunc(found, func(f folder) bool { return f.name == entry.Name() }) {
			found = append(found, folder{entry.Name(), filepath.Join(l.Home.BuiltInSkills(), entry.Name()), true})
		}
	}
	return found
}

func (f folder) files() fs.FS {
	if f.builtIn {
		files, _ := fs.Sub(builtIn, "builtin/"+f.name) // the name is valid
		return files
	}
	return os.DirFS(f.dir)
}

// List returns every skill by name, broken ones and drafts too.
func (l *Library) List() []Skill {
	var skills []Skill
	first := map[string]string{}
	for _, f := range l.folders() {
		s := l.load(f)
		if dir, taken := first[f.name]; taken {
			s.State, s.Problem = Broken, dir+" has the same name; rename one"
		} else {
			first[f.name] = f.dir
		}
		skills = append(skills, s)
	}
	skills = append(skills, l.drafts()...)
	slices.SortStableFunc(skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return skills
}

func (l *Library) find(name string) (folder, error) {
	for _, f := range l.folders() {
		if f.name == slug(name) {
			return f, nil
		}
	}
	return folder{}, fmt.Errorf("no skill is named %q; `weft skills` lists them", name)
}

// Get returns one skill, and its instructions.
func (l *Library) Get(name string) (Skill, string, error) {
	f, err := l.find(name)
	if err != nil {
		return Skill{}, "", err
	}
	s := l.load(f)
	return s, s.body, nil
}

func (l *Library) load(f folder) Skill {
	s := read(f.files(), f.name)
	if s.Dir, s.Source = f.dir, Own; f.builtIn {
		s.Source = BuiltIn
	} else if s.State == Ready {
		l.checkPin(&s)
	}
	if s.State == Ready && s.Source == Own && l.Writable != nil && l.Writable(filepath.Join(f.dir, mainFile)) {
		s.State, s.Problem = Broken, "it is a link to a folder that the agent can change; copy it with `weft skills install`"
	}
	if s.State == Ready {
		l.checkNeeds(&s)
	}
	return s
}

func (l *Library) checkNeeds(s *Skill) {
	var missing []string
	needs, access := s.Requires, l.Access()
	have := func(program string) bool { _, err := exec.LookPath(program); return err == nil }
	if len(needs.Systems) > 0 && !slices.Contains(needs.Systems, runtime.GOOS) {
		missing = append(missing, "the system "+strings.Join(needs.Systems, " or "))
	}
	for _, program := range slices.DeleteFunc(slices.Clone(needs.Programs), have) {
		missing = append(missing, "the program "+program)
	}
	if len(needs.AnyProgram) > 0 && !slices.ContainsFunc(needs.AnyProgram, have) {
		missing = append(missing, "one of the programs "+strings.Join(needs.AnyProgram, " or "))
	}
	for _, name := range needs.Variables {
		if l.Env(name) == "" {
			missing = append(missing, fmt.Sprintf("the variable %s (`weft secret set %[1]s`)", name))
		} else if len(access.Secrets[name]) == 0 && !slices.Contains(access.Env, name) {
			s.Notes = append(s.Notes, fmt.Sprintf("commands do not get %s yet: `weft config set access.secrets.%[1]s HOST`, or list it in access.env if it is no secret", name))
		}
	}
	if len(missing) > 0 {
		s.State, s.Problem = Missing, "needs "+strings.Join(missing, ", ")
	}
}

// Folders lists what commands and the file tools may read, for the skills' sake.
func (l *Library) Folders() []string {
	dirs := []string{l.Home.Skills(), l.Home.BuiltInSkills()}
	entries, _ := os.ReadDir(l.Home.Skills()) // there may be none
	for _, entry := range entries {
		if link := filepath.Join(l.Home.Skills(), entry.Name()); entry.Type()&fs.ModeSymlink != 0 {
			if inside, _ := os.ReadDir(link); mainIn(inside) != "" && (l.Writable == nil || !l.Writable(link)) {
				dirs = append(dirs, link)
			}
		}
	}
	return dirs
}

// unpack puts a built-in skill's files on disk, where they differ.
func (f folder) unpack() error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(f.files(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(f.files(), name)
		if old, _ := root.ReadFile(name); err != nil || string(old) == string(data) {
			return err
		}
		return disk.Replace(root, name, data, 0o700)
	})
}
