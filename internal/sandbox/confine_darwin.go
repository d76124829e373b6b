package sandbox

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"example.com/weft/internal/disk"
)

const seatbelt = "/usr/bin/sandbox-exec"

// Check says what confines commands here, or why nothing can.
func Check() (string, error) { return "Seatbelt", trySeatbelt() }

// trySeatbelt makes sure that a program starts under the profile, and that the profile bites.
var trySeatbelt = sync.OnceValue(func() error {
	run := func(hidden ...string) ([]byte, error) {
		args := profile(reach{read: followed(system), hidden: followed(hidden)}, 0)
		return exec.Command(seatbelt, append(args, "/bin/cat", "/etc/hosts")...).CombinedOutput()
	}
	if output, err := run(); err != nil {
		return fmt.Errorf("sandbox-exec: %w: %s", err, output)
	}
	if _, err := run("/etc/hosts"); err == nil {
		return errors.New("sandbox-exec does not enforce its profile")
	}
	return nil
})

func (p *process) confine() (*exec.Cmd, func(), error) {
	cmd := p.command(seatbelt, slices.Concat(profile(p.reach, p.Rules.Proxy.Port()), []string{p.program}, p.Args[1:])...)
	kill, err := start(cmd)
	return cmd, kill, err
}

const baseProfile = `(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
`

// profile returns sandbox-exec's arguments. Paths go as parameters, so they stay text. A later rule wins.
func profile(r reach, proxy uint16) (args []string) {
	var rules strings.Builder
	add := func(rule string, paths []string, inHidden bool) {
		for _, path := range paths {
			if excepted := disk.WithinAny(path, r.hidden) && !slices.Contains(r.hidden, path); excepted == inHidden {
				fmt.Fprintf(&rules, "(%s (subpath (param \"P%d\")))\n", rule, len(args))
				args = append(args, "-D", fmt.Sprintf("P%d=%s", len(args), path))
			}
		}
	}
	for _, inHidden := range []bool{false, true} {
		add("allow file-read* file-map-executable", r.read, inHidden)
		add("allow file-read* file-map-executable file-write*", r.write, inHidden)
		add("deny file-read-data file-write*", r.hidden, inHidden)
	}
	if proxy != 0 {
		fmt.Fprintf(&rules, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", proxy)
	}
	return append(args, "-p", baseProfile+rules.String())
}
