package mcp

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/weft/internal/config"
	"example.com/weft/internal/disk"
	"example.com/weft/internal/text"
)

// Needs are guesses at what a local server needs, for the owner to decide on.
type Needs struct {
	// Code is where its program lies, and Data the other folders that its arguments name.
	Code, Data []string
	// Hosts are where its launcher downloads it from.
	Hosts []string
	// Variables are those that its source reads, and Scanned how many files were read to find them.
	Variables []string
	Scanned   int
}

// mentioned lists the files and folders that an entry's command line names.
func mentioned(entry config.MCPServer) (paths []string) {
	for _, arg := range append([]string{entry.Command}, entry.Args...) {
		if _, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "-") {
			arg = value
		}
		if !filepath.IsAbs(arg) && entry.Cwd != "" && arg != "" {
			arg = filepath.Join(entry.Cwd, arg)
		}
		if _, err := os.Stat(arg); err == nil && filepath.IsAbs(arg) {
			paths = append(paths, filepath.Clean(arg))
		}
	}
	return paths
}

// project returns the nearest folder around a file that has a manifest, or else the file.
func project(file string) string {
	user, _ := os.UserHomeDir() // without one, the depth alone ends the search
	for dir, depth := filepath.Dir(file), 0; depth < 4 && !disk.Within(user, dir); dir, depth = filepath.Dir(dir), depth+1 {
		for _, manifest := range strings.Fields("package.json pyproject.toml requirements.txt pyvenv.cfg go.mod tars-extension.json gemini-extension.json") {
			if _, err := os.Stat(filepath.Join(dir, manifest)); err == nil {
				return dir
			}
		}
	}
	return file
}

// Guess looks at an entry and its source. It runs nothing, and reads no variable's value from there.
func (m *Servers) Guess(name string, written config.MCPServer) (n Needs) {
	entry, _ := m.expand(written)
	sources := []string{entry.Cwd}
	for _, path := range mentioned(entry) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			n.Data = append(n.Data, path)
			continue
		}
		if real, err := filepath.EvalSymlinks(path); err == nil && strings.Contains(real, "node_modules") {
			path = real
		}
		code := project(path)
		sources = append(sources, code)
		if before, _, ok := strings.Cut(code, "node_modules"); ok { // what it imports lies beside it
			code = before + "node_modules"
		}
		if !disk.WithinAny(code, append([]string{"/usr", "/bin", entry.Cwd}, n.Code...)) {
			n.Code = append(n.Code, code)
		}
	}
	switch strings.TrimSuffix(filepath.Base(entry.Command), ".cmd") {
	case "npx", "bunx", "pnpx":
		n.Hosts = []string{"registry.npmjs.org"}
		if at := slices.IndexFunc(entry.Args, func(arg string) bool { return arg != "" && arg[0] != '-' }); at >= 0 {
			unversioned, _, _ := strings.Cut(entry.Args[at][1:], "@")
			cached, _ := filepath.Glob(filepath.Join(m.private(name), "home", ".npm", "_npx", "*", "node_modules", entry.Args[at][:1]+unversioned))
			sources = append(sources, cached...)
		}
	case "uvx", "uv", "pipx":
		n.Hosts = []string{"pypi.org", "files.pythonhosted.org"}
	}
	names := map[string]bool{}
	for _, source := range slices.Compact(slices.Sorted(slices.Values(sources))) {
		n.Scanned += scan(source, names)
	}
	for _, given := range append(strings.Fields("PATH HOME TMPDIR TEMP TMP LANG TZ TERM PWD USER USERPROFILE"), slices.Collect(maps.Keys(written.Env))...) {
		delete(names, given)
	}
	n.Variables = slices.Sorted(maps.Keys(names))
	return n
}

var reads = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\benv\??\.|(?:\b(?:env|environ|ENV)(?:\[|\.(?:get|fetch)\()|\b(?:[gG]etenv|LookupEnv|env::var)\()\s*["'` + "`" + `])([A-Z][A-Z0-9_]+)\b` +
		`|\{([^{}]{1,500})\}\s*=\s*process\.env\b`)
})

var variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|,)\s*([A-Z][A-Z0-9_]+)\b`) })

// scan adds the variables that the source files below root read, and counts those files.
func scan(root string, names map[string]bool) (files int) {
	const maxVisited, maxSize = 20_000, 8 << 20
	visited := 0
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // what cannot be read suggests nothing
		switch visited++; {
		case err != nil || visited > maxVisited:
			return fs.SkipAll
		case entry.IsDir() && path != root && (entry.Name()[0] == '.' || slices.Contains([]string{"node_modules", "venv", "site-packages"}, entry.Name())):
			return fs.SkipDir
		case !entry.Type().IsRegular() || path != root && !slices.Contains(strings.Fields(".js .mjs .cjs .ts .mts .py .go .rs .rb .java"), filepath.Ext(path)):
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Size() <= maxSize {
			data, _ := os.ReadFile(path)
			files++
			for _, match := range reads().FindAllStringSubmatch(text.Decode(data), -1) {
				for _, name := range variable().FindAllStringSubmatch(match[1]+match[2], -1) {
					names[name[1]] = true
				}
			}
		}
		return nil
	})
	return files
}
