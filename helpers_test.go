package weft_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/weft"
	"example.com/weft/internal/llm/llmtest"
)

// A rig is an open Weft with a strict fake model.
type rig struct {
	*weft.Weft
	t       *testing.T
	model   *llmtest.Server
	options weft.Options
	session weft.Session
	// overflows allows the model to refuse requests as too long.
	overflows bool
}

func newRig(t *testing.T, script llmtest.Script, options weft.Options) *rig {
	return newRigOn(t, llmtest.Anthropic(t, script), options)
}

func newRigOn(t *testing.T, model *llmtest.Server, options weft.Options) *rig {
	if options.Home == "" {
		options.Home = t.TempDir()
	}
	for _, entry := range model.Env() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	t.Setenv("WEFT_EMBEDDINGS", "none")
	r := &rig{t: t, model: model, options: options}
	if _, err := os.Stat(r.path("config.json")); err != nil {
		r.write("config.json", `{"retry": {"waitMs": 1}}`)
	}
	r.Weft = r.open()
	t.Cleanup(func() {
		for _, refusal := range model.Refusals() {
			if !r.overflows || !strings.Contains(refusal, "too long") {
				t.Error("the model refused a request:", refusal)
			}
		}
	})
	return r
}

// open opens the rig's home once more, as a second process would.
func (r *rig) open() *weft.Weft {
	w, err := weft.Open(r.options)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { w.Close() })
	return w
}

func (r *rig) restart() {
	if err := r.Close(); err != nil {
		r.t.Fatal(err)
	}
	r.Weft = r.open()
}

func (r *rig) path(name string) string { return filepath.Join(r.options.Home, name) }

func (r *rig) write(name, content string) {
	r.t.Helper()
	must(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	must(r.t, os.WriteFile(r.path(name), []byte(content), 0o600))
}

func (r *rig) read(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(r.path(name))
	must(r.t, err)
	return string(data)
}

func (r *rig) ctx() context.Context {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	r.t.Cleanup(cancel)
	return ctx
}

func (r *rig) ask(text string) string {
	r.t.Helper()
	answer, err := r.Ask(r.ctx(), &r.session, text)
	must(r.t, err)
	return answer
}

func (r *rig) send(text string) weft.Receipt {
	r.t.Helper()
	receipt, err := r.Send(r.ctx(), &r.session, weft.Input{Text: text})
	must(r.t, err)
	return receipt
}

// follow returns a turn's stored events in short form, showing every event to see on the way.
func (r *rig) follow(receipt weft.Receipt, see func(weft.Event)) string {
	r.t.Helper()
	var transcript []string
	for e, err := range r.Follow(r.ctx(), receipt) {
		must(r.t, err)
		if see != nil {
			see(e)
		}
		switch body := e.Body.(type) {
		case weft.Done:
			transcript = append(transcript, string(body.Status))
		case weft.Delta, weft.Retry:
		default:
			transcript = append(transcript, body.Kind())
		}
	}
	return strings.Join(transcript, " ")
}

func (r *rig) lastRequest() llmtest.Request {
	requests := r.model.Requests()
	return requests[len(requests)-1]
}

// query gives the first column of each row of the store, as plain SQL would.
func (r *rig) query(query string) (values []string) {
	r.t.Helper()
	db, err := sql.Open("sqlite", r.path("data/weft.db"))
	must(r.t, err)
	defer db.Close()
	rows, err := db.Query(query)
	must(r.t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		must(r.t, rows.Scan(&value))
		values = append(values, value)
	}
	must(r.t, rows.Err())
	return values
}

// obey is a model that makes the call written in the user's message as "name {arguments}", and answers with its result.
func obey(req llmtest.Request) llmtest.Response {
	last := req.Last()
	if last.Role == weft.RoleTool {
		return llmtest.Say(last.Text)
	}
	name, arguments, _ := strings.Cut(said(last), " ")
	return llmtest.Call(name, arguments)
}

// said is a user message without the context before it.
func said(m weft.Message) string {
	_, text, _ := strings.Cut(m.Text, "</context>\n")
	return text
}

func echo(req llmtest.Request) llmtest.Response { return llmtest.Say("re: " + said(req.Last())) }

// simpleTool is a tool of one text argument.
func simpleTool(name string, readOnly bool, run func(ctx context.Context, arg string) string) weft.Tool {
	type args struct {
		Arg string `json:"arg,omitempty"`
	}
	return weft.NewTool(weft.Manifest{Name: name, Description: name, ReadOnly: readOnly}, func(_ weft.Caller, a args) (weft.Plan, error) {
		return weft.Plan{Run: func(ctx context.Context, _ weft.Grant) (weft.Result, error) {
			return weft.Result{Text: run(ctx, a.Arg)}, nil
		}}, nil
	})
}

// calls is one reply that calls each "name arg".
func calls(specs ...string) (response llmtest.Response) {
	for _, spec := range specs {
		name, arg, _ := strings.Cut(spec, " ")
		response.Calls = append(response.Calls, weft.ToolCall{Name: name, Arguments: fmt.Sprintf(`{"arg":%q}`, arg)})
	}
	return response
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func contains(t testing.TB, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("want %q in:\n%v", want, got)
		}
	}
}
