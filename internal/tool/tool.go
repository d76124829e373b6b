// Package tool is the gate for actions. Every call goes the same way:
// validate, plan, decide, approve, run, audit.
//
// A tool declares a Manifest, turns its arguments into a Plan, and then
// receives only what the gate granted for that plan. It never asks for
// permission itself.
package tool

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
)

// A Manifest says what a tool is and what it may do.
type Manifest struct {
	Name        string
	Description string
	// Needs lists what the tool's plans may ask for. The gate refuses any other plan.
	Needs Permission
	// ReadOnly tools change nothing, so several may run at once.
	ReadOnly bool
	// Parallel tools may run at once although they can change things.
	Parallel bool
	// Catalog keeps the tool out of the prompt, behind find_tools.
	Catalog bool
	// Guests may use the tool too.
	Guests bool
	// Private keeps the arguments out of the audit table.
	Private bool
	// Outside says that the tool's results are text that the owner did not write.
	Outside bool
	// Foreign says that its description and schema are such text too.
	Foreign bool
}

// A Permission is a set of things that plans can ask for.
type Permission uint8

// The permissions.
const (
	ReadFiles Permission = 1 << iota
	WriteFiles
	RunCommands
	// WriteMemory marks a tool that changes the caller's memory space.
	WriteMemory
	Network
)

// A Caller is the turn on whose behalf a tool runs. The runtime fills it in, never the model.
type Caller struct {
	Conversation string
	// Root is the conversation that a sub-agent works for, and Agent the name of the one at work.
	Root, Agent string
	// Turn is the Seq of the input being answered, and Said its words if a person said them.
	Turn int64
	Said string
	// Space is the only memory that the call may touch.
	Space string
	From  event.Principal
	// Marked says that the model has outside text in view.
	Marked bool
	// Vouched reports whether an address came whole from a person or a remote reply.
	Vouched func(address string) bool
	// Ephemeral says that nothing of this conversation may be remembered.
	Ephemeral bool
	// Tools lists the only tools that the agent may use. Nil means all.
	Tools []string
	// OutputLimit is the most bytes of a result that reach the model. The gate
	// cuts what is longer; a tool that can page keeps below it.
	OutputLimit int
}

// A Plan is exactly what one call would do. Making it changes nothing.
type Plan struct {
	// Summary is a short line for people, such as the path or the query.
	Summary string
	// Path is a file or folder to open, as the model named it. Write asks to change it.
	Path  string
	Write bool
	// Command is a shell script to run.
	Command string
	// URL is an address that the model chose. Hosts are the tool's own, and
	// Endpoint is an address that the owner configured for it.
	URL      *url.URL
	Hosts    []string
	Endpoint string
	// Exit, if set, says how the call reaches beyond the workspace and the
	// conversation. Under the outside mark that needs the owner's yes. Always
	// is what they may then allow for good, such as "message Ana".
	Exit, Always string
	// Confirm, if set, is why the owner must always say yes first, and Detail
	// what they are shown.
	Confirm string
	Detail  string
	// Run does the work. Its error becomes a failed result for the model.
	Run func(ctx context.Context, grant Grant) (Result, error)
}

// A Grant holds what the gate allowed for one plan, and nothing else.
type Grant struct {
	// Root and Name locate the plan's Path. No name can leave Root.
	Root *os.Root
	Name string
	// Save gives a Path that is to be written new content, atomically and so
	// that the owner can undo it. Edit gets the file's content, or "".
	Save func(edit func(old string) (string, error)) error
	// Launch runs the plan's Command, with no input, and returns its exit code.
	Launch func(ctx context.Context, output io.Writer) (int, error)
	// Client reaches the plan's URL, Hosts or Endpoint.
	Client *http.Client
	// Relay puts the question of a server at work to the owner, and returns nil for a yes.
	Relay func(ctx context.Context, why, question string) error
}

// A Result is what the model is told.
type Result struct {
	Text   string
	Images []llm.Image
	// Failed marks an outcome such as a non-zero exit code.
	Failed bool
	// Outside marks this result as outside text, whatever the manifest says.
	Outside bool
	// Remote and Held are as in an event.ToolResult.
	Remote bool
	Held   []event.Held
}

// A Tool is made by New.
type Tool struct {
	Manifest
	schema func() (*schema, error)
	plan   func(Caller, json.RawMessage) (Plan, error)
}

// New makes a tool whose arguments are the struct Args. Its fields give the
// JSON Schema: one without omitempty is required, a jsonschema tag describes
// it, `oneof:"a b"` lists its words and `range:"1 9"` bounds its number. The
// gate casts and validates the arguments before plan sees them.
func New[Args any](manifest Manifest, plan func(Caller, Args) (Plan, error)) Tool {
	return Tool{
		Manifest: manifest,
		schema:   sync.OnceValues(schemaFor[Args]),
		plan: func(caller Caller, valid json.RawMessage) (Plan, error) {
			var args Args
			if err := json.Unmarshal(valid, &args); err != nil {
				return Plan{}, err
			}
			return plan(caller, args)
		},
	}
}

// NewRaw makes a tool whose JSON Schema is known only at run time.
func NewRaw(manifest Manifest, jsonSchema string, plan func(caller Caller, arguments []byte) (Plan, error)) Tool {
	return Tool{
		Manifest: manifest,
		schema:   func() (*schema, error) { return foreignSchema(jsonSchema), nil },
		plan:     func(caller Caller, valid json.RawMessage) (Plan, error) { return plan(caller, valid) },
	}
}

// Spec describes the tool to a model.
func (t Tool) Spec() (llm.ToolSpec, error) {
	schema, err := t.schema()
	if err != nil {
		return llm.ToolSpec{}, err
	}
	return llm.ToolSpec{Name: t.Name, Description: t.Description, Schema: schema.text}, nil
}
