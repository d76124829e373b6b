package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/text"
)

const (
	findName   = "find_tools"
	useName    = "use_tool"
	outputName = "read_output"
	maxFound   = 5
)

func ownTool(name string) bool { return name == findName || name == useName || name == outputName }

// allowed reports whether the caller may use t. The catalog's own tools come
// with any other.
func (g *Gate) allowed(caller Caller, t Tool) bool {
	if ownTool(t.Name) {
		return caller.Tools == nil || len(caller.Tools) > 0
	}
	return (t.Guests || caller.From.IsOwner()) && caller.mayUse(t.Name)
}

// Usable lists the tools that a caller may use, those of the catalog too.
func (g *Gate) Usable(caller Caller) []Tool {
	return slices.DeleteFunc(slices.Clone(g.Tools), func(t Tool) bool { return !g.allowed(caller, t) })
}

// Specs lists the tools for a caller's prompt, always in the same order. A
// catalog tool is in it only if the agent names it.
func (g *Gate) Specs(caller Caller) ([]llm.ToolSpec, error) {
	for _, name := range caller.Tools {
		if _, ok := g.byName[name]; !ok && g.sourceOf(name) == nil {
			_, err := g.lookup(context.Background(), Caller{}, name)
			return nil, fmt.Errorf("the agent's \"tools\" in config.json: %w", err)
		}
	}
	var specs []llm.ToolSpec
	for _, t := range g.Usable(caller) {
		if t.Catalog && !slices.Contains(caller.Tools, t.Name) {
			continue
		}
		spec, err := t.Spec()
		if err != nil {
			return nil, fmt.Errorf("tool %s: %w", t.Name, err)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

type useArgs struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// useTool is only ever planned when unwrap found nothing to unwrap it to.
var useTool = New(Manifest{Name: useName, Description: "Call a tool that find_tools gave.", ReadOnly: true},
	func(Caller, useArgs) (Plan, error) { return Plan{}, errors.New("name the tool to call") })

// unwrap turns a call of use_tool into a call of the tool that it names, which
// then meets the same checks as any other.
func unwrap(call llm.ToolCall) llm.ToolCall {
	if call.Name != useName {
		return call
	}
	schema, err := useTool.schema()
	if err != nil {
		return call
	}
	var args useArgs
	if valid, err := schema.check(call.Arguments); err != nil || json.Unmarshal(valid, &args) != nil || args.Name == useName {
		return call
	}
	return llm.ToolCall{ID: call.ID, Name: args.Name, Arguments: string(args.Arguments)}
}

func (g *Gate) findTools() Tool {
	var examples []string
	for _, t := range g.Tools {
		if t.Catalog && len(examples) < 8 {
			examples = append(examples, t.Name)
		}
	}
	type args struct {
		Query string `json:"query"`
	}
	description := "Find more tools by what they do."
	if len(examples) > 0 {
		description = "Find more tools by what they do, such as " + strings.Join(examples, ", ") + "."
	}
	return New(Manifest{Name: findName, Description: description, ReadOnly: true}, func(caller Caller, a args) (Plan, error) {
		return Plan{Summary: a.Query, Run: func(ctx context.Context, _ Grant) (Result, error) { return g.find(ctx, caller, a.Query) }}, nil
	})
}

func (g *Gate) find(ctx context.Context, caller Caller, query string) (result Result, err error) {
	catalog := slices.DeleteFunc(g.Usable(caller), func(t Tool) bool { return !t.Catalog })
	var others, lines, problems []string
	for _, t := range catalog {
		others = append(others, t.Name)
	}
	for _, source := range g.sources(caller) {
		tools, more := source.Tools(ctx)
		catalog, problems = append(catalog, slices.DeleteFunc(tools, func(t Tool) bool { return !g.allowed(caller, t) })...), append(problems, more...)
	}
	room := caller.OutputLimit - 4*NoteRoom
	for i, t := range g.rank(ctx, catalog, query) {
		spec, err := t.Spec()
		if err != nil {
			return Result{}, err
		}
		entry := fmt.Sprintf("%s: %s\n%s", spec.Name, text.Line(spec.Description, 2000), spec.Schema)
		if room -= len(entry); i == maxFound || i > 0 && room < 0 {
			break
		}
		lines, result.Outside = append(lines, entry), result.Outside || t.Foreign
		others = slices.DeleteFunc(others, func(name string) bool { return name == t.Name })
	}
	if len(lines) == 0 {
		lines = append(lines, "Nothing matches those words; try others.")
	}
	if len(others) > 0 {
		lines = append(lines, "Other tools: "+Some(others, 400))
	}
	result.Text = strings.Join(append(lines, problems[:min(len(problems), 5)]...), "\n")
	return result, nil
}
