package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/weft/internal/front/term"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/schedule"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// listGroup makes a command that lists things, by itself and as "list".
func listGroup[T any](c *cli, use, short string, find func(*App) ([]T, error), describe func(*App, T) string) (*cobra.Command, *memoryFlags) {
	out := &memoryFlags{}
	list := c.run(func(_ context.Context, app *App, _ []string) error {
		found, err := find(app)
		if err != nil {
			return err
		}
		lines := make([]string, len(found))
		for i, thing := range found {
			lines[i] = describe(app, thing)
		}
		return out.print(found, strings.Join(lines, "\n"), "There are none.")
	})
	cmd := &cobra.Command{Use: use, Short: short, RunE: list}
	cmd.PersistentFlags().BoolVar(&out.json, "json", false, "print JSON")
	cmd.AddCommand(&cobra.Command{Use: "list", Short: "List them", Args: cobra.NoArgs, RunE: list})
	return cmd, out
}

// eachID makes a command that does one thing to each id named.
func (c *cli) eachID(verb, short string, do func(*App, string) error) *cobra.Command {
	return &cobra.Command{Use: verb + " ID...", Short: short, Args: cobra.MinimumNArgs(1), RunE: c.run(func(_ context.Context, app *App, ids []string) error {
		for _, id := range ids {
			if err := do(app, id); err != nil {
				return err
			}
		}
		return nil
	})}
}

// adding makes a command that drafts something from its flags and words, and stores it.
func adding[T any](c *cli, use, short string, out *memoryFlags, draft func(*App, string, store.Mandate) (T, error), save func(*schedule.Scheduler, T) (string, error)) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, RunE: c.run(func(_ context.Context, app *App, args []string) error {
		drafted, err := draft(app, strings.Join(args, " "), store.Mandate{Space: memory.Owner})
		if err != nil {
			return usageError{err}
		}
		told, err := save(app.Schedule, drafted)
		if err != nil {
			return err
		}
		return out.print(drafted, told, "")
	})}
}

func (c *cli) cronCommand() *cobra.Command {
	cmd, out := listGroup(c, "cron", "List, add and remove reminders and jobs",
		func(app *App) ([]store.Job, error) { return app.Log.Jobs("") }, func(app *App, j store.Job) string { return app.Schedule.Describe(j) })
	var request schedule.Request
	var every time.Duration
	add := adding(c, "add [MESSAGE]", "Add a reminder, or with --prompt a job for the agent", out, func(app *App, words string, m store.Mandate) (store.Job, error) {
		request.Message, request.Every = request.Message+words, int(every.Seconds())
		return app.Schedule.Draft(request, m)
	}, (*schedule.Scheduler).Add)
	add.Example = "  weft cron add --at 2026-03-14T19:26 Call Ana\n  weft cron add --cron '0 8 * * mon-fri' --prompt 'Sum up the weather in Oslo'"
	flags := add.Flags()
	flags.StringVar(&request.Message, "message", "", "deliver `TEXT` as it stands")
	flags.StringVar(&request.Prompt, "prompt", "", "have the agent answer `TEXT`")
	flags.StringVar(&request.At, "at", "", "once, at `TIME`: local, or RFC 3339")
	flags.DurationVar(&every, "every", 0, "at each `INTERVAL`, such as 90m")
	flags.StringVar(&request.Cron, "cron", "", "by a cron `EXPRESSION` of five fields")
	flags.StringVar(&request.Zone, "tz", "", "in the time `ZONE` (default yours)")
	flags.StringVar(&request.Deliver, "deliver", "", "`MODE`: always, silent, on_failure or on_change")
	runs := &cobra.Command{Use: "runs [ID]", Short: "Show the latest runs, and what became of their output", Args: cobra.MaximumNArgs(1)}
	runs.RunE = c.run(func(_ context.Context, app *App, args []string) error {
		history, err := app.Schedule.History(strings.Join(args, ""), 100)
		if err != nil {
			return err
		}
		var lines []string
		for _, r := range history {
			lines = append(lines, fmt.Sprintf("%s  %s  %s, delivery: %s  %s", r.Job, r.Due.In(app.Settings.Now().Location()).Format(time.DateTime), r.Status, r.Delivery, text.Line(r.Output, 160)))
		}
		return out.print(history, strings.Join(lines, "\n"), "No runs yet.")
	})
	cmd.AddCommand(add, runs,
		c.eachID("remove", "Remove jobs", func(app *App, id string) error { return app.Schedule.Remove(id) }),
		c.eachID("pause", "Keep jobs from running", func(app *App, id string) error { return app.Schedule.Pause(id, true) }),
		c.eachID("resume", "Let jobs run again", func(app *App, id string) error { return app.Schedule.Pause(id, false) }))
	return cmd
}

func (c *cli) goalsCommand(kind, short, end string) (*cobra.Command, *memoryFlags) {
	cmd, out := listGroup(c, kind+"s", short,
		func(app *App) ([]store.Goal, error) { return app.Log.Goals(kind, "", "") }, func(app *App, g store.Goal) string { return app.Schedule.DescribeGoal(g, false) })
	cmd.AddCommand(c.eachID(end, "End them", func(app *App, id string) error { return app.Schedule.End(kind, id) }),
		c.eachID("show", "Show them in full", func(app *App, id string) error {
			g, err := app.Log.Goal(kind, id)
			if err != nil {
				return err
			}
			return out.print(g, app.Schedule.DescribeGoal(g, true), "")
		}))
	return cmd, out
}

func (c *cli) tasksCommand() *cobra.Command {
	cmd, out := c.goalsCommand(store.Task, "List, start and stop long tasks", "stop")
	var request schedule.TaskRequest
	start := adding(c, "start GOAL", "Start a task", out, func(app *App, goal string, m store.Mandate) (store.Goal, error) {
		request.Goal = goal
		return app.Schedule.DraftTask(request, m)
	}, (*schedule.Scheduler).Begin)
	start.Flags().StringVar(&request.Criteria, "criteria", "", "it is done when `TEXT` holds")
	start.Flags().IntVar(&request.Tokens, "tokens", 0, "use at most `N` tokens (default 500000)")
	start.Flags().IntVar(&request.Minutes, "minutes", 0, "work for at most `N` minutes (default 60)")
	cmd.AddCommand(start)
	return cmd
}

func (c *cli) objectivesCommand() *cobra.Command {
	cmd, out := c.goalsCommand(store.Objective, "List, add and close your objectives", "close")
	var request schedule.ObjectiveRequest
	add := adding(c, "add OUTCOME", "Add an objective", out, func(app *App, outcome string, m store.Mandate) (store.Goal, error) {
		request.Outcome = outcome
		return app.Schedule.DraftObjective(request, m)
	}, (*schedule.Scheduler).Begin)
	add.Flags().StringVar(&request.Criteria, "criteria", "", "it is met when `TEXT` holds")
	add.Flags().StringVar(&request.Review, "review", "", "review it on `DATE`")
	add.Flags().StringSliceVar(&request.Allowed, "allow", nil, "let Weft apply the `REPAIR` unasked")
	cmd.AddCommand(add)
	return cmd
}

// showWaiting prints the notices that wait, for a person at a terminal.
func showWaiting(ctx context.Context, app *App) error {
	if !term.IsTerminal(os.Stderr) {
		return nil
	}
	return app.Schedule.Show(ctx, nil, func(n store.Notice) { fmt.Fprintln(os.Stderr, "weft:", text.Visible(n.Text)) })
}
