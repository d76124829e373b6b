package tool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/disk"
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
	at, err := resolve(p.anchored(path))
	if err = cmp.Or(p.checkWorkspace(), err); err != nil {
		return place{}, err
	}
	if at.within(p.hidden()...) && !at.within(p.Home.Workspace()) {
		return place{}, refuse("Weft's own settings, secrets and memory are not open to this tool")
	}
	return at, nil
}

// checkWorkspace refuses a workspace that is reached through a link which a command could have made.
func (p Policy) checkWorkspace() error {
	for link := p.Workspace; link != filepath.Dir(link); link = filepath.Dir(link) {
		if info, err := os.Lstat(link); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			continue
		}
		holder, err := resolve(filepath.Dir(link))
		if err != nil {
			return err
		}
		for folder, mode := range p.Access().Paths {
			if folder, _ := config.ExpandPath(folder); mode == "write" && holder.within(folder) && !holder.within(p.hidden()...) {
				return refuse("the workspace is reached through %s, a link in a folder that commands may change; the owner can name the folder that it leads to instead", link)
			}
		}
	}
	return nil
}

func (p Policy) anchored(path string) string {
	if !filepath.IsAbs(path) && path != "~" && !strings.HasPrefix(path, "~/") {
		return filepath.Join(p.Workspace, path)
	}
	return path
}

func (p Policy) skills() []string {
	if p.Skills == nil {
		return nil
	}
	return p.Skills()
}

// inSkill finds the place that the model's path names, if that is in a skill's folder.
func (p Policy) inSkill(path string) (place, bool) {
	at, err := resolve(p.anchored(path))
	return at, err == nil && at.within(p.skills()...)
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

// within reports whether the place is in any of the folders.
func (p place) within(folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		info, err := os.Stat(folder)
		return err == nil && slices.ContainsFunc(p.lineage, func(above fs.FileInfo) bool { return os.SameFile(above, info) })
	})
}

// hidden lists the home, and where the links in it lead: people keep a .env or a system.md among their dotfiles.
func (p Policy) hidden() []string {
	paths := []string{string(p.Home)}
	entries, _ := os.ReadDir(paths[0]) // a home that cannot be read has no links to follow
	for _, entry := range entries {
		if path := filepath.Join(paths[0], entry.Name()); entry.Type()&fs.ModeSymlink != 0 && path != p.Home.Workspace() && path != p.Home.Skills() {
			paths = append(paths, path)
		}
	}
	return paths
}

// folders lists access.paths by mode. It leaves out a path that lies in a
// writable one, where a command could have swapped it for a link to anywhere.
func (p Policy) folders() (read, write []string) {
	for folder, mode := range p.Access().Paths {
		folder, err := config.ExpandPath(folder)
		if err == nil {
			_, err = p.locate(folder)
		}
		if err == nil && mode == "write" {
			write = append(write, folder)
		} else if err == nil {
			read = append(read, folder)
		}
	}
	writable := append([]string{p.Workspace}, write...)
	nested := func(folder string) bool {
		return folder != filepath.Dir(folder) && disk.WithinAny(filepath.Dir(folder), writable)
	}
	return slices.DeleteFunc(read, nested), slices.DeleteFunc(write, nested)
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
