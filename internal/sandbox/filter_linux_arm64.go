package sandbox

import "golang.org/x/sys/unix"

const auditArch, sysChmod = unix.AUDIT_ARCH_AARCH64, -1

func olderCalls(int) []rule { return nil }
