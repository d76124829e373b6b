package store

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// setLock tries to put one byte of file into mode, without waiting.
func setLock(file *os.File, at int64, mode lockMode) (bool, error) {
	handle := windows.Handle(file.Fd())
	where := &windows.Overlapped{Offset: uint32(at), OffsetHigh: uint32(at >> 32)}
	flags := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	var err error
	switch mode {
	case unlocked:
		if err = windows.UnlockFileEx(handle, 0, 1, 0, where); errors.Is(err, windows.ERROR_NOT_LOCKED) {
			err = nil
		}
	case exclusive:
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
		fallthrough
	default:
		err = windows.LockFileEx(handle, flags, 0, 1, 0, where)
	}
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}
