package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/migrate"
)

type importFlags struct {
	memoryFlags
	dryRun, keys bool
	mine         []string
}

func (c *cli) importCommand() *cobra.Command {
	f := &importFlags{}
	cmd := &cobra.Command{Use: "import", Short: "Bring in history, memory and settings from elsewhere"}
	f.addTo(cmd)
	cmd.PersistentFlags().BoolVar(&f.dryRun, "dry-run", false, "count, and change nothing")
	cmd.AddCommand(&cobra.Command{
		Use: "chat PATH", Short: "Import JSON Lines of messages; - reads standard input", Args: cobra.ExactArgs(1),
		Long: `Import messages, one JSON object a line:

  {"id":"1","conversation":"trip","time":"2026-03-14T09:30:00Z","role":"user","speaker":"Ana","text":"..."}

Running it again adds only what is new.`,
		RunE: c.run(func(ctx context.Context, app *App, args []string) error {
			report, err := importChat(ctx, app, f.into(ctx, app), args[0])
			return f.show(report, err, args[0]+" holds no message that could be imported; `weft import chat --help` shows the format")
		}),
	})
	for _, source := range migrate.Sources() {
		cmd.AddCommand(c.importFrom(f, source))
	}
	return cmd
}

func (c *cli) importFrom(f *importFlags, source migrate.Source) *cobra.Command {
	cmd := &cobra.Command{Use: source.Name + " PATH", Short: "Import an export of " + source.Label + ": the ZIP as downloaded, or its folder", Args: cobra.ExactArgs(1)}
	if len(source.Usual) > 0 {
		cmd.Use, cmd.Short, cmd.Args = source.Name+" [PATH]", "Import a home of "+source.Label+", by default "+source.Usual[0], cobra.MaximumNArgs(1)
		cmd.Flags().BoolVar(&f.keys, "keys", false, "copy its keys without asking")
	}
	cmd.Flags().StringArrayVar(&f.mine, "mine", nil, "merge the separate memory `SPACE` into yours; a dry run lists them")
	cmd.RunE = c.run(func(ctx context.Context, app *App, args []string) error {
		report, err := wired(app, f.into(ctx, app)).From(ctx, source, strings.Join(args, ""))
		return f.show(report, err, "nothing of "+source.Label+"'s could be imported from there")
	})
	return cmd
}

func (f *importFlags) into(ctx context.Context, app *App) migrate.Import {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(128 << 20) // an import makes much garbage and keeps little
	}
	return migrate.Import{
		Space: f.space, Mine: f.mine, DryRun: f.dryRun,
		TakeKeys: func(names []string) (bool, error) {
			if f.keys || f.dryRun || !canAsk() {
				return f.keys, nil
			}
			return askYes(ctx, fmt.Sprintf("Copy these keys to %s? %q", app.Home.Env(), names), false)
		},
	}
}

// show prints what was done, also when the import broke off.
func (f *importFlags) show(report *migrate.Report, err error, nothing string) error {
	if err == nil && report.Empty() {
		err = errors.New(nothing)
	}
	summary := report.String()
	if len(report.Counts) == 0 {
		return err
	} else if f.dryRun {
		summary = "Dry run: " + summary
	}
	return errors.Join(f.print(report, summary, ""), err)
}

func wired(app *App, im migrate.Import) migrate.Import {
	im.Home, im.Settings, im.Secrets, im.Log = app.Home, app.Settings.Now(), app.Secrets, app.Log
	im.Memory, im.Schedule, im.Reporter = app.Memory, app.Schedule, reporter()
	return im
}

// importChat returns once the messages are searchable.
func importChat(ctx context.Context, app *App, im migrate.Import, path string) (*migrate.Report, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return &migrate.Report{}, err
		}
		defer file.Close()
	}
	return wired(app, im).Chat(ctx, file)
}
