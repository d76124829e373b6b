package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	xterm "golang.org/x/term"

	"example.com/weft/internal/front/term"
)

var errInterrupted = errors.New("interrupted")

// await makes a read of standard input give way to Ctrl-C.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	var value string
	var err error
	done := make(chan struct{})
	go func() { value, err = read(); close(done) }()
	select {
	case <-done:
		if errors.Is(err, io.EOF) {
			return "", errInterrupted
		}
		return value, err
	case <-ctx.Done():
		return "", errInterrupted
	}
}

func canAsk() bool { return term.IsTerminal(os.Stdin) && term.IsTerminal(os.Stderr) }

// askLine asks at the terminal. An empty answer gives the fallback.
func askLine(ctx context.Context, question, fallback string) (string, error) {
	if fallback != "" {
		question += " [" + fallback + "]"
	}
	fmt.Fprint(os.Stderr, question, ": ")
	// A terminal hands over one line a read, so the buffer takes nothing more.
	line, err := await(ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if line = strings.TrimSpace(line); line == "" {
		line = fallback
	}
	return line, err
}

// askYes asks at the terminal for a yes or a no.
func askYes(ctx context.Context, question string, fallback bool) (bool, error) {
	choices := map[bool]string{true: " (Y/n)", false: " (y/N)"}[fallback]
	answer, err := askLine(ctx, question+choices, "")
	return err == nil && (answer == "" && fallback || strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")), err
}

// askHidden asks at the terminal without showing what is typed.
func askHidden(ctx context.Context, question string) (string, error) {
	input := int(os.Stdin.Fd())
	state, err := xterm.GetState(input)
	if err != nil {
		return "", err
	}
	fmt.Fprint(os.Stderr, question, " (hidden): ")
	value, err := await(ctx, func() (string, error) { typed, err := xterm.ReadPassword(input); return string(typed), err })
	fmt.Fprintln(os.Stderr)
	return strings.TrimSpace(value), errors.Join(err, xterm.Restore(input, state))
}
