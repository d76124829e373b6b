package term

import (
	"context"
	"fmt"
	"os"
	"strings"

	"example.com/weft/internal/event"
	"example.com/weft/internal/front/term/screen"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// Chat talks with the user until they quit or ctx ends. Where it cannot draw,
// it reads and prints plain lines.
func Chat(ctx context.Context, o Options) error {
	o.Session.CanAsk = true
	if !IsTerminal(os.Stdout) || os.Getenv("TERM") == "dumb" {
		o.lines(ctx)
		return nil
	}
	options := screen.Options{Agent: o.Agent, Schedule: o.Schedule, Session: o.Session, In: os.Stdin, Out: os.Stdout}
	if o.Trace {
		options.Trace = Trace
	}
	return screen.Run(ctx, options)
}

func (o *Options) lines(ctx context.Context) {
	for ctx.Err() == nil {
		if err := o.Schedule.Show(ctx, &o.Session, func(n store.Notice) { fmt.Println(text.Visible(n.Text)) }); err != nil {
			fmt.Fprintln(os.Stderr, text.Visible(err.Error()))
		}
		fmt.Fprint(os.Stderr, "> ")
		typed := make(chan string, 1)
		go func() {
			line, _ := stdin().ReadString('\n') // the line is empty once the input has ended
			typed <- line
		}()
		var line string
		select {
		case line = <-typed:
		case <-ctx.Done():
		}
		if line == "" {
			fmt.Fprintln(os.Stderr)
			return
		}
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if err := o.once(ctx, event.Input{Text: line}, true); err != nil {
			fmt.Fprintln(os.Stderr, text.Visible(err.Error()))
		}
	}
}
