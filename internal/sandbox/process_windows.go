package sandbox

import (
	"os/exec"
	"strconv"
)

func shell(script string) (string, []string) {
	return "powershell.exe", []string{"-NoProfile", "-NonInteractive", "-Command", script}
}

// group returns what kills cmd with its children.
func group(cmd *exec.Cmd) (kill func() error) {
	return func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	}
}
