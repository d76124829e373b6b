// Package term is the terminal front: the chat, and the one-shot turn.
package term

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	xterm "golang.org/x/term"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/event"
	"example.com/weft/internal/front/term/render"
	"example.com/weft/internal/schedule"
	"example.com/weft/internal/text"
)

// Options say whom a terminal talks to, and how.
type Options struct {
	Agent    *agent.Agent
	Schedule *schedule.Scheduler
	Session  agent.Session
	// Trace shows each step.
	Trace bool
}

// IsTerminal reports whether a person is at the other end of file.
func IsTerminal(file *os.File) bool { return xterm.IsTerminal(int(file.Fd())) }

// Once runs one turn or slash command. Only the answer goes to standard
// output, and only when it is whole. Ending ctx stops the turn.
func Once(ctx context.Context, o Options, input event.Input) error {
	o.Session.CanAsk = IsTerminal(os.Stdin) && IsTerminal(os.Stderr)
	return o.once(ctx, input, false)
}

// once answers an input without drawing. With activity, recall, tools and retries show on standard error.
func (o *Options) once(ctx context.Context, input event.Input, activity bool) error {
	if input.Quoted == "" && agent.IsCommand(input.Text) {
		shown, err := o.Agent.Command(ctx, &o.Session, input.Text)
		if err != nil {
			return err
		}
		return Print(shown)
	}
	receipt, err := o.Agent.Send(ctx, &o.Session, input)
	if err != nil {
		return err
	}
	outcome, err := o.Agent.Wait(ctx, receipt, func(e event.Event) {
		if line := Trace(e); o.Trace && line != "" {
			fmt.Fprintln(os.Stderr, line)
		}
		switch body := e.Body.(type) {
		case event.Approval:
			go o.ask(body)
		case event.Prompt, event.ToolStart, event.ToolResult, event.Retry:
			if activity && !o.Trace {
				if lines := plain(body); lines != "" {
					fmt.Fprintln(os.Stderr, lines)
				}
			}
		}
	})
	if err != nil {
		return err
	}
	if outcome.Err() != nil {
		return outcome.Err()
	}
	if outcome.Note != "" {
		defer fmt.Fprintln(os.Stderr, "weft:", outcome.Note)
	}
	return Print(outcome.Text)
}

// Print writes a line of untrusted text to standard output: as it is to a
// pipe or a file, and with its control characters spelled out to a terminal.
func Print(s string) error {
	if IsTerminal(os.Stdout) {
		s = text.Visible(s)
	}
	_, err := fmt.Println(strings.TrimRight(s, "\n"))
	return err
}

func (o *Options) ask(approval event.Approval) {
	fmt.Fprintf(os.Stderr, "%s\n%s ", plain(approval), render.Question(approval))
	typed, _ := stdin().ReadString('\n') // no answer is a no
	// This fails only for a question that a stop has just withdrawn.
	_ = o.Agent.Decide(o.Session.From, approval.ID, render.Answer(approval, typed))
}

var stdin = sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(os.Stdin) })

// plain describes an event without colours.
func plain(body event.Body) string { return ansi.Strip(render.Event(body, 80)) }

// Trace describes an event in one safe line, or returns "" for one not worth a line.
func Trace(e event.Event) string {
	var line string
	switch body := e.Body.(type) {
	case event.Prefix:
		line = fmt.Sprintf("[prompt] new prefix: %d bytes, %d tools", len(body.System), len(body.Tools))
	case event.Prompt:
		line = fmt.Sprintf("[turn] %s #%d, %d recalled", e.Conversation, e.Turn, len(body.Recalled))
		for _, passage := range body.Recalled {
			line += fmt.Sprintf("\n[recall] %s: %s", passage.Source, text.Line(passage.Text, 100))
		}
	case event.Reply:
		line = fmt.Sprintf("[model] %s: %d tokens in (%d cached), %d out, %d calls", body.Model, body.Usage.Input, body.Usage.CacheRead, body.Usage.Output, len(body.Message.Calls))
	case event.Retry:
		line = fmt.Sprintf("[retry] in %s: %s", body.Wait, body.Reason)
	case event.Nudge:
		line = "[nudge] " + body.Text
	case event.ToolStart:
		line = fmt.Sprintf("[tool] %s %s", body.Tool, text.Line(body.Arguments, 200))
	case event.ToolResult:
		line = fmt.Sprintf("[result] %s: %s", body.Tool, text.Line(body.Text, 200))
	case event.Done:
		line = "[done] " + string(body.Status)
	}
	return text.Visible(line)
}
