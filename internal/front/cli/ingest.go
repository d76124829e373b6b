package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/config"
)

func (c *cli) memoryIngest(f *memoryFlags) *cobra.Command {
	var list, remove bool
	cmd := &cobra.Command{
		Use: "ingest PATH...", Short: "Make files and folders searchable: Markdown, text, HTML, PDF and DOCX",
		Example: "  weft memory ingest ~/Vault lease.pdf\n  weft memory ingest --list\n  weft memory ingest --remove ~/Vault",
		Args: func(cmd *cobra.Command, args []string) error {
			if list {
				return cobra.NoArgs(cmd, args)
			}
			return cobra.MinimumNArgs(1)(cmd, args)
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "list what was ingested")
	cmd.Flags().BoolVar(&remove, "remove", false, "take the paths out of memory; the files stay")
	cmd.MarkFlagsMutuallyExclusive("list", "remove")
	cmd.RunE = c.run(func(ctx context.Context, app *App, paths []string) (err error) {
		for i, path := range paths {
			if strings.TrimSpace(path) == "" {
				return usage("a path is empty")
			}
			if paths[i], err = config.ExpandPath(path); err != nil {
				return err
			}
		}
		switch {
		case list:
			return f.listIngested(ctx, app)
		case remove:
			return f.removeIngested(ctx, app, paths)
		}
		return f.ingest(ctx, app, paths)
	})
	return cmd
}

func (f *memoryFlags) ingest(ctx context.Context, app *App, paths []string) error {
	var failed []string
	for _, path := range paths {
		done, err := app.Memory.Ingest(ctx, f.space, path, reporter())
		if err == nil {
			err = f.print(done, done.String(), "")
		}
		switch {
		case err != nil && (len(paths) == 1 || ctx.Err() != nil):
			return err
		case err != nil:
			warn(err.Error())
		}
		if err != nil || len(done.Skipped) > 0 && done.Read+done.Unchanged == 0 {
			failed = append(failed, path)
		}
	}
	if err := app.Memory.Prepare(ctx, f.space, reporter()); err != nil || len(failed) == 0 {
		return err
	}
	return fmt.Errorf("nothing could be read of %s", strings.Join(failed, ", "))
}

func (f *memoryFlags) listIngested(ctx context.Context, app *App) error {
	shelf, err := app.Memory.Shelf(ctx, f.space)
	if err != nil {
		return err
	}
	lines := make([]string, len(shelf))
	for i, item := range shelf {
		if lines[i] = fmt.Sprintf("%7d  %s", item.Documents, item.Path); item.Missing {
			lines[i] = "missing  " + item.Path
		}
	}
	return f.print(shelf, strings.Join(lines, "\n"), "Nothing was ingested.")
}

func (f *memoryFlags) removeIngested(ctx context.Context, app *App, paths []string) error {
	for _, path := range paths {
		if err := app.Memory.Unshelve(ctx, f.space, path); err != nil {
			return err
		}
	}
	return f.print(paths, "Removed from memory: "+strings.Join(paths, ", "), "")
}
