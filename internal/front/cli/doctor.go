package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/front/httpapi"
	"example.com/weft/internal/front/term"
	"example.com/weft/internal/health"
	"example.com/weft/internal/text"
)

func (c *cli) doctorCommand() *cobra.Command {
	var out memoryFlags
	cmd := &cobra.Command{Use: "doctor", Short: "Say what is in force, and what needs fixing", Args: cobra.NoArgs}
	cmd.Flags().BoolVar(&out.json, "json", false, "print JSON")
	cmd.RunE = c.run(func(ctx context.Context, app *App, _ []string) error {
		findings := app.Schedule.Doctor.Examine(ctx, true)
		var status httpapi.Status
		if clientOf(app.Home).Call(ctx, http.MethodGet, "/v1/status", nil, &status) == nil {
			for _, part := range status.Parts {
				findings = append(findings, health.Finding{Check: part.Name, OK: part.OK, Detail: part.Detail})
			}
		}
		var lines []string
		for _, f := range findings {
			lines = append(lines, fmt.Sprintf("%-4s %-12s %s", map[bool]string{true: "ok", false: "FIX"}[f.OK], f.Check, f.Detail))
		}
		err := out.print(findings, strings.Join(lines, "\n"), "")
		if err == nil && slices.ContainsFunc(findings, func(f health.Finding) bool { return !f.OK }) {
			err = errors.New("something needs fixing")
		}
		return err
	})
	return cmd
}

func (c *cli) repairCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{Use: "repair [NAME...]", Short: "Mend what doctor finds and Weft can safely mend, or apply the repairs named"}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be done")
	cmd.RunE = c.run(func(ctx context.Context, app *App, names []string) error {
		doctor := app.Schedule.Doctor
		doctor.Show = func(changes string) { fmt.Println(text.Visible(changes)) }
		if len(names) == 0 {
			for _, f := range doctor.Examine(ctx, true) {
				if f.Repair != "" {
					names = append(names, f.Repair)
				} else if !f.OK {
					warn(f.Check + " is for you to fix: " + f.Detail)
				}
			}
		}
		for _, name := range names {
			if dryRun {
				fmt.Println("Would apply", name)
			} else if err := doctor.Repair(ctx, name); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			} else {
				fmt.Println("Applied", name)
			}
		}
		if len(names) == 0 {
			return term.Print("Nothing to repair.")
		}
		return nil
	})
	return cmd
}
