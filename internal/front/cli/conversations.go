package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/weft/internal/event"
	"example.com/weft/internal/front/term"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

type conversationFlags struct {
	store.Filter
	json, events bool
}

func (c *cli) conversationsCommand() *cobra.Command {
	f := &conversationFlags{}
	cmd := &cobra.Command{Use: "conversations", Short: "List, show, delete and export conversations", RunE: c.run(f.list)}
	list := &cobra.Command{Use: "list", Short: "List conversations, the latest first", Args: cobra.NoArgs, RunE: cmd.RunE}
	show := &cobra.Command{Use: "show ID", Short: "Print a conversation", Args: cobra.ExactArgs(1), RunE: c.run(f.show)}
	export := &cobra.Command{
		Use: "export [ID...]", Short: "Print conversations as JSON Lines that `weft import chat` reads", RunE: c.run(f.export),
	}
	remove := &cobra.Command{
		Use: "delete ID...", Short: "Delete conversations; notes stay", Args: cobra.MinimumNArgs(1), RunE: c.run(deleteConversations),
	}
	for _, listing := range []*cobra.Command{cmd, list} {
		listing.Flags().IntVarP(&f.Limit, "limit", "n", 0, "list at most `N`")
	}
	for _, filtered := range []*cobra.Command{cmd, list, export} {
		filtered.Flags().StringVar(&f.Space, "space", "", "only those of the memory space `NAME`")
	}
	export.Flags().BoolVar(&f.events, "events", false, "print every event, tool calls included, in place of the messages")
	cmd.PersistentFlags().BoolVar(&f.json, "json", false, "print JSON")
	cmd.AddCommand(list, show, export, remove)
	return cmd
}

func (f *conversationFlags) list(_ context.Context, app *App, _ []string) error {
	list, err := app.Log.Conversations(f.Filter)
	if err != nil {
		return err
	}
	if f.json {
		return printJSON(list)
	}
	if len(list) == 0 {
		fmt.Fprintln(os.Stderr, "No conversations yet. Run `weft` to start one.")
		return nil
	}
	zone := app.Settings.Now().Location()
	rows := [][]string{{"ID", "LAST ACTIVE", "SPACE", "TITLE"}}
	for _, c := range list {
		rows = append(rows, []string{c.ID, c.Updated.In(zone).Format(minutes), c.Space, c.Title})
	}
	return printTable(rows)
}

const minutes = "2006-01-02 15:04"

func printTable(rows [][]string) error {
	out := bufio.NewWriter(os.Stdout)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.Visible(text.Line(cell, 200))
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return errors.Join(table.Flush(), out.Flush())
}

func findConversations(app *App, ids []string) ([]store.Conversation, error) {
	var found []store.Conversation
	for _, id := range ids {
		c, err := app.Log.Conversation(id)
		if errors.Is(err, store.ErrNotFound) {
			return nil, fmt.Errorf("there is no conversation %q; `weft conversations` lists them", id)
		} else if err != nil {
			return nil, err
		}
		found = append(found, c)
	}
	return found, nil
}

func (f *conversationFlags) show(_ context.Context, app *App, ids []string) error {
	found, err := findConversations(app, ids)
	if err != nil {
		return err
	}
	var events []event.Event
	for e, err := range app.Log.Events(ids[0], 0) {
		if err != nil {
			return err
		}
		events = append(events, e)
	}
	if f.json {
		return printJSON(struct {
			store.Conversation
			Events []event.Event `json:"events"`
		}{found[0], events})
	}
	var transcript strings.Builder
	zone := app.Settings.Now().Location()
	for _, e := range events {
		transcript.WriteString(describe(e, zone))
	}
	return term.Print(strings.TrimSpace(transcript.String()))
}

func describe(e event.Event, zone *time.Location) string {
	said := func(who, what string) string {
		if what == "" {
			return ""
		}
		return fmt.Sprintf("\n%s, %s\n%s\n", who, e.Time.In(zone).Format(minutes), what)
	}
	switch body := e.Body.(type) {
	case event.Input:
		return said(cmp.Or(body.Speaker, body.From.Guest, "You"), strings.TrimSpace(body.Text+"\n"+body.Quoted))
	case event.Reply:
		return said(cmp.Or(body.Speaker, "Weft"), body.Message.Text)
	case event.ToolStart, event.ToolResult:
		return "  " + term.Trace(e) + "\n"
	case event.Done:
		if body.Note != "" {
			return fmt.Sprintf("  [%s] %s\n", body.Status, body.Note)
		}
	}
	return ""
}

func (f *conversationFlags) export(_ context.Context, app *App, ids []string) error {
	list, err := findConversations(app, ids)
	if len(ids) == 0 {
		list, err = app.Log.Conversations(f.Filter)
		slices.Reverse(list)
	}
	out := bufio.NewWriter(os.Stdout)
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	write := exportMessages
	if f.events {
		write = exportEvents
	}
	for i := 0; i < len(list) && err == nil; i++ {
		err = write(app.Log, list[i].ID, lines)
	}
	return errors.Join(err, out.Flush())
}

func exportMessages(log *store.Store, id string, lines *json.Encoder) error {
	for after := int64(0); ; {
		page, err := log.Messages(id, after, 500)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, message := range page {
			if err := lines.Encode(message); err != nil {
				return err
			}
			after = message.Seq
		}
	}
}

func exportEvents(log *store.Store, id string, lines *json.Encoder) error {
	for e, err := range log.Events(id, 0) {
		if err == nil {
			err = lines.Encode(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func deleteConversations(ctx context.Context, app *App, ids []string) error {
	list, err := findConversations(app, slices.Compact(slices.Sorted(slices.Values(ids))))
	if err != nil {
		return err
	}
	return app.Memory.DeleteConversations(ctx, list)
}
