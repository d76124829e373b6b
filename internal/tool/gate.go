package tool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// Options are what a Gate is built from.
type Options struct {
	Tools   []Tool
	Sources []Source
	// Similar, if set, gives the cosine of a query with each text, or nil if it cannot.
	Similar func(ctx context.Context, query string, texts []string) ([]float32, error)
	Policy  Policy
	// Log takes the audit rows, and the whole of each result that is cut.
	Log *store.Store
	// Rules keeps the standing approvals. It is Log, unless that is thrown away.
	Rules   *store.Store
	Network *egress.Gate
	// Secret returns a secret's value for the broker.
	Secret func(name string) string
	Redact func(string) string
	Now    func() time.Time
}

// A Gate runs tool calls. It is safe for concurrent use.
type Gate struct {
	Options
	byName map[string]Tool
}

// NewGate returns a gate for the given tools and the catalog's own.
func NewGate(options Options) (*Gate, error) {
	g := &Gate{Options: options, byName: map[string]Tool{}}
	g.Tools = slices.Concat(g.Tools, []Tool{g.findTools(), useTool, g.readOutput()})
	for _, t := range g.Tools {
		if !ValidName(t.Name) {
			return nil, fmt.Errorf("tool %q: a name is 1 to 64 letters, digits, underscores or hyphens, and starts with a letter", t.Name)
		}
		if _, taken := g.byName[t.Name]; taken {
			return nil, fmt.Errorf("two tools are named %s", t.Name)
		}
		g.byName[t.Name] = t
	}
	return g, nil
}

// ValidName reports whether every provider takes a tool of this name.
func ValidName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return name != "" && len(name) <= 64 && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789_-") == ""
}

// Hooks connect a call to its conversation.
type Hooks struct {
	// Ask puts a question to the owner. It is nil when nobody can answer.
	Ask func(context.Context, event.Approval) (event.Answer, error)
	// Start is called just before the tool runs. If the call may change
	// something, Start must not return before that fact is durable.
	Start func(start event.ToolStart, changes bool) error
}

// A refusal is the gate's no, as opposed to a tool's failure.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// Run takes one call through the gate and returns its one result. Whatever
// goes wrong becomes a failed result that tells the model why.
func (g *Gate) Run(ctx context.Context, caller Caller, call llm.ToolCall, hooks Hooks) event.ToolResult {
	began := time.Now()
	call = unwrap(call)
	result, err := g.run(ctx, caller, call, hooks)
	row := store.AuditRow{
		Time: began, Conversation: caller.Conversation, Action: store.ActionTool, Name: text.Head(call.Name, 200),
		Arguments: text.Head(g.Redact(call.Arguments), 4096), Outcome: store.OutcomeSuccess, Duration: time.Since(began),
	}
	if g.byName[call.Name].Needs&WriteMemory != 0 {
		row.Action = store.ActionMemory
	}
	if g.byName[call.Name].Private {
		row.Arguments = ""
	}
	switch {
	case errors.As(err, &refusal{}) || errors.As(err, &egress.Refusal{}):
		row.Action, row.Outcome, row.Reason = store.ActionBlocked, store.OutcomeBlocked, g.Redact(err.Error())
		result = Result{Text: "Not run: " + err.Error(), Failed: true, Outside: result.Outside}
	case err != nil:
		row.Outcome, row.Reason = store.OutcomeError, text.Head(g.Redact(err.Error()), 1024)
		result.Text, result.Failed = strings.TrimSpace(result.Text+"\nError: "+err.Error()), true
	case result.Failed:
		row.Outcome = store.OutcomeError
	}
	g.Log.Audit(row)
	return event.ToolResult{
		CallID: call.ID, Tool: call.Name, Images: result.Images, Failed: result.Failed, Outside: result.Outside,
		Remote: result.Remote && !result.Failed, Held: result.Held,
		Text: g.cut(caller, g.Redact(strings.ToValidUTF8(result.Text, "\uFFFD"))),
	}
}

// A call is a plan on its way through the gate.
type call struct {
	*Gate
	Caller
	id     string
	tool   Tool
	plan   Plan
	hooks  Hooks
	access config.Access

	// What deciding found: where the path leads, whether the command is
	// confined, and whether the URL may carry what the model has seen.
	path               place
	confined, composed bool

	asking  sync.Mutex
	answers map[event.Approval]error
}

func (g *Gate) run(ctx context.Context, caller Caller, asked llm.ToolCall, hooks Hooks) (result Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a tool panicked", "tool", asked.Name, "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("the tool crashed: %v", cause)
		}
	}()
	t, err := g.lookup(ctx, caller, asked.Name)
	// Errors quote names and schemas.
	defer func() { result.Outside = result.Outside || t.Foreign }()
	if err != nil {
		return Result{}, err
	}
	schema, err := t.schema()
	if err != nil {
		return Result{}, err
	}
	arguments, err := schema.check(asked.Arguments)
	if err != nil {
		return Result{}, err
	}
	plan, err := t.plan(caller, arguments)
	if err != nil {
		return Result{}, err
	}
	c := &call{Gate: g, Caller: caller, id: asked.ID, tool: t, plan: plan, hooks: hooks, access: g.Policy.Access(), answers: map[event.Approval]error{}}
	if err := c.decide(ctx); err != nil {
		return Result{}, err
	}
	grant, release, err := c.grant()
	if err != nil {
		return Result{}, err
	}
	defer release()
	if ctx.Err() != nil {
		return Result{}, refuse("the turn was stopped")
	}
	start := event.ToolStart{CallID: c.id, Tool: t.Name, Arguments: g.Redact(string(arguments)), Summary: text.Line(g.Redact(plan.Summary), 200)}
	if err := hooks.Start(start, !t.ReadOnly); err != nil {
		return Result{}, refusal{err}
	}
	result, err = plan.Run(ctx, grant)
	result.Outside = result.Outside || t.Outside
	return result, err
}

func (g *Gate) lookup(ctx context.Context, caller Caller, name string) (Tool, error) {
	t, ok := g.byName[name]
	if ok && g.allowed(caller, t) {
		return t, nil
	}
	source := g.sourceOf(name)
	if !ok && source != nil && g.allowed(caller, Tool{Manifest: Manifest{Name: name}}) {
		t, err := source.Tool(ctx, name)
		t.Foreign = t.Foreign || err != nil
		return t, err
	}
	if ok || source != nil {
		return Tool{}, refuse("%s is not available in this conversation", name)
	}
	var names []string
	for _, t := range g.Usable(caller) {
		names = append(names, t.Name)
	}
	if len(names) == 0 {
		return Tool{}, errors.New("there are no tools in this conversation")
	}
	return Tool{}, fmt.Errorf("no tool is named %q; the nearest is %s", text.Head(name, 100), text.Nearest(name, names))
}

// Parallel reports whether call may run beside others.
func (g *Gate) Parallel(call llm.ToolCall) bool {
	known, done := context.WithCancel(context.Background())
	done()
	t, _ := g.lookup(known, Caller{}, unwrap(call).Name) // what is not known runs alone
	return t.ReadOnly || t.Parallel
}
