//go:build unix

package sandbox

import (
	"os/exec"
	"syscall"
)

func shell(script string) (string, []string) {
	program, err := exec.LookPath("bash")
	if err != nil {
		program = "/bin/sh"
	}
	return program, []string{"-c", script}
}

// group puts cmd in a session of its own, away from the user's terminal, and
// returns what kills it with its children.
func group(cmd *exec.Cmd) (kill func() error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
