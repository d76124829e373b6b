// Package disk replaces files so that a crash leaves the old content or the new, whole.
package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// Replace durably gives the file name inside root the content data, creating
// its folders. An existing file keeps its mode; a new one gets perm.
func Replace(root *os.Root, name string, data []byte, perm fs.FileMode) error {
	return replace(root, name, data, perm, func() error { return nil })
}

// ErrChanged reports a file that someone else wrote in the meantime.
var ErrChanged = errors.New("the file was changed by someone else meanwhile")

// Swap is Replace for a file that people edit too. It looks at the file again
// at the last moment, when the new content is already on disk, and gives up
// with ErrChanged unless it still holds old. A missing file holds "".
func Swap(root *os.Root, name, old, data string, perm fs.FileMode) error {
	return replace(root, name, []byte(data), perm, func() error {
		now, err := root.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if string(now) != old {
			return ErrChanged
		}
		return nil
	})
}

func replace(root *os.Root, name string, data []byte, perm fs.FileMode, ready func() error) error {
	dir := filepath.Dir(name)
	if err := root.MkdirAll(dir, perm|(perm&0o444)>>2); err != nil {
		return err
	}
	temp := filepath.Join(dir, ".weft-"+rand.Text()[:10]+".tmp")
	file, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if old, statErr := root.Stat(name); statErr == nil {
		err = file.Chmod(old.Mode().Perm())
	}
	_, writeErr := file.Write(data)
	if err = errors.Join(err, writeErr, file.Sync(), file.Close()); err == nil {
		err = ready()
	}
	if err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(temp))
	}
	if runtime.GOOS == "windows" { // folders cannot be synced there
		return nil
	}
	folder, err := root.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Update replaces the private file at path with what change makes of its
// content, which is empty for a missing file. Updates that name the same lock
// file take turns, also across processes. A symbolic link stays a link.
func Update(path, lockPath string, change func([]byte) ([]byte, error)) error {
	lock := flock.New(lockPath)
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	data, err := change(old)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return Replace(root, filepath.Base(path), data, 0o600)
}

// Plain returns an error unless info describes an ordinary file.
func Plain(info fs.FileInfo) error {
	if info.IsDir() {
		return fmt.Errorf("%s is a folder", info.Name())
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file", info.Name())
	}
	return nil
}
