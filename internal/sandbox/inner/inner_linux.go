//go:build amd64 || arm64

package inner

import (
	"runtime"
	"syscall"
	"unsafe"
)

const line, ruleset = 3, 4

// Package syscall is frozen, and lacks these.
const (
	setSubreaper   = 36
	setNoNewPrivs  = 38
	landlockSelf   = 446
	setModeFilter  = 1
	newListener    = 1 << 3
	capabilitiesV3 = 0x20080522
)

// Initialisation stays on one thread, and that is the thread that is confined and then replaced.
func init() {
	if _, confining := syscall.Getenv(Variable); !confining {
		return
	}
	var data []byte
	for buffer := make([]byte, 16<<10); ; {
		n, err := syscall.Read(line, buffer)
		if n == 0 {
			break
		} else if err != syscall.EINTR {
			must("read the orders", err)
			data = append(data, buffer[:n]...)
		}
	}
	orders := decode(data)
	if orders.Program == "" {
		fail("no orders")
	}
	if mount(orders.Mounts) != nil {
		fail(MountsRefused)
	}
	must(orders.Dir, syscall.Chdir(orders.Dir))
	listener := confine(orders.Filter)
	must("report", syscall.Sendmsg(line, []byte{0}, syscall.UnixRights(listener), nil, 0))
	syscall.CloseOnExec(line)
	syscall.CloseOnExec(ruleset)
	err := syscall.Exec(orders.Program, orders.Args, orders.Env)
	_, _ = syscall.Write(2, []byte(orders.Program+": "+err.Error()+"\n"))
	syscall.Exit(126)
}

func confine(filter string) (listener int) {
	check := func(step string) func(uintptr, uintptr, syscall.Errno) int {
		return func(result, _ uintptr, errno syscall.Errno) int {
			if errno != 0 {
				must(step, errno)
			}
			return int(result)
		}
	}
	must("setrlimit", syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}))
	// Orphans stay Weft's descendants, whose memory it may read under Yama.
	check("subreaper")(syscall.RawSyscall(syscall.SYS_PRCTL, setSubreaper, 1, 0))
	check("no_new_privs")(syscall.RawSyscall6(syscall.SYS_PRCTL, setNoNewPrivs, 1, 0, 0, 0, 0))
	header, none := [2]uint32{capabilitiesV3}, [6]uint32{}
	check("capset")(syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0))
	check("landlock")(syscall.RawSyscall(landlockSelf, ruleset, 0, 0))
	program := syscall.SockFprog{Len: uint16(len(filter) / 8), Filter: (*syscall.SockFilter)(unsafe.Pointer(unsafe.StringData(filter)))}
	seccomp := uintptr(317)
	if runtime.GOARCH == "arm64" {
		seccomp = 277
	}
	return check("seccomp")(syscall.RawSyscall(seccomp, setModeFilter, newListener, uintptr(unsafe.Pointer(&program))))
}

func mount(mounts []Mount) (err error) {
	const bind, inert = syscall.MS_BIND | syscall.MS_REC, syscall.MS_NOSUID | syscall.MS_NODEV
	held := map[string]int{}
	for _, m := range mounts {
		switch m.Kind {
		case Pin:
			err = syscall.Mount(m.Path, m.Path, "", bind, "")
		case Hold:
			held[m.Path], err = syscall.Open(m.Path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		case Cover:
			if err = syscall.Mount("none", m.Path, "tmpfs", inert, "mode=0700"); err == syscall.ENOTDIR {
				err = syscall.Mount("/dev/null", m.Path, "", bind, "")
			}
		case Restore:
			for i := range m.Path + "/" {
				if i == len(m.Path) || m.Path[i] == '/' {
					_ = syscall.Mkdir(m.Path[:i], 0o700) // most are there, and the mount tells if one is not
				}
			}
			if err = syscall.Fchdir(held[m.Path]); err == nil {
				err = syscall.Mount(".", m.Path, "", bind, "")
			}
		case Freeze:
			// A user namespace may not clear the flags that the mount came with.
			var fs syscall.Statfs_t
			if err = syscall.Statfs(m.Path, &fs); err == nil {
				err = syscall.Mount("", m.Path, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY|inert|uintptr(fs.Flags)&syscall.MS_NOEXEC, "")
			}
		case Seal:
			_ = syscall.Mount("", m.Path, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY|inert, "") // a write to a cover is only lost
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func must(step string, err error) {
	if err != nil {
		fail(step + ": " + err.Error())
	}
}

func fail(report string) {
	_, _ = syscall.Write(line, []byte(report)) // Weft takes silence for failure too
	syscall.Exit(126)
}
