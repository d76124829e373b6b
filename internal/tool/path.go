package tool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/config"
)

// A place is a path with its links followed: a name below the deepest folder
// that exists. Places are compared by the identity of their folders, so another
// spelling or letter case of a folder is the same folder.
type place struct {
	dir     string
	name    string
	lineage []fs.FileInfo // the thing itself if it exists, then each folder above it
	dirInfo fs.FileInfo
}

func (p place) String() string { return filepath.Join(p.dir, p.name) }

// locate finds the place that the model's path names.
func (p Policy) locate(path string) (place, error) {
	if !filepath.IsAbs(path) && path != "~" && !strings.HasPrefix(path, "~/") {
		path = filepath.Join(p.Workspace, path)
	}
	at, err := resolve(path)
	if err != nil {
		return place{}, err
	}
	if at.within(p.Home) && !at.within(p.HomeWorkspace) {
		return place{}, refuse("Weft's own settings, secrets and memory are not open to this tool")
	}
	return at, nil
}

func resolve(path string) (place, error) {
	path, err := config.ExpandPath(path)
	if err != nil {
		return place{}, err
	}
	at := place{name: "."}
	for {
		if at.dir, err = filepath.EvalSymlinks(path); err == nil {
			break
		}
		if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
			return place{}, fmt.Errorf("%s: %w", path, err)
		}
		if _, err := os.Lstat(path); err == nil {
			return place{}, fmt.Errorf("%s is a link to something that does not exist", path)
		}
		path, at.name = filepath.Dir(path), filepath.Join(filepath.Base(path), at.name)
	}
	for path = at.dir; ; path = filepath.Dir(path) {
		info, err := os.Lstat(path)
		if err != nil {
			return place{}, err
		}
		if at.lineage = append(at.lineage, info); path == filepath.Dir(path) {
			break
		}
	}
	if at.dirInfo = at.lineage[0]; !at.dirInfo.IsDir() {
		at.dir, at.name, at.dirInfo = filepath.Dir(at.dir), filepath.Join(filepath.Base(at.dir), at.name), at.lineage[1]
	}
	return at, nil
}

func (p place) within(folder string) bool {
	info, err := os.Stat(folder)
	return err == nil && slices.ContainsFunc(p.lineage, func(above fs.FileInfo) bool { return os.SameFile(above, info) })
}

// permits reports whether the place may be used without asking.
func (p Policy) permits(at place, write bool) bool {
	if at.within(p.Workspace) {
		return true
	}
	for folder, mode := range p.Paths {
		if folder, err := config.ExpandPath(folder); err == nil && (mode == "write" || !write) && at.within(folder) {
			return true
		}
	}
	return false
}

// open opens the place's folder, and makes sure that it is still the one that was judged.
func (p place) open() (*os.Root, error) {
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return nil, err
	}
	info, err := root.Stat(".")
	top, _, _ := strings.Cut(filepath.ToSlash(p.name), "/")
	below, _ := root.Lstat(top)
	if err != nil || !os.SameFile(info, p.dirInfo) || below != nil && below.Mode()&fs.ModeSymlink != 0 {
		root.Close()
		return nil, refuse("%s changed while the call was being checked", p)
	}
	return root, nil
}
