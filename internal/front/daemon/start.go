package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/weft/internal/sandbox"
	"example.com/weft/internal/text"
)

// Start has a service manager run `weft serve` with the flags, or else a
// supervisor of Weft's own, and waits until it answers. It names the one chosen.
func (c Client) Start(ctx context.Context, flags []string, ownSupervisor bool) (by string, err error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	console, err := c.openConsole(os.O_TRUNC)
	if err != nil {
		return "", err
	}
	defer console.Close()
	gaveUp := make(<-chan struct{})
	for _, m := range managers(c.Home) {
		if by == "" && !ownSupervisor && m.available(ctx) {
			by, err = m.name, m.install(ctx, append([]string{program, "serve"}, flags...), console.Name())
		}
	}
	if by == "" {
		by = "its own supervisor"
		gaveUp, err = sandbox.Detach(append([]string{program, "supervise", "--"}, flags...), c.environment(), console)
	}
	if err != nil {
		return by, err
	}
	failure := errors.New("it does not answer")
	await(ctx, 20*time.Second, func() bool {
		select {
		case <-gaveUp:
			return true
		default:
			failure = c.Call(ctx, http.MethodGet, "/health", nil, &struct{}{})
			return failure == nil
		}
	})
	if failure == nil {
		return by, nil
	}
	said, _ := os.ReadFile(console.Name()) // it may have said nothing
	return by, errors.Join(fmt.Errorf("Weft did not start: %s", strings.TrimPrefix(strings.TrimSpace(text.Tail(string(said), 2000)), "weft: ")), c.Stop(ctx))
}

func (c Client) environment() []string { return append(os.Environ(), "WEFT_HOME="+string(c.Home)) }

// openConsole opens the file that takes what the server prints outside its log: why it would not start, or a crash.
func (c Client) openConsole(mode int) (*os.File, error) {
	if err := os.MkdirAll(c.Home.Logs(), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(c.Home.Logs(), "console.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND|mode, 0o600)
}

// Supervise runs `weft serve` again each time it dies, until it stops by itself or ctx ends.
func (c Client) Supervise(ctx context.Context, flags []string) error {
	release, err := supervisor(c.Home).Take()
	if err != nil {
		return err
	}
	defer release()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	running, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	context.AfterFunc(ctx, func() {
		if c.shutDown(running) != nil {
			kill()
		}
	})
	for wait, first := time.Duration(0), true; ; first = false {
		began := time.Now()
		if info, err := os.Stderr.Stat(); err == nil && info.Size() > 1<<20 {
			_ = os.Stderr.Truncate(0) // at worst it grows
		}
		code, err := sandbox.Run(running, sandbox.Command{Args: append([]string{program, "serve"}, flags...), Env: c.environment(), Stdout: os.Stderr, Stderr: os.Stderr})
		// A server that refuses its very first start needs the owner, not another try.
		if code == 0 && err == nil || ctx.Err() != nil || first && code > 0 && time.Since(began) < 5*time.Second {
			return nil
		}
		if wait = min(2*wait+100*time.Millisecond, time.Minute); time.Since(began) > time.Minute {
			wait = 0
		}
		slog.Warn("the server died and is started again", "code", code, "error", err, "wait", wait)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}
