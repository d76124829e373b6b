//go:build amd64 || arm64

package sandbox

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// openTerminal gives a command the other end of a pseudo-terminal that it made
// itself. A Landlock rule for /dev/pts would open the user's own terminals too.
func (s *supervisor) openTerminal(c *call) error {
	master, err := c.descriptor(0)
	if err != nil {
		return err
	}
	defer unix.Close(master)
	// Any other device might take this request for something else.
	const multiplexerMajor, multiplexerMinor = 5, 2
	var stat unix.Stat_t
	if unix.Fstat(master, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR || stat.Rdev != unix.Mkdev(multiplexerMajor, multiplexerMinor) {
		return unix.ENOTTY
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(peer))
	add := addDescriptor{id: c.id, from: uint32(peer), newFlags: uint32(c.arg(2) & unix.O_CLOEXEC)}
	number, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(s.listener), unix.SECCOMP_IOCTL_NOTIF_ADDFD, uintptr(unsafe.Pointer(&add)))
	if errno != 0 {
		return errno
	}
	return returned(number)
}
