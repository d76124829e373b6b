package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/weft/internal/infer"
	"example.com/weft/internal/store"
)

func (c *cli) usageCommand() *cobra.Command {
	var days int
	var asJSON bool
	var conversation string
	cmd := &cobra.Command{
		Use: "usage", Short: "Show tokens and cost by day, model and conversation", Args: cobra.NoArgs,
		RunE: c.run(func(_ context.Context, app *App, _ []string) error {
			if days < 1 || days > 36500 {
				return usage("--days must be from 1 to 36500")
			}
			report, err := app.Log.Usage(app.Models.Today().AddDate(0, 0, 1-days), conversation)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(report)
			}
			return printUsage(app, report)
		}),
	}
	cmd.Flags().IntVar(&days, "days", 30, "go back `N` days, today included")
	cmd.Flags().StringVarP(&conversation, "session", "s", "", "show only the conversation with this `ID`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with every conversation")
	return cmd
}

func printUsage(app *App, report store.UsageReport) error {
	report.Total.Name = "total"
	for _, table := range []struct {
		heading string
		totals  []store.Total
	}{
		{"DAY", append(report.Days, report.Total)},
		{"MODEL", report.Models},
		{"DEAREST CONVERSATIONS", report.Conversations[:min(len(report.Conversations), 10)]},
	} {
		if len(table.totals) == 0 {
			continue
		}
		rows := [][]string{{table.heading, "CALLS", "IN", "CACHED", "OUT", "COST"}}
		for _, t := range table.totals {
			rows = append(rows, []string{cmp.Or(t.Name, "(none)"), strconv.Itoa(t.Calls), strconv.Itoa(t.Input), strconv.Itoa(t.CacheShare()) + "%", strconv.Itoa(t.Output), infer.Cost(t)})
		}
		if err := printTable(rows); err != nil {
			return err
		}
		fmt.Println()
	}
	caps, err := app.Models.Budgets()
	for _, line := range caps {
		fmt.Println(line)
	}
	if report.Total.AssumedUSD > 0 {
		fmt.Println("Assumed: the model has no known price. Give it one with `weft config set models.PROVIDER/MODEL.inputUsd N`, and outputUsd.")
	}
	return err
}
