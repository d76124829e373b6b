package sandbox

import "golang.org/x/sys/unix"

const auditArch, sysChmod = unix.AUDIT_ARCH_X86_64, unix.SYS_CHMOD

// olderCalls are the ones that newer architectures do without.
func olderCalls(abi int) []rule {
	list := []rule{
		on(supervised, unix.SYS_CHMOD),
		on(skipped, unix.SYS_CHOWN, unix.SYS_LCHOWN),
		on(absent, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT),
	}
	if abi < abiTruncate {
		list = append(list, truncatingUnwritten(unix.SYS_OPEN, 1)...)
	}
	return list
}
