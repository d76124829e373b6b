package sandbox

import (
	"errors"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// start runs cmd in a session of its own, tethered to Weft.
func start(cmd *exec.Cmd) (kill func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	t, err := startTethered(cmd)
	return t.cut, err
}

func startTethered(cmd *exec.Cmd) (*tether, error) {
	cmd.SysProcAttr.Setsid = true
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t := &tether{}
	err := t.hold(cmd.Process.Pid)
	if err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait() // the failure to report is the one above
	}
	return t, err
}

// A tether ties process groups to Weft's life. Weft holds both ends of a pipe
// for each, and the kernel is told to announce a change on it by sending the
// group SIGKILL. So closing the pipe kills the group, and so does Weft's death.
type tether struct {
	mu     sync.Mutex
	groups []group
	isCut  bool
}

type group struct {
	id   int
	pipe [2]int
}

func (g group) kill() { _, _ = unix.Close(g.pipe[0]), unix.Close(g.pipe[1]) }

func (t *tether) hold(id int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.groups = slices.DeleteFunc(t.groups, func(g group) bool {
		gone := errors.Is(unix.Kill(-g.id, 0), unix.ESRCH) && errors.Is(unix.Kill(g.id, 0), unix.ESRCH)
		if gone {
			g.kill()
		}
		return gone
	})
	if slices.ContainsFunc(t.groups, func(g group) bool { return g.id == id }) {
		return nil
	}
	if t.isCut || len(t.groups) >= maxProcesses {
		return unix.EAGAIN
	}
	g := group{id: id}
	if err := unix.Pipe2(g.pipe[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	t.groups = append(t.groups, g)
	for _, end := range g.pipe {
		for _, set := range [][2]int{{unix.F_SETOWN, -id}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			if _, err := unix.FcntlInt(uintptr(end), set[0], set[1]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tether) holds(id int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.groups, func(g group) bool { return g.id == id })
}

// owns reports whether a process is in one of the groups.
func (t *tether) owns(pid int) bool {
	id, err := unix.Getpgid(pid)
	return err == nil && t.holds(id)
}

func (t *tether) cut() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, g := range t.groups {
		g.kill()
	}
	t.groups, t.isCut = nil, true
}
