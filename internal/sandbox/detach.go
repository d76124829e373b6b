package sandbox

import (
	"os"
	"os/exec"
)

// Detach starts the one kind of child that outlives Weft: its own daemon. The channel closes if that ends first.
func Detach(args, env []string, output *os.File) (<-chan struct{}, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = env, output, output, detached()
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
