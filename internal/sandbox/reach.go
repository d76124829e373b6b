package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/disk"
)

// A reach is Rules with the system's folders added and all links followed.
type reach struct {
	read, write, hidden []string
	home, tmp           string
}

// system holds programs and their data, and nothing of the user's.
var system = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix/store /gnu/store /snap /proc
	/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm /var/cache/fontconfig /var/lib/dpkg /var/lib/texmf /var/lib/ca-certificates
	/System/Library /System/Cryptexes /System/Volumes/Preboot /Library/Developer /Library/Frameworks /Library/Java /Library/Apple
	/Applications/Xcode.app /private/var/db/timezone /private/var/db/dyld /private/var/select`)

func (r *Rules) resolve() (reach, error) {
	home, tmp := filepath.Join(r.Private, "home"), filepath.Join(r.Private, "tmp")
	for _, dir := range []string{home, tmp} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return reach{}, err
		}
	}
	write := slices.Concat([]string{home, tmp}, r.Write)
	to := reach{write: followed(write), hidden: followed(r.Hidden)}
	to.home, to.tmp = to.write[0], to.write[1]
	// A program folder that a command could change could be made a link to anywhere.
	programs := slices.DeleteFunc(programFolders(), func(dir string) bool {
		return disk.WithinAny(dir, slices.Concat(write, to.write, r.Read))
	})
	for _, dir := range followed(slices.Concat(system, programs)) {
		if !disk.WithinAny(dir, to.hidden) && !disk.WithinAny(dir, to.read) {
			to.read = append(to.read, dir)
		}
	}
	to.read = append(to.read, followed(r.Read)...)
	return to, nil
}

// followed resolves links, and leaves out what does not exist.
func followed(paths []string) (real []string) {
	for _, path := range paths {
		if path, err := filepath.EvalSymlinks(path); err == nil {
			real = append(real, path)
		}
	}
	return real
}

// programFolders lists the folders of PATH. Where one is the bin of an
// installation, such as a Python or a Node, that is listed whole.
func programFolders() (dirs []string) {
	user, _ := os.UserHomeDir() // without one, nothing below is special
	exists := func(parts ...string) bool { _, err := os.Stat(filepath.Join(parts...)); return err == nil }
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		dir = filepath.Clean(dir)
		prefix, name := filepath.Dir(dir), filepath.Base(dir)
		switch {
		case !filepath.IsAbs(dir) || disk.Within(user, dir) || disk.Within(dir, "/usr"):
		case prefix == filepath.Join(user, ".local"): // it also holds keyrings and mail
			for _, part := range []string{name, "lib", "pipx", "share/pipx", "share/uv/tools", "share/uv/python"} {
				dirs = append(dirs, filepath.Join(prefix, part))
			}
		case (name == "bin" || name == "shims") && prefix != "/" && !disk.Within(user, prefix) && (exists(prefix, "lib") || exists(prefix, "libexec")):
			dirs = append(dirs, prefix)
		default:
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// writable reports whether a path without links may be changed.
func (r reach) writable(path string) bool {
	return slices.ContainsFunc(r.write, func(dir string) bool {
		return disk.Within(path, dir) && !disk.WithinAny(path, inside(r.hidden, dir))
	})
}

// inside lists the paths that are dir or lie in it.
func inside(paths []string, dir string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !disk.Within(path, dir) })
}
