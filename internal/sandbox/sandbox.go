// Package sandbox is the only launcher of processes.
package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// A Launcher runs shell commands in one folder.
type Launcher struct {
	Dir string
}

// Run runs a shell script with no input, writing both of its output streams
// to output, and returns its exit code. When the shell ends, or ctx does,
// every process that it started is killed. The script sees none of Weft's
// environment but what a program needs to run.
func (l *Launcher) Run(ctx context.Context, script string, output io.Writer) (int, error) {
	program, args := shell(script)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = l.Dir, environment()
	cmd.Stdout, cmd.Stderr = output, output
	cmd.WaitDelay = 100 * time.Millisecond // a background child may hold the pipe open
	kill := group(cmd)
	cmd.Cancel = kill
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	err := cmd.Wait()
	_ = kill() // usually nothing is left to kill
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	var exit *exec.ExitError
	if errors.As(err, &exit) || errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return cmd.ProcessState.ExitCode(), err
}

func environment() []string {
	var kept []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		switch name {
		case "PATH", "HOME", "TMPDIR", "LANG", "LANGUAGE", "TZ", "SYSTEMROOT", "PATHEXT", "TEMP", "USERPROFILE":
			kept = append(kept, entry)
		default:
			if strings.HasPrefix(name, "LC_") {
				kept = append(kept, entry)
			}
		}
	}
	return append(kept, "TERM=dumb")
}
