//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"encoding/binary"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Landlock lets a process change the mode and times of any file that its user
// owns. The supervisor does that for it, in the writable folders only.

func (s *supervisor) chmod(c *call, dir int, path, mode uint64) error {
	return s.change(c, dir, path, 0, func(file string) error { return unix.Chmod(file, uint32(mode)&0o1777) })
}

func (s *supervisor) setTimes(c *call) error {
	var times []unix.Timespec
	if c.args[2] != 0 {
		times = make([]unix.Timespec, 2)
		data, err := c.read(c.args[2], binary.Size(times))
		if _, short := binary.Decode(data, binary.NativeEndian, times); err != nil || short != nil {
			return unix.EFAULT
		}
	}
	flags := 0
	if c.arg(3)&unix.AT_SYMLINK_NOFOLLOW != 0 {
		flags = unix.O_NOFOLLOW
	}
	return s.change(c, c.arg(0), c.args[1], flags, func(file string) error { return unix.UtimesNanoAt(unix.AT_FDCWD, file, times, 0) })
}

// change applies do to the file that a call names by a folder and the address
// of a path. With no path, the first is the file itself.
func (s *supervisor) change(c *call, dir int, address uint64, flags int, do func(file string) error) error {
	var path []byte
	if address != 0 {
		var err error
		if path, err = c.read(address, unix.PathMax); err != nil {
			return unix.EFAULT
		}
	}
	return s.withWritable(c, dir, terminated(path), flags, do)
}

func terminated(data []byte) string {
	before, _, _ := bytes.Cut(data, []byte{0})
	return string(before)
}

// withWritable finds a path as the caller would. If what it found is the
// caller's to change, it gives do a name that can mean nothing else.
func (s *supervisor) withWritable(c *call, dir int, path string, flags int, do func(file string) error) error {
	from := "cwd"
	if dir != unix.AT_FDCWD {
		from = "fd/" + strconv.Itoa(dir)
	}
	switch own, isOwn := strings.CutPrefix(path, "/proc/self/"); {
	case isOwn:
		path = c.proc(own)
	case strings.HasPrefix(path, "/"):
		path = c.proc("root" + path)
	case path == "":
		path, flags = c.proc(from), 0
	default:
		path = c.proc(from + "/" + path)
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	real, err := os.Readlink(fdPath(fd))
	if err != nil {
		return err
	}
	if !s.reach.writable(real) {
		return unix.EACCES
	}
	return do(fdPath(fd))
}
