package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/tool"
)

// A finding is the outcome of one check.
type finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

func (c *cli) doctorCommand() *cobra.Command {
	var out memoryFlags
	cmd := &cobra.Command{Use: "doctor", Short: "Say what is in force, and what needs fixing", Args: cobra.NoArgs}
	cmd.Flags().BoolVar(&out.json, "json", false, "print JSON")
	cmd.RunE = c.run(func(_ context.Context, app *App, _ []string) error {
		settings := app.Settings.Now()
		found := func(check, detail string, err error) finding {
			if err != nil {
				detail = app.Secrets.Redact(err.Error())
			}
			return finding{check, err == nil, detail}
		}
		confinement, err := tool.Confinement(settings.Access)
		if err != nil {
			err = fmt.Errorf("commands are not confined, so each one asks: %w", err)
		}
		findings := []finding{found("sandbox", "commands are confined by "+confinement, err), found("model", settings.Model, app.Models.Check(settings.Model))}
		var lines []string
		for _, f := range findings {
			lines = append(lines, fmt.Sprintf("%-4s %-8s %s", map[bool]string{true: "ok", false: "FIX"}[f.OK], f.Check, f.Detail))
		}
		return out.print(findings, strings.Join(lines, "\n"), "")
	})
	return cmd
}
