//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A supervisor answers the system calls that the filter cannot judge. Where
// an argument lies in the caller's memory or names one of its descriptors, the
// caller could swap it after the check; so the supervisor makes the call
// itself, on its own copy.
type supervisor struct {
	*tether
	listener int
	reach    reach
	// open holds the addresses that may be dialled: the proxy's, and the command's own.
	open map[netip.AddrPort]bool
}

// A call is struct seccomp_notif.
type call struct {
	id     uint64
	pid, _ uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

func (c *call) arg(i int) int { return int(int32(c.args[i])) }

func (c *call) proc(name string) string { return "/proc/" + strconv.Itoa(int(c.pid)) + "/" + name }

// descriptor returns a copy of the descriptor that an argument names.
func (c *call) descriptor(arg int) (int, error) {
	process, err := unix.PidfdOpen(field(c.proc("status"), "Tgid:", 10), 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, c.arg(arg), 0)
}

// addDescriptor is struct seccomp_notif_addfd.
type addDescriptor struct {
	id                        uint64
	flags, from, to, newFlags uint32
}

// returned is the answer of a call that succeeds with a value.
type returned uint64

func (returned) Error() string { return "success" }

// errProceed lets the kernel make the call as it stands.
var errProceed = errors.New("proceed")

// supervise serves a command's filter, and returns what ends the command.
func supervise(listener int, t *tether, p *process) (kill func()) {
	s := &supervisor{t, listener, p.reach, map[netip.AddrPort]bool{p.Rules.Proxy: p.Rules.Proxy.IsValid()}}
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		p.abort(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err == nil {
			if err := s.serve(stop); err != nil {
				p.abort(err)
			}
		}
	})
	return sync.OnceFunc(func() {
		_, _ = unix.Write(stop, []byte{1, 0, 0, 0, 0, 0, 0, 0})
		serving.Wait()
		t.cut()
		_, _ = unix.Close(stop), unix.Close(listener)
	})
}

func (s *supervisor) serve(stop int) error {
	const countEvery = 50 * time.Millisecond
	counted, before := time.Now(), tasks()
	for {
		fds := []unix.PollFd{{Fd: int32(stop), Events: unix.POLLIN}, {Fd: int32(s.listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(fds, int(countEvery.Milliseconds())); err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if fds[0].Revents != 0 || fds[1].Revents&unix.POLLHUP != 0 {
			return nil
		}
		// RLIMIT_NPROC counts all of a user's processes, and none of root's.
		if time.Since(counted) >= countEvery {
			if counted = time.Now(); tasks() > before+maxProcesses/2 && s.processes() > maxProcesses {
				return fmt.Errorf("killed for running more than %d processes at once", maxProcesses)
			}
		}
		var c call
		if fds[1].Revents != 0 && s.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c)) == nil {
			s.reply(&c, s.answer(&c))
		}
	}
}

func (s *supervisor) answer(c *call) error {
	switch c.number {
	case unix.SYS_CONNECT:
		return s.connect(c)
	case unix.SYS_LISTEN:
		return s.listen(c)
	case unix.SYS_IOCTL:
		return s.openTerminal(c)
	case sysChmod:
		return s.chmod(c, unix.AT_FDCWD, c.args[0], c.args[1])
	case unix.SYS_FCHMOD:
		return s.chmod(c, c.arg(0), 0, c.args[1])
	case unix.SYS_FCHMODAT:
		return s.chmod(c, c.arg(0), c.args[1], c.args[2])
	case unix.SYS_UTIMENSAT:
		return s.setTimes(c)
	case unix.SYS_SETSID:
		return s.regroup(c, 0, 0)
	case unix.SYS_SETPGID:
		return s.regroup(c, c.arg(0), c.arg(1))
	}
	// What is left sends a signal, and names its target first.
	if target := c.arg(0); target == 0 || target > 0 && s.owns(target) || target < -1 && s.holds(-target) {
		return errProceed
	}
	return unix.ESRCH
}

// regroup tethers a process group before it is made. The kernel lets a process join only groups of its own session.
func (s *supervisor) regroup(c *call, pid, group int) error {
	if pid == 0 {
		pid = field(c.proc("status"), "Tgid:", 10)
	}
	if !s.owns(pid) {
		return unix.ESRCH
	}
	if group == 0 || group == pid {
		if err := s.hold(pid); err != nil {
			return err
		}
	}
	return errProceed
}

func (s *supervisor) reply(c *call, err error) {
	response := struct {
		id, value uint64
		errno     int32
		flags     uint32
	}{id: c.id}
	if errors.Is(err, errProceed) {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if value, ok := errors.AsType[returned](err); ok {
		response.value = uint64(value)
	} else if errno, ok := errors.AsType[unix.Errno](err); ok {
		response.errno = -int32(errno)
	} else if err != nil {
		response.errno = -int32(unix.EFAULT)
	}
	_ = s.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) // fails if the caller has gone
}

func (s *supervisor) ioctl(request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(s.listener), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

// read returns up to size bytes of the caller's memory.
func (c *call) read(address uint64, size int) ([]byte, error) {
	memory, err := unix.Open(c.proc("mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(memory)
	data := make([]byte, size)
	n, err := unix.Pread(memory, data, int64(address))
	return data[:max(n, 0)], err
}

// field returns the number that follows a label in a file of /proc, or -1.
func field(path, label string, base int) int {
	data, _ := os.ReadFile(path) // a process that has gone has no fields
	_, rest, _ := strings.Cut(string(data), "\n"+label)
	line, _, _ := strings.Cut(rest, "\n")
	if n, err := strconv.ParseInt(strings.TrimSpace(line), base, 0); err == nil {
		return int(n)
	}
	return -1
}

// tasks counts the threads of the whole machine, which is quick.
func tasks() int {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only for a bad pointer
	return int(info.Procs)
}

func (s *supervisor) processes() (count int) {
	entries, _ := os.ReadDir("/proc") // the sandbox does not start without it
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && s.owns(pid) {
			count++
		}
	}
	return count
}
