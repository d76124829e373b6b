package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/weft/internal/migrate"
)

func (c *cli) importCommand() *cobra.Command {
	f := &memoryFlags{}
	var dryRun bool
	cmd := &cobra.Command{Use: "import", Short: "Bring in history from elsewhere"}
	f.addTo(cmd)
	cmd.PersistentFlags().BoolVar(&dryRun, "dry-run", false, "count, and change nothing")
	cmd.AddCommand(&cobra.Command{
		Use: "chat PATH", Short: "Import JSON Lines of messages; - reads standard input", Args: cobra.ExactArgs(1),
		Long: `Import messages, one JSON object a line:

  {"id":"1","conversation":"trip","time":"2026-03-14T09:30:00Z","role":"user","speaker":"Ana","text":"..."}

Running it again adds only what is new.`,
		RunE: c.run(func(ctx context.Context, app *App, args []string) error {
			report, err := importChat(ctx, app, migrate.Import{Space: f.space, DryRun: dryRun}, args[0])
			if report.Skipped == nil {
				return err
			}
			summary := fmt.Sprintf("%d messages added, %d already there, %d skipped", report.Added, report.Known, len(report.Skipped))
			if dryRun {
				summary = "Dry run: " + summary
			}
			for _, skipped := range report.Skipped {
				summary += fmt.Sprintf("\n  line %d: %s", skipped.Line, skipped.Reason)
			}
			if err == nil && report.Added+report.Known == 0 {
				err = errors.New(args[0] + " holds no message that could be imported; `weft import chat --help` shows the format")
			}
			return errors.Join(f.print(report, summary, ""), err)
		}),
	})
	return cmd
}

// importChat returns once the messages are searchable.
func importChat(ctx context.Context, app *App, im migrate.Import, path string) (migrate.Report, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return migrate.Report{}, err
		}
		defer file.Close()
	}
	im.Log, im.Location, im.Redact = app.Log, app.Settings.Now().Location(), app.Agent.Redact
	report, err := im.Chat(ctx, file)
	if err == nil && !im.DryRun {
		err = app.Memory.Prepare(ctx, im.Space, reporter())
	}
	return report, err
}
