package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/event"
	"example.com/weft/internal/front/term"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

// memoryFlags are those that every memory command takes.
type memoryFlags struct {
	space string
	json  bool
}

func (f *memoryFlags) addTo(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&f.space, "space", memory.Owner, "use the memory space `NAME`")
	cmd.PersistentFlags().BoolVar(&f.json, "json", false, "print JSON")
}

// print shows a result as JSON or as text. With no text, it says so on standard error.
func (f *memoryFlags) print(value any, text, none string) error {
	switch {
	case f.json:
		return printJSON(value)
	case text == "":
		fmt.Fprintln(os.Stderr, none)
		return nil
	}
	return term.Print(text)
}

func (c *cli) memoryCommand() *cobra.Command {
	f := &memoryFlags{}
	cmd := &cobra.Command{Use: "memory", Short: "Search, read, write and forget what Weft remembers"}
	f.addTo(cmd)
	cmd.AddCommand(
		c.memorySearch(f), c.memoryEval(f), c.memoryAdd(f), c.memoryGet(f), c.memoryHistory(f), c.memoryForget(f), c.memoryReview(f), c.memoryIngest(f),
		&cobra.Command{Use: "links NOTE", Short: "Show a note's links, backlinks and stubs", Args: cobra.ExactArgs(1), RunE: c.run(f.links)},
		&cobra.Command{Use: "why QUERY", Short: "Show where a fact came from, and what it replaced", Args: cobra.MinimumNArgs(1), RunE: c.run(f.why)},
		&cobra.Command{
			Use: "distil", Aliases: []string{"distill"}, Short: "Have the model turn what was said lately into facts, now", Args: cobra.NoArgs,
			RunE: c.run(func(ctx context.Context, app *App, _ []string) error {
				return app.Agent.Distil(ctx, agent.Session{Space: f.space})
			}),
		},
		&cobra.Command{
			Use: "reindex", Short: "Build the search index anew", Args: cobra.NoArgs,
			RunE: c.run(func(ctx context.Context, app *App, _ []string) error {
				return app.Memory.Reindex(ctx, f.space, reporter())
			}),
		},
	)
	return cmd
}

func (c *cli) memorySearch(f *memoryFlags) *cobra.Command {
	var q memory.Query
	cmd := &cobra.Command{Use: "search QUERY", Short: "Search notes, documents and everything said", Args: cobra.MinimumNArgs(1)}
	addQueryFlags(cmd, &q)
	cmd.RunE = c.run(func(ctx context.Context, app *App, args []string) error {
		q.Space, q.Text = f.space, strings.Join(args, " ")
		if err := q.Check(); err != nil {
			return usageError{err}
		}
		hits, err := search(ctx, app, q)
		if err != nil {
			return err
		}
		return f.print(memory.HitsOf(hits), memory.Render(hits, app.Settings.Now().Location()), "Nothing found.")
	})
	return cmd
}

func (c *cli) memoryAdd(f *memoryFlags) *cobra.Command {
	change := memory.Change{Origin: store.Origin{Cause: store.ByCommand}}
	cmd := &cobra.Command{
		Use: "add [TEXT]", Short: "Add text, or standard input, to today's log or to a note",
		Example: "  weft memory add \"The boiler was serviced\"\n  weft memory add --to MEMORY.md \"- Vegetarian\"",
	}
	cmd.Flags().StringVar(&change.Target, "to", memory.Daily, "add to `NOTE`: MEMORY.md, daily or a note's name")
	cmd.RunE = c.run(func(ctx context.Context, app *App, args []string) error {
		input := event.Input{Text: strings.Join(args, " ")}
		var err error
		if len(args) == 0 {
			if input, err = readInput(ctx, ""); err != nil {
				return err
			}
		}
		change.Space, change.Content = f.space, app.Agent.Redact(input.Text)
		name, err := app.Memory.Write(ctx, change)
		if err != nil {
			return err
		}
		return f.print(memory.Text{Path: name, Text: change.Content}, "Saved in "+name, "")
	})
	return cmd
}

func (c *cli) memoryGet(f *memoryFlags) *cobra.Command {
	var first, last int
	cmd := &cobra.Command{Use: "get [NOTE]", Short: "Print a note, MEMORY.md by default, or what surrounds a source", Args: cobra.MaximumNArgs(1)}
	cmd.Flags().IntVar(&first, "from", 0, "start at `LINE`")
	cmd.Flags().IntVar(&last, "to", 0, "end at `LINE`")
	cmd.RunE = c.run(func(_ context.Context, app *App, args []string) error {
		got, err := app.Memory.Get(f.space, cmp.Or(strings.Join(args, ""), "MEMORY.md"), first, last)
		if err != nil {
			return err
		}
		return f.print(got, got.Text, got.Path+" is empty.")
	})
	return cmd
}

func (f *memoryFlags) links(ctx context.Context, app *App, args []string) error {
	links, err := app.Memory.Links(ctx, f.space, args[0])
	if err != nil {
		return err
	}
	return f.print(links, links.String(), "")
}

func (f *memoryFlags) why(ctx context.Context, app *App, args []string) error {
	reasons, err := app.Memory.Why(ctx, f.space, strings.Join(args, " "))
	if err != nil {
		return err
	}
	var described []string
	for _, reason := range reasons {
		described = append(described, reason.Describe(app.Settings.Now().Location()))
	}
	return f.print(reasons, strings.Join(described, "\n\n"), "Nothing found.")
}

func (c *cli) memoryHistory(f *memoryFlags) *cobra.Command {
	var filter store.ChangeFilter
	cmd := &cobra.Command{Use: "history [PATH]", Short: "List the changes to notes and files, the latest first", Args: cobra.MaximumNArgs(1)}
	cmd.Flags().IntVarP(&filter.Limit, "limit", "n", 20, "list at most `N`; 0 lists all")
	cmd.RunE = c.run(func(ctx context.Context, app *App, args []string) error {
		filter.Space, filter.Path = f.space, strings.Join(args, "")
		changes, err := app.Memory.History(ctx, filter)
		if err != nil {
			return err
		}
		return f.print(changes, memory.DescribeChanges(changes, app.Settings.Now().Location()), "No changes yet.")
	})
	return cmd
}

func (c *cli) undoCommand() *cobra.Command {
	var space string
	cmd := &cobra.Command{Use: "undo [CHANGE]", Short: "Take back the last change to a note or a file, or the one numbered", Args: cobra.MaximumNArgs(1)}
	cmd.Flags().StringVar(&space, "space", memory.Owner, "use the memory space `NAME`")
	cmd.RunE = c.run(func(ctx context.Context, app *App, args []string) error {
		shown, err := app.Agent.Command(ctx, &agent.Session{Space: space}, "/undo "+strings.Join(args, ""))
		if err != nil {
			return err
		}
		return term.Print(shown)
	})
	return cmd
}

func (c *cli) memoryForget(f *memoryFlags) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{Use: "forget TEXT", Short: "Erase words from notes, history and index, for good", Args: cobra.MinimumNArgs(1)}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	cmd.RunE = c.run(func(ctx context.Context, app *App, args []string) error {
		found, err := app.Memory.PlanForget(ctx, f.space, strings.Join(args, " "))
		if err == nil {
			err = f.print(found, found.Describe(), "")
		}
		if err != nil || found.Empty() && !yes {
			return err
		}
		if err := confirm(ctx, yes, "Forget all this?"); err != nil {
			return err
		}
		return app.Memory.Forget(context.WithoutCancel(ctx), found)
	})
	return cmd
}
