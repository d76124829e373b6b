//go:build unix

package store

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// setLock tries to put one byte of file into mode, without waiting. The lock
// belongs to the open file (F_OFD_SETLK), so two stores in one process exclude
// each other as two processes do.
func setLock(file *os.File, at int64, mode lockMode) (bool, error) {
	command := map[string]int{"linux": 37, "darwin": 90}[runtime.GOOS]
	if command == 0 {
		command = unix.F_SETLK
	}
	kind := [...]int16{unlocked: unix.F_UNLCK, shared: unix.F_RDLCK, exclusive: unix.F_WRLCK}[mode]
	err := unix.FcntlFlock(file.Fd(), command, &unix.Flock_t{Type: kind, Start: at, Len: 1})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	return err == nil, err
}
