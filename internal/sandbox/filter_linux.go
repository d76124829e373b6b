//go:build amd64 || arm64

package sandbox

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// What the filter does with a system call.
const (
	allowed    = unix.SECCOMP_RET_ALLOW
	supervised = unix.SECCOMP_RET_USER_NOTIF
	skipped    = unix.SECCOMP_RET_ERRNO // succeeds without doing anything
	refused    = unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)
	absent     = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	notHere    = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOTSUP)
)

// A rule applies to the calls whose arguments pass all its tests. The first that applies wins.
type rule struct {
	action uint32
	calls  []uint32
	tests  []test
}

// A test passes if the low half of an argument, masked, has the value.
type test struct{ arg, mask, value uint32 }

func on(action uint32, calls ...uint32) rule { return rule{action: action, calls: calls} }

func (r rule) when(arg, mask, value uint32) rule {
	r.tests = append(slices.Clip(r.tests), test{arg, mask, value})
	return r
}

const all, socketType = ^uint32(0), 0xf

// rules cover what Landlock does not: the network, files' modes and times,
// leaving the tether, and ways into the kernel that go around the rest.
func rules(abi int) []rule {
	sockets := on(allowed, unix.SYS_SOCKET, unix.SYS_SOCKETPAIR)
	list := []rule{
		sockets.when(0, all, unix.AF_UNIX).when(1, socketType, unix.SOCK_STREAM),
		sockets.when(0, all, unix.AF_UNIX).when(1, socketType, unix.SOCK_SEQPACKET),
	}
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6} {
		stream := sockets.when(0, all, family).when(1, socketType, unix.SOCK_STREAM)
		list = append(list, stream.when(2, all, 0), stream.when(2, all, unix.IPPROTO_TCP))
	}
	const setFlags, setAttributes, enableVerity = 0x40086602, 0x401c5820, 0x40806685
	ioctl := on(refused, unix.SYS_IOCTL)
	list = append(list,
		on(refused, unix.SYS_SOCKET, unix.SYS_SOCKETPAIR),
		on(supervised, unix.SYS_CONNECT, unix.SYS_LISTEN, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_UTIMENSAT, unix.SYS_SETSID, unix.SYS_SETPGID),
		on(refused, unix.SYS_SENDTO, unix.SYS_SENDMMSG).when(3, unix.MSG_FASTOPEN, unix.MSG_FASTOPEN),
		on(refused, unix.SYS_SENDMSG).when(2, unix.MSG_FASTOPEN, unix.MSG_FASTOPEN),
		on(skipped, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT),
		on(notHere, unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR),
		ioctl.when(1, all, setFlags), ioctl.when(1, all, setAttributes), ioctl.when(1, all, enableVerity), ioctl.when(1, all, unix.TIOCSTI),
		on(supervised, unix.SYS_IOCTL).when(1, all, unix.TIOCGPTPEER),
		on(allowed, unix.SYS_PRLIMIT64).when(0, all, 0),
		on(refused, unix.SYS_PRLIMIT64),
		on(absent, unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN,
			unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_SETNS, unix.SYS_OPEN_TREE, unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
			unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
			unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK),
	)
	if abi < abiTruncate {
		list = append(list, on(refused, unix.SYS_TRUNCATE), on(absent, unix.SYS_OPENAT2))
		list = append(list, truncatingUnwritten(unix.SYS_OPENAT, 2)...)
	}
	if abi < abiScope {
		const setOwner, setGroup = 0x8901, unix.SIOCSPGRP
		fcntl := on(refused, unix.SYS_FCNTL)
		list = append(list,
			on(supervised, unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO),
			on(absent, unix.SYS_PIDFD_SEND_SIGNAL),
			fcntl.when(1, all, unix.F_SETOWN), fcntl.when(1, all, unix.F_SETOWN_EX), ioctl.when(1, all, setOwner), ioctl.when(1, all, setGroup),
		)
	}
	return append(list, olderCalls(abi)...)
}

// truncatingUnwritten refuses to empty a file that is not opened for writing.
func truncatingUnwritten(call, flags uint32) []rule {
	const mask = unix.O_TRUNC | unix.O_ACCMODE
	return []rule{on(refused, call).when(flags, mask, unix.O_TRUNC), on(refused, call).when(flags, mask, mask)}
}

// filter compiles the rules. Calls of other architectures, and those newer
// than the rules, are absent: programs fall back on the older ones.
func filter(abi int) string {
	const (
		load, and, give = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_ALU | unix.BPF_AND, unix.BPF_RET
		equal, atLeast  = unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE
		number, arch    = 0, 4
		firstUnknown    = 451
	)
	var program []byte
	emit := func(code uint16, k uint32, yes, no int) {
		program = binary.NativeEndian.AppendUint32(append(binary.NativeEndian.AppendUint16(program, code), byte(yes), byte(no)), k)
	}
	emit(load, arch, 0, 0)
	emit(equal, auditArch, 0, 2)
	emit(load, number, 0, 0)
	emit(atLeast, firstUnknown, 0, 1)
	emit(give, absent, 0, 0)
	for _, r := range rules(abi) {
		rest := 3*len(r.tests) + 1
		emit(load, number, 0, 0)
		for i, call := range r.calls {
			if left := len(r.calls) - 1 - i; left > 0 {
				emit(equal, call, left, 0)
			} else {
				emit(equal, call, 0, rest)
			}
		}
		for _, t := range r.tests {
			rest -= 3
			emit(load, 16+8*t.arg, 0, 0)
			emit(and, t.mask, 0, 0)
			emit(equal, t.value, 0, rest)
		}
		emit(give, r.action, 0, 0)
	}
	emit(give, allowed, 0, 0)
	return string(program)
}
