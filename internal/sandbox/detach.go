package sandbox

import (
	"os"
	"os/exec"
)

// Detach starts what is meant to outlive Weft: its own daemon, or the owner's browser. The channel closes if that ends first.
func Detach(args, env []string, output *os.File) (<-chan struct{}, error) {
	cmd := exec.Command(args[0], args[1:]...)
	if cmd.Env, cmd.SysProcAttr = env, detached(); output != nil {
		cmd.Stdout, cmd.Stderr = output, output
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its output says why
		close(ended)
	}()
	return ended, nil
}
