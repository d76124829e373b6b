package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/event"
	"example.com/weft/internal/front/term"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

const origin = "terminal"

type chatFlags struct {
	Flags
	message, conversation, agent string
	resume, trace                bool
}

func (c *cli) chatCommand() *cobra.Command {
	var f chatFlags
	cmd := &cobra.Command{
		Use:   "weft",
		Short: "A personal AI agent that remembers",
		Example: `  weft                                    chat
  weft -c                                 go on with the last conversation
  weft -m "When is my dentist?"           one turn; only the answer is printed
  git diff | weft -m "Review this" -w .   with piped text, working in this folder`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.chat(cmd.Context(), f, cmd.Flags().Changed("message"))
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.message, "message", "m", "", "send `TEXT`, print the answer and exit")
	flags.BoolVarP(&f.resume, "continue", "c", false, "continue the last conversation")
	flags.StringVarP(&f.conversation, "session", "s", "", "continue or start the conversation `ID`")
	flags.StringVarP(&f.Workspace, "workspace", "w", "", "let tools work in `DIR`")
	flags.StringVar(&f.agent, "agent", "", "use the agent `NAME` from the settings")
	flags.StringVar(&f.Model, "model", "", "use `PROVIDER/MODEL` this time")
	flags.BoolVar(&f.trace, "trace", false, "show each step")
	flags.BoolVar(&f.Ephemeral, "ephemeral", false, "store nothing")
	return cmd
}

func (c *cli) chat(ctx context.Context, f chatFlags, hasMessage bool) error {
	if f.resume && f.conversation != "" || f.Ephemeral && (f.resume || f.conversation != "") {
		return usage("use only one of -c, -s and --ephemeral")
	}
	once := hasMessage || !term.IsTerminal(os.Stdin)
	input, err := readInput(ctx, f.message)
	if err != nil {
		return err
	}
	if once && strings.TrimSpace(input.Text+input.Quoted) == "" {
		return usage("there is no message: give one with -m or on standard input, or run weft in a terminal to chat")
	}
	if f.LastAct = once; once {
		debug.SetGCPercent(400) // most such turns then end before the first collection
	}
	start := func(app *App) error {
		if once {
			app.Agent.Prepare(ctx)
		}
		session, err := f.session(app)
		if err != nil {
			return err
		}
		options := term.Options{Agent: app.Agent, Schedule: app.Schedule, Session: session, Trace: f.trace}
		if once {
			return errors.Join(term.Once(ctx, options, input), showWaiting(ctx, app))
		}
		behind, stop := context.WithCancel(ctx)
		var background sync.WaitGroup
		defer background.Wait()
		defer stop()
		// A failure here will show in the first turn, and the messages wait for the next chat.
		background.Go(func() { _ = app.Agent.Distil(behind, session) })
		if !f.Ephemeral {
			announceDownload(app)
			background.Go(func() { app.Memory.KeepEmbedded(behind, memory.Reporter{}) })
		}
		return term.Chat(ctx, options)
	}
	if err = c.with(f.Flags, start); errors.Is(err, errNoModel) {
		if err = c.with(Flags{}, func(app *App) error { return setUp(ctx, app, false) }); err == nil {
			err = c.with(f.Flags, start)
		}
	}
	return err
}

var errNoModel = errors.New("no model is set; run `weft setup`")

func (f chatFlags) session(app *App) (agent.Session, error) {
	session := agent.Session{Conversation: f.conversation, Agent: f.agent, Model: f.Model, Origin: origin, Local: true}
	if f.resume {
		last, err := app.Log.Conversations(store.Filter{Origin: origin, Limit: 1})
		if err != nil {
			return session, err
		}
		if len(last) > 0 {
			session.Conversation = last[0].ID
		}
	}
	status, err := app.Agent.Status(session)
	if err != nil {
		return session, err
	}
	if status.Model == "" {
		return session, errNoModel
	}
	return session, nil
}

// readInput gives the input of a one-shot turn. Piped text is the message,
// or, beside -m, outside text that comes with it.
func readInput(ctx context.Context, message string) (event.Input, error) {
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return event.Input{Text: message}, nil
	}
	hint := time.AfterFunc(3*time.Second, func() {
		fmt.Fprintln(os.Stderr, "weft: waiting for standard input to end (add </dev/null if there is none)")
	})
	defer hint.Stop()
	piped, err := await(ctx, func() (string, error) {
		data, err := io.ReadAll(io.LimitReader(text.Reader(os.Stdin), agent.MaxInput+1))
		return string(data), err
	})
	piped = strings.TrimRight(strings.ReplaceAll(piped, "\r\n", "\n"), "\n")
	if strings.ContainsRune(piped, 0) {
		return event.Input{}, errors.New("standard input is not text; put the file in the workspace and name it")
	}
	if message == "" {
		return event.Input{Text: piped}, err
	}
	return event.Input{Text: message, Quoted: piped}, err
}
