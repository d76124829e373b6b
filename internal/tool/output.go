package tool

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"example.com/weft/internal/text"
)

// NoteRoom is how far below the caller's OutputLimit a tool that pages should
// stay, to leave room for saying how to get the next page.
const NoteRoom = 200

// cut shortens a long result once, before it is stored. The model gets its
// start and its end, and read_output gives what lies between.
func (g *Gate) cut(caller Caller, result string) string {
	if strings.TrimSpace(result) == "" {
		return "(no output)"
	}
	if len(result) <= caller.OutputLimit {
		return result
	}
	room := caller.OutputLimit - NoteRoom
	head, tail := text.Head(result, room*2/3), text.Tail(result, room/3)
	note := fmt.Sprintf("%d bytes left out", len(result)-len(head)-len(tail))
	if id, err := g.Log.SaveOutput(caller.Conversation, result); err != nil {
		slog.Error("a long tool output could not be kept", "error", err)
	} else {
		note += "; " + readOn(id, len(head))
	}
	return head + "\n[" + note + "]\n" + tail
}

// Page returns as much of whole from a byte offset as fits a caller's
// OutputLimit. If more follows, it ends in what more says of the next offset.
func Page(whole string, offset, limit int, more func(next int) string) string {
	rest := text.Tail(whole, max(len(whole)-max(offset, 0), 0))
	page := text.Head(rest, limit-NoteRoom)
	if len(page) == len(rest) {
		return page
	}
	// A link or a word that is cut in two is of no use in either part.
	if end := strings.LastIndexAny(page, " \n"); end > len(page)/2 {
		page = page[:end+1]
	}
	return page + "\n[" + more(len(whole)-len(rest)+len(page)) + "]"
}

func readOn(id int64, offset int) string {
	return fmt.Sprintf(`read on with %s {"name":%q,"arguments":{"id":%d,"offset":%d}}`, useName, outputName, id, offset)
}

func (g *Gate) readOutput() Tool {
	type args struct {
		ID     int64 `json:"id"`
		Offset int   `json:"offset,omitempty" jsonschema:"in bytes"`
	}
	manifest := Manifest{Name: outputName, Description: "Read the rest of a tool result that was cut.", ReadOnly: true, Catalog: true, Outside: true}
	return New(manifest, func(caller Caller, a args) (Plan, error) {
		return Plan{Summary: fmt.Sprint(a.ID), Run: func(context.Context, Grant) (Result, error) {
			whole, err := g.Log.Output(caller.Conversation, a.ID)
			if err != nil {
				return Result{}, fmt.Errorf("output %d: %w", a.ID, err)
			}
			return Result{Text: Page(whole, a.Offset, caller.OutputLimit, func(next int) string { return readOn(a.ID, next) })}, nil
		}}, nil
	})
}
