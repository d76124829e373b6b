//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// landlockABI is 0 where there is no Landlock. Tests lower it to stand in for older kernels.
var landlockABI = sync.OnceValue(func() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
})

// The versions that added what Weft uses. The filter makes up for the last two.
const (
	abiRefer    = 2
	abiTruncate = 3
	abiScope    = 6
)

const (
	readRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	fileRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

type ruleset struct {
	*os.File
	handled uint64
}

func newRuleset() (ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	if landlockABI() >= abiRefer {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if landlockABI() >= abiTruncate {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if landlockABI() >= abiScope {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return ruleset{}, os.NewSyscallError("landlock", errno)
	}
	return ruleset{os.NewFile(fd, "ruleset"), attr.Handled_access_fs}, nil
}

// rootSecrets are system files that only their mode keeps from other users, which is no bar to root.
var rootSecrets = strings.Fields(`/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/sudoers /etc/sudoers.d /etc/security /etc/ssh
	/etc/ssl/private /etc/pki/tls/private /etc/letsencrypt /etc/wireguard /etc/openvpn /etc/NetworkManager /etc/netplan /etc/krb5.keytab
	/etc/systemd /etc/default /etc/environment /etc/docker /etc/kubernetes /etc/mysql /etc/postgresql /etc/apt/auth.conf /etc/apt/auth.conf.d`)

func (r ruleset) allow(to reach, hidden []string) (err error) {
	if os.Geteuid() == 0 {
		hidden = slices.Concat(hidden, slices.DeleteFunc(slices.Clone(rootSecrets), func(path string) bool { return unix.Access(path, unix.F_OK) != nil }))
	}
	for _, path := range to.read {
		err = errors.Join(err, r.around(path, readRights, hidden))
	}
	for _, path := range to.write {
		err = errors.Join(err, r.around(path, r.handled, hidden))
	}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx", "/dev/pts/ptmx", "/dev/tty"} {
		err = errors.Join(err, r.add(device, fileRights, false))
	}
	return err
}

// around allows a path but for the hidden ones in it.
func (r ruleset) around(path string, rights uint64, hidden []string) error {
	if hidden = inside(hidden, path); len(hidden) == 0 {
		return r.add(path, rights, true)
	}
	if slices.Contains(hidden, path) {
		return nil
	}
	err := r.add(path, unix.LANDLOCK_ACCESS_FS_READ_DIR, true)
	entries, _ := os.ReadDir(path) // what cannot be listed is not allowed
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			err = errors.Join(err, r.around(filepath.Join(path, entry.Name()), rights, hidden))
		}
	}
	return err
}

// add allows a path, which is left out if it has gone or become a link.
func (r ruleset) add(path string, rights uint64, maybeFolder bool) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if maybeFolder && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return &os.PathError{Op: "allow", Path: path, Err: errno}
	}
	return nil
}
