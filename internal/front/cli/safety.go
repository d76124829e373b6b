package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

func (c *cli) approvalsCommand() *cobra.Command {
	var out memoryFlags
	list := c.run(func(_ context.Context, app *App, _ []string) error {
		rules, err := app.Log.Approvals(time.Now())
		if err != nil {
			return err
		}
		var lines []string
		for _, a := range rules {
			lines = append(lines, fmt.Sprintf("%d  until %s  %s", a.ID, a.Expires.In(app.Settings.Now().Location()).Format(time.DateOnly), a.Rule))
		}
		return out.print(rules, strings.Join(lines, "\n"), "Nothing has been approved for always.")
	})
	cmd := &cobra.Command{Use: "approvals", Short: `List and revoke what you answered "always" to`, RunE: list}
	cmd.PersistentFlags().BoolVar(&out.json, "json", false, "print JSON")
	cmd.AddCommand(&cobra.Command{Use: "list", Short: "List the rules in force", Args: cobra.NoArgs, RunE: list}, &cobra.Command{
		Use: "revoke ID...", Short: "Have Weft ask again", Args: cobra.MinimumNArgs(1),
		RunE: c.run(func(_ context.Context, app *App, args []string) error {
			for _, arg := range args {
				id, err := strconv.ParseInt(arg, 10, 64)
				if err != nil {
					return usage("an approval is named by its number, which `weft approvals` shows")
				}
				if err := app.Log.Revoke(id); err != nil {
					return err
				}
			}
			return nil
		}),
	})
	return cmd
}

func (c *cli) auditCommand() *cobra.Command {
	var out memoryFlags
	var filter store.AuditFilter
	var since string
	cmd := &cobra.Command{
		Use: "audit", Short: "List tool calls, model calls, requests and refusals, the latest first", Args: cobra.NoArgs,
		Example: "  weft audit --result blocked --since 24h\n  weft audit --type network --json",
	}
	flags := cmd.Flags()
	flags.BoolVar(&out.json, "json", false, "print JSON")
	flags.StringVar((*string)(&filter.Action), "type", "", "only `TYPE`: tool_call, inference, network, memory_write or blocked")
	flags.StringVar((*string)(&filter.Outcome), "result", "", "only `RESULT`: success, blocked or error")
	flags.StringVar(&filter.Name, "tool", "", "only the tool or model `NAME`")
	flags.StringVarP(&filter.Conversation, "session", "s", "", "only the conversation `ID`")
	flags.StringVar(&since, "since", "", "only since `WHEN`: a date, or a time ago such as 90m or 7d")
	flags.IntVarP(&filter.Limit, "limit", "n", 50, "list at most `N`; 0 lists all")
	cmd.RunE = c.run(func(_ context.Context, app *App, _ []string) (err error) {
		zone := app.Settings.Now().Location()
		if filter.Since, err = parseSince(since, zone); err != nil {
			return err
		}
		if !slices.Contains([]store.Action{"", store.ActionTool, store.ActionInference, store.ActionNetwork, store.ActionMemory, store.ActionBlocked}, filter.Action) ||
			!slices.Contains([]store.Outcome{"", store.OutcomeSuccess, store.OutcomeBlocked, store.OutcomeError}, filter.Outcome) {
			return usage("that is not one of the values of --type or --result")
		}
		rows, err := app.Log.AuditLog(filter)
		if err != nil {
			return err
		}
		var lines []string
		for _, row := range rows {
			lines = append(lines, fmt.Sprintf("%s  %-12s %-7s  %s", time.UnixMilli(row.Timestamp).In(zone).Format(time.DateTime), row.Action, row.Outcome,
				text.Line(row.Name+" "+text.Line(row.Arguments, 120)+" "+row.Reason, 300)))
		}
		return out.print(rows, strings.Join(lines, "\n"), "No such rows.")
	})
	return cmd
}

// parseSince reads a date, a time or an age. The empty string is the zero time.
func parseSince(written string, zone *time.Location) (time.Time, error) {
	if days, err := strconv.Atoi(strings.TrimSuffix(written, "d")); err == nil && strings.HasSuffix(written, "d") {
		return time.Now().AddDate(0, 0, -days), nil
	}
	if age, err := time.ParseDuration(written); err == nil {
		return time.Now().Add(-age), nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339} {
		if at, err := time.ParseInLocation(layout, written, zone); err == nil || written == "" {
			return at, nil
		}
	}
	return time.Time{}, usage("--since is %q, but must be a date such as 2026-03-14, or a time ago such as 90m or 7d", written)
}

func (c *cli) memoryReview(f *memoryFlags) *cobra.Command {
	var confirm, reject []string
	cmd := &cobra.Command{Use: "review", Short: "List what was written under the outside mark; confirm or reject it", Args: cobra.NoArgs}
	cmd.Flags().StringSliceVar(&confirm, "confirm", nil, "take the entry `ID` as your own words")
	cmd.Flags().StringSliceVar(&reject, "reject", nil, "remove the entry `ID`")
	cmd.RunE = c.run(func(ctx context.Context, app *App, _ []string) error {
		for i, id := range slices.Concat(confirm, reject) {
			if _, err := app.Memory.Settle(ctx, f.space, id, i < len(confirm)); err != nil {
				return err
			}
		}
		entries, err := app.Memory.Review(ctx, f.space)
		if err != nil {
			return err
		}
		var shown []string
		for _, entry := range entries {
			shown = append(shown, entry.String())
		}
		if len(shown) > 0 {
			shown = append(shown, "Settle one with --confirm ID or --reject ID.")
		}
		return f.print(entries, strings.Join(shown, "\n\n"), "Nothing waits for review.")
	})
	return cmd
}
