// Package screen is the chat for a terminal that can be drawn on. It works
// inline: what is final goes to the terminal's own scrollback, and only the
// reply being written and the editor are redrawn beneath it.
package screen

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/event"
	"example.com/weft/internal/schedule"
	"example.com/weft/internal/store"
)

// Options says whom to talk to, and on which terminal.
type Options struct {
	Agent    *agent.Agent
	Schedule *schedule.Scheduler
	Session  agent.Session
	In       io.Reader
	Out      io.Writer
	// Trace, if set, gives extra lines to show for an event.
	Trace func(event.Event) string
}

// maxWaiting is how many lines may wait for their turn.
const maxWaiting = 100

// Run chats until the user quits or ctx ends. Turns that are still running are the agent's to stop.
func Run(ctx context.Context, o Options) error {
	status, err := o.Agent.Status(o.Session)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	lines, accepted := make(chan *line, maxWaiting), make(chan *line, maxWaiting)
	profile := colorprofile.Detect(o.Out, os.Environ())
	m := &model{ctx: ctx, agent: o.Agent, trace: o.Trace, lines: lines, status: status, editor: newEditor(), scrollback: scrollback{profile: profile}}
	if latest, err := o.Agent.Log.Latest(o.Session.Conversation, event.Reply{}); err == nil {
		m.resumed = latest.Body.(event.Reply).Message.Text
	}
	typed, _ := o.Agent.Log.Typed(o.Session.Origin, 200) // the chat works without its history
	m.editor.history, m.editor.place, m.editor.workspace = append(typed, ""), len(typed), o.Agent.Tools.Policy.Workspace
	m.cost = costOf(o.Agent, o.Session.Conversation)
	program := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(o.In), tea.WithOutput(o.Out), tea.WithColorProfile(profile), tea.WithoutSignalHandler())

	var workers sync.WaitGroup
	defer workers.Wait()
	defer close(lines)
	defer cancel()
	news := make(chan struct{})
	workers.Go(func() {
		o.Agent.Log.OnPost(ctx, func() {
			select {
			case news <- struct{}{}:
			case <-ctx.Done():
			}
		})
	})
	workers.Go(func() { submit(ctx, o, lines, news, accepted, program.Send) })
	workers.Go(func() { follow(ctx, o.Agent, accepted, program.Send) })
	if _, err = program.Run(); ctx.Err() != nil {
		return nil
	}
	return err
}

// A line is something the user entered, on its way to an answer.
type line struct {
	shown, text, typed string
	// ctx ends the wait for a conversation that another process is using.
	ctx     context.Context
	cancel  context.CancelFunc
	receipt agent.Receipt
}

// What the workers tell the model, beside the events of the turn being followed.
type (
	// begun says that the events that follow answer this line.
	begun struct{ *line }
	// settled says that nothing more comes of a line.
	settled struct {
		*line
		output  string
		choices []agent.Choice
		err     error
	}
)

// A cost is in dollars.
type cost float64

func costOf(a *agent.Agent, conversation string) cost {
	if conversation == "" {
		return 0
	}
	report, _ := a.Models.Ledger.Usage(time.Unix(0, 0), a.Models.Account(conversation)) // the status line does without it
	return cost(report.Total.USD + report.Total.AssumedUSD)
}

// submit owns the session, and hands the agent each line in the order typed.
func submit(ctx context.Context, o Options, lines <-chan *line, news <-chan struct{}, accepted chan<- *line, tell func(tea.Msg)) {
	defer close(accepted)
	for {
		var l *line
		select {
		case l = <-lines:
		case <-news:
			// What fails to be marked as shown is shown again.
			_ = o.Schedule.Show(ctx, &o.Session, func(n store.Notice) { tell(n) })
			continue
		}
		if l == nil {
			return
		}
		if agent.IsCommand(l.text) {
			if choices, err := o.Agent.Menu(l.ctx, o.Session, l.text); choices != nil || err != nil {
				tell(settled{line: l, choices: choices, err: err})
				continue
			}
			output, err := o.Agent.Command(l.ctx, &o.Session, l.text)
			if status, err := o.Agent.Status(o.Session); err == nil {
				tell(status)
			}
			tell(costOf(o.Agent, o.Session.Conversation))
			tell(settled{line: l, output: output, err: err})
			continue
		}
		input, err := inputOf(o.Agent.Tools.Policy.Workspace, l)
		if err == nil {
			l.receipt, err = o.Agent.Send(l.ctx, &o.Session, input)
		}
		if err != nil {
			tell(settled{line: l, err: err})
			continue
		}
		accepted <- l
	}
}

// follow relays one turn after another.
func follow(ctx context.Context, a *agent.Agent, accepted <-chan *line, tell func(tea.Msg)) {
	for l := range accepted {
		tell(begun{l})
		end := settled{line: l}
		for e, err := range a.Follow(ctx, l.receipt) {
			if end.err = err; err == nil {
				tell(e)
			}
		}
		tell(costOf(a, l.receipt.Conversation))
		tell(end)
	}
}
