package backup

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"

	"example.com/weft/internal/config"
	"example.com/weft/internal/disk"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/store"
)

// An archive may unpack to 1 GiB, or to so many times its own size, in so many entries.
const (
	anySize    = 1 << 30
	maxRatio   = 200
	maxEntries = 2_000_000
)

func room(archive int64) int64 { return max(anySize, maxRatio*archive) }

// Restore replaces a home with an archive's content, and returns where the
// previous home now is, or "" if it held nothing. Until the one step that swaps
// them, the home is not touched. Passphrase is called if the archive needs one.
func Restore(ctx context.Context, home config.Home, archive string, passphrase func() (string, error)) (previous string, err error) {
	release, err := store.Exclusive(home.Store())
	if err != nil {
		return "", fmt.Errorf("the home cannot be replaced: %w", err)
	}
	defer release()
	dir, err := filepath.EvalSymlinks(string(home))
	if err != nil {
		return "", err
	}
	stage, err := newStage(dir)
	if err != nil {
		return "", err
	}
	if err = unpack(ctx, archive, stage, passphrase); err == nil {
		err = cmp.Or(keepSecrets(dir, stage), check(config.Home(stage)), os.Remove(filepath.Join(stage, markName)), ctx.Err())
	}
	if err == nil {
		previous, err = swap(dir, stage, release)
	}
	if err != nil {
		return "", errors.Join(fmt.Errorf("%s: %w. The home was not changed", archive, err), os.RemoveAll(stage))
	}
	if unused(previous) {
		release()
		_ = os.RemoveAll(previous) // it is only clutter
		return "", nil
	}
	kept := dir + keptSuffix + time.Now().Format("20060102-150405.000")
	if os.Rename(previous, kept) == nil {
		previous = kept
	}
	return previous, nil
}

const keptSuffix = ".before-restore-"

// Kept lists the previous homes that restores have left beside a home.
func Kept(home config.Home) (dirs []string) {
	dir, _ := filepath.EvalSymlinks(string(home)) // what cannot be read cannot be listed
	entries, _ := os.ReadDir(filepath.Dir(dir))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(dir)+keptSuffix) {
			dirs = append(dirs, filepath.Join(filepath.Dir(dir), entry.Name()))
		}
	}
	return dirs
}

// unused reports whether a home holds only folders and the lock that the restore itself took.
func unused(dir string) bool {
	return filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != filepath.Join(dir, "data", "store.lock") {
			return fs.ErrExist
		}
		return err
	}) == nil
}

// newStage makes a folder beside the home, and removes those that restores left unfinished.
func newStage(dir string) (string, error) {
	prefix := filepath.Base(dir) + ".restoring-"
	entries, _ := os.ReadDir(filepath.Dir(dir)) // they are only clutter
	for _, entry := range entries {
		old := filepath.Join(filepath.Dir(dir), entry.Name())
		// One without the mark may be the home from before a swap.
		if _, err := os.Stat(filepath.Join(old, markName)); err == nil && strings.HasPrefix(entry.Name(), prefix) {
			os.RemoveAll(old)
		}
	}
	return os.MkdirTemp(filepath.Dir(dir), prefix)
}

var errForeign = errors.New("it is not an archive that `weft export` made, or a newer Weft made it")

func damaged(err error) error { return fmt.Errorf("it is damaged or incomplete (%w)", err) }

func unpack(ctx context.Context, archive, stage string, passphrase func() (string, error)) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	plain, err := decrypted(bufio.NewReader(file), passphrase)
	if err != nil {
		return err
	}
	const gzipHeader = 10
	content, err := gzip.NewReader(plain)
	if errors.Is(err, gzip.ErrHeader) || err != nil && info.Size() < gzipHeader {
		return errForeign
	} else if err != nil {
		return damaged(err)
	}
	root, err := os.OpenRoot(stage)
	if err != nil {
		return err
	}
	defer root.Close()
	entries, left := tar.NewReader(content), room(info.Size())
	var links []*tar.Header
	for n := 0; ctx.Err() == nil; n++ {
		header, err := entries.Next()
		switch {
		case n == 0 && errors.Is(err, io.ErrUnexpectedEOF):
			return damaged(err)
		case n == 0 && (err != nil || header.Name != markName):
			return errForeign
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, io.LimitReader(content, 1<<20)) // the checksum is at the very end
			return cmp.Or(err, link(root, links))
		case err != nil:
			return damaged(err)
		}
		if left -= header.Size; left < 0 || n > maxEntries {
			return errors.New("it unpacks to far more than a home of its size would")
		}
		if header.Name = path.Clean(header.Name); !filepath.IsLocal(header.Name) || header.Typeflag == tar.TypeSymlink && !staysInside(header.Name, header.Linkname) {
			return fmt.Errorf("%q leads out of its folder", header.Name)
		}
		if header.Typeflag == tar.TypeSymlink {
			links = append(links, header)
		} else if err := extract(root, header, entries); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func decrypted(file *bufio.Reader, passphrase func() (string, error)) (io.Reader, error) {
	const start = "age-encryption.org/"
	if first, _ := file.Peek(len(start)); string(first) != start { // a shorter file is refused later
		return file, nil
	}
	typed, err := passphrase()
	if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(typed)
	if err != nil {
		return nil, err
	}
	plain, err := age.Decrypt(file, identity)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, errors.New("the passphrase is wrong")
	} else if err != nil {
		return nil, damaged(err)
	}
	return plain, nil
}

func extract(root *os.Root, header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(header.Name, 0o700)
	case tar.TypeReg:
	default:
		return fmt.Errorf("%q is not a file or a folder", header.Name)
	}
	if err := root.MkdirAll(path.Dir(header.Name), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode)&0o755|0o400)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, content); errors.Is(err, io.ErrUnexpectedEOF) {
		err = damaged(err)
	} else if err != nil {
		err = fmt.Errorf("%s could not be unpacked: %w", header.Name, err)
	}
	return cmp.Or(err, file.Sync(), file.Close(), root.Chtimes(header.Name, time.Time{}, header.ModTime))
}

// link makes the links last, so that nothing is written through one. A link
// below another would not lead where its spelling says.
func link(root *os.Root, links []*tar.Header) error {
	for _, header := range links {
		if err := root.MkdirAll(path.Dir(header.Name), 0o700); err != nil {
			return err
		}
	}
	for _, header := range links {
		if err := root.Symlink(header.Linkname, header.Name); err != nil {
			return err
		}
	}
	return nil
}

// keepSecrets carries over those that the archive lacks.
func keepSecrets(dir, stage string) error {
	for _, name := range secrets {
		from, to := filepath.Join(dir, name), filepath.Join(stage, name)
		info, missing := os.Stat(from)
		if _, err := os.Lstat(to); err == nil || missing != nil {
			continue
		}
		if info.IsDir() {
			if err := os.CopyFS(to, os.DirFS(from)); err != nil {
				return err
			}
			continue
		}
		data, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		if err := save(stage, name, data); err != nil {
			return err
		}
	}
	return nil
}

func save(dir, name string, data []byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return disk.Replace(root, name, data, 0o600)
}

// check opens the staged home's secrets and store as a start would. Settings that
// do not load, as when a value was masked, must not keep the owner from the rest.
func check(home config.Home) error {
	if found, _ := os.ReadFile(filepath.Join(string(home), markName)); string(found) != mark {
		return errForeign
	}
	if info, err := os.Stat(home.Store()); err != nil || info.Size() == 0 {
		return errors.New("it holds no store")
	}
	_, env := secret.Load(home)
	log, err := store.Open(home.Store())
	if err == nil {
		err = errors.Join(log.Check(), log.Close())
	}
	return cmp.Or(env, err)
}

// swap puts the stage in the home's place, and returns where the home is then.
// Where the system cannot exchange two folders, opening a home undoes a swap that stopped halfway.
func swap(dir, stage string, release func()) (string, error) {
	if exchange(dir, stage) == nil {
		return stage, nil
	}
	release() // Windows moves no folder with an open file in it
	aside := config.Home(dir).Aside()
	if err := os.Rename(dir, aside); err != nil {
		return "", fmt.Errorf("%w; the home must be a folder that can be renamed, not a mount point", err)
	}
	if err := os.Rename(stage, dir); err != nil {
		return "", errors.Join(err, os.Rename(aside, dir))
	}
	return aside, nil
}
