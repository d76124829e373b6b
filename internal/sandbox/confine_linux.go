//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/sandbox/inner"
)

// Check says what confines commands here, or why nothing can.
func Check() (string, error) {
	if landlockABI() == 0 {
		return "", errors.New("this kernel has no Landlock; it needs Linux 5.13 or later, with landlock in its lsm= list")
	}
	return fmt.Sprintf("Landlock (ABI %d) and seccomp", landlockABI()), nil
}

// noNamespaces is set once the system has refused one, as Ubuntu does by default.
var noNamespaces atomic.Bool

var errNamespace = errors.New("no mount namespace")

// confine starts the command. Landlock and seccomp do the confining. They can
// only allow, so a folder with something hidden inside is allowed piece by
// piece, and takes no new entries. A mount namespace, where one can be had,
// covers the hidden thing instead.
func (p *process) confine() (*exec.Cmd, func(), error) {
	if mounts := p.reach.covers(); len(mounts) > 0 && !noNamespaces.Load() {
		if cmd, kill, err := p.launch(mounts, nil); !errors.Is(err, errNamespace) {
			return cmd, kill, err
		}
		noNamespaces.Store(true)
	}
	return p.launch(nil, p.reach.hidden)
}

// covers lists the mounts that hide what lies inside an allowed folder.
func (r reach) covers() (mounts []inner.Mount) {
	allowed := slices.Concat(r.read, r.write)
	for _, hidden := range r.hidden {
		if !disk.WithinAny(hidden, allowed) {
			continue
		}
		// A mount point cannot be renamed, which would move the hidden thing from under its name.
		for dir := filepath.Dir(hidden); r.writable(filepath.Dir(dir)) && dir != "/"; dir = filepath.Dir(dir) {
			mounts = append(mounts, inner.Mount{Kind: inner.Pin, Path: dir})
		}
		kept := slices.DeleteFunc(inside(allowed, hidden), func(dir string) bool { return dir == hidden })
		for _, dir := range kept {
			mounts = append(mounts, inner.Mount{Kind: inner.Hold, Path: dir})
		}
		mounts = append(mounts, inner.Mount{Kind: inner.Cover, Path: hidden})
		for _, dir := range kept {
			mounts = append(mounts, inner.Mount{Kind: inner.Restore, Path: dir})
			// Landlock would extend to it the rights of the folder around the hidden one.
			if !r.writable(dir) {
				mounts = append(mounts, inner.Mount{Kind: inner.Freeze, Path: dir})
			}
		}
		mounts = append(mounts, inner.Mount{Kind: inner.Seal, Path: hidden})
	}
	return mounts
}

// launch starts Weft's own binary again, which confines itself before the
// rest of it is initialised, and then becomes the program.
func (p *process) launch(mounts []inner.Mount, hidden []string) (*exec.Cmd, func(), error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "sandbox"), os.NewFile(uintptr(pair[1]), "sandbox")
	defer ours.Close()
	rules, err := newRuleset()
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	defer rules.Close()

	cmd := p.command("/proc/self/exe")
	orders := inner.Orders{Filter: filter(landlockABI()), Mounts: mounts, Dir: p.Dir, Program: p.program, Args: p.Args, Env: cmd.Environ()}
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "", []string{inner.Variable + "=1", "GOMAXPROCS=1"}, []*os.File{theirs, rules.File}
	cmd.SysProcAttr = namespace(len(mounts) > 0)
	t, err := startTethered(cmd)
	if theirs.Close(); err != nil {
		if len(mounts) > 0 {
			err = errNamespace
		}
		return nil, nil, err
	}
	// The rules are filled in while the child starts. It waits for its orders.
	var listener int
	if err = rules.allow(p.reach, hidden); err == nil {
		listener, err = instruct(ours, orders)
	}
	if err != nil {
		t.cut()
		_ = cmd.Wait() // the failure to report is the one above
		return nil, nil, fmt.Errorf("the command could not be confined, so it did not run: %w", err)
	}
	return cmd, supervise(listener, t, p), nil
}

func namespace(wanted bool) *syscall.SysProcAttr {
	if !wanted {
		return &syscall.SysProcAttr{}
	}
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	return &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
		UidMappings: same(os.Geteuid()), GidMappings: same(os.Getegid()),
	}
}

// instruct sends the child its orders, and returns the descriptor on which its filter reports.
func instruct(line *os.File, orders inner.Orders) (int, error) {
	if _, err := line.Write(orders.Encode()); err != nil {
		return 0, err
	}
	if err := unix.Shutdown(int(line.Fd()), unix.SHUT_WR); err != nil {
		return 0, err
	}
	report, control := make([]byte, 512), make([]byte, unix.CmsgSpace(4))
	n, size, _, _, err := unix.Recvmsg(int(line.Fd()), report, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	switch {
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.ErrUnexpectedEOF
	case string(report[:n]) == inner.MountsRefused:
		return 0, errNamespace
	case len(messages) == 0:
		return 0, errors.New(string(report[:n]))
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	return fds[0], nil
}

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
