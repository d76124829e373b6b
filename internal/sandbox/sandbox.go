// Package sandbox is the only launcher of processes. It confines them with
// the kernel's help, and none of them outlives Weft.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"time"
)

// A Command is a program to run.
type Command struct {
	// Args starts with the program, which is looked up in Weft's PATH.
	Args []string
	Dir  string
	// Env is added to PATH, the locale and the little else that any program needs.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Rules confine the program. Without any it has all of the user's rights.
	Rules *Rules
}

// Rules say what a confined program may reach, beside the system's own files
// and the programs on PATH. Paths are absolute.
type Rules struct {
	Read, Write []string
	// Hidden stay out of reach even inside the folders above. A folder that
	// is listed there and lies inside a hidden one is an exception.
	Hidden []string
	// Private is a folder of the sandbox's own, which gives HOME and TMPDIR.
	Private string
	// Proxy is the one loopback address that may be dialled, if any.
	Proxy netip.AddrPort
}

// maxProcesses is how many processes a confined command may have at once.
const maxProcesses = 512

// Run runs a command and returns its exit code. When the program ends, or ctx
// does, every process that it started is killed. A command with Rules runs
// confined or not at all.
func Run(ctx context.Context, c Command) (int, error) {
	program, err := exec.LookPath(c.Args[0])
	if err != nil {
		return 0, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	p := process{Command: c, program: program, env: environment(), abort: abort}
	var cmd *exec.Cmd
	var kill func()
	if c.Rules == nil {
		cmd = p.command(program, c.Args[1:]...)
		kill, err = start(cmd)
	} else if err = p.prepare(); err == nil {
		cmd, kill, err = p.confine()
	}
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, kill)()
	err = cmd.Wait()
	if kill(); ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if errors.As(err, new(*exec.ExitError)) || errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return cmd.ProcessState.ExitCode(), err
}

// A process is a Command on its way to being started.
type process struct {
	Command
	program string
	env     []string
	reach   reach
	// abort ends the command early, with the reason.
	abort func(error)
}

func (p *process) prepare() (err error) {
	if _, err := Check(); err != nil {
		return fmt.Errorf("commands cannot be confined here: %w", err)
	}
	if p.reach, err = p.Rules.resolve(); err != nil {
		return err
	}
	p.env = append(p.env, "HOME="+p.reach.home, "TMPDIR="+p.reach.tmp)
	return nil
}

func (p *process) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = p.Dir, append(p.env, p.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Stdin, p.Stdout, p.Stderr
	cmd.WaitDelay = 100 * time.Millisecond // a background child may hold the pipe open
	return cmd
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
