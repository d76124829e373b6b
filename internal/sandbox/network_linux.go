//go:build amd64 || arm64

package sandbox

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// connect reaches the proxy, a loopback port on which the command itself
// listens, or a socket file in a writable folder, and nothing else.
func (s *supervisor) connect(c *call) error {
	address, err := c.read(c.args[1], min(max(c.arg(2), 0), unix.SizeofSockaddrAny))
	if err != nil || len(address) < 3 {
		return unix.EINVAL
	}
	family := int(binary.NativeEndian.Uint16(address))
	var to unix.Sockaddr
	switch {
	case family == unix.AF_UNIX && address[2] != 0:
		return s.withWritable(c, unix.AT_FDCWD, terminated(address[2:]), 0, func(file string) error {
			return s.dial(c, family, &unix.SockaddrUnix{Name: file})
		})
	case family == unix.AF_INET && len(address) >= 8:
		to = &unix.SockaddrInet4{Port: int(binary.BigEndian.Uint16(address[2:])), Addr: [4]byte(address[4:])}
	case family == unix.AF_INET6 && len(address) >= 24:
		to = &unix.SockaddrInet6{Port: int(binary.BigEndian.Uint16(address[2:])), Addr: [16]byte(address[8:])}
	}
	if !s.open[loopback(to)] {
		return unix.EACCES
	}
	return s.dial(c, family, to)
}

// loopback returns the zero value for any other address.
func loopback(address unix.Sockaddr) (at netip.AddrPort) {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		at = netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		at = netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	if !at.Addr().IsLoopback() {
		return netip.AddrPort{}
	}
	return at
}

// dial connects a new socket, and puts it in the place of the caller's.
func (s *supervisor) dial(c *call, family int, to unix.Sockaddr) error {
	flags := field(c.proc("fdinfo/"+strconv.Itoa(c.arg(0))), "flags:", 8)
	if flags < 0 {
		return unix.EBADF
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	patience := unix.NsecToTimeval(int64(time.Second)) // a full backlog must not hold up the supervisor
	if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &patience); err != nil {
		return err
	}
	if err := unix.Connect(fd, to); errors.Is(err, unix.EINPROGRESS) {
		return unix.ETIMEDOUT
	} else if err != nil {
		return err
	}
	if err := errors.Join(unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{}), unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0)); err != nil {
		return err
	}
	add := addDescriptor{c.id, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(fd), uint32(c.arg(0)), uint32(flags & unix.O_CLOEXEC)}
	return s.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
}

// listen lets a command serve on a socket file or a loopback address.
func (s *supervisor) listen(c *call) error {
	fd, err := c.descriptor(0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	address, err := unix.Getsockname(fd)
	if err != nil {
		return err
	}
	_, isFile := address.(*unix.SockaddrUnix)
	at := loopback(address)
	if !isFile && at.Port() == 0 {
		return unix.EACCES
	}
	if err = unix.Listen(fd, c.arg(1)); err == nil && !isFile {
		s.open[at] = true
	}
	return err
}
