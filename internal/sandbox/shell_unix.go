//go:build unix

package sandbox

import (
	"os/exec"
	"syscall"
)

// Shell returns the Args that run a script.
func Shell(script string) []string {
	program, err := exec.LookPath("bash")
	if err != nil {
		program = "/bin/sh"
	}
	return []string{program, "-c", script}
}

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
