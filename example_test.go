package weft_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"example.com/weft"
)

// tides is a tool: its arguments are a struct, and its plan says what a call would do.
func tides() weft.Tool {
	type args struct {
		Port string `json:"port" jsonschema:"the harbour's name"`
	}
	manifest := weft.Manifest{Name: "tides", Description: "The next high tide at a port.", ReadOnly: true}
	return weft.NewTool(manifest, func(_ weft.Caller, a args) (weft.Plan, error) {
		return weft.Plan{Summary: a.Port, Run: func(context.Context, weft.Grant) (weft.Result, error) {
			return weft.Result{Text: a.Port + " at 14:05"}, nil
		}}, nil
	})
}

// sailor is a model. It asks for the tide, then reports what the tool said.
type sailor struct{}

func (sailor) Generate(_ context.Context, req *weft.ModelRequest, emit func(weft.ModelDelta)) (*weft.ModelReply, error) {
	last := req.Messages[len(req.Messages)-1]
	if last.Role != weft.RoleTool {
		call := weft.ToolCall{ID: "1", Name: "tides", Arguments: `{"port": "Brest"}`}
		return &weft.ModelReply{Message: weft.Message{Calls: []weft.ToolCall{call}}}, nil
	}
	answer := "High tide: " + last.Text
	emit(weft.ModelDelta{Text: answer})
	return &weft.ModelReply{Message: weft.Message{Text: answer}}, nil
}

// A program adds a tool and a model of its own. Passing the same options to
// weft.Main would give the whole command line with both in it.
func Example() {
	home, err := os.MkdirTemp("", "weft")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)

	w, err := weft.Open(weft.Options{
		Home:   home,
		Model:  "boat/sailor",
		Models: map[string]weft.Model{"boat": sailor{}},
		Tools:  []weft.Tool{tides()},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()

	answer, err := w.Ask(context.Background(), &weft.Session{}, "When can we sail?")
	fmt.Println(answer, err)
	// Output: High tide: Brest at 14:05 <nil>
}
