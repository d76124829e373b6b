package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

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
	return (t.Guests || caller.From.IsOwner()) && (caller.Tools == nil || slices.Contains(caller.Tools, t.Name))
}

// Usable lists the tools that a caller may use, those of the catalog too.
func (g *Gate) Usable(caller Caller) []Tool {
	return slices.DeleteFunc(slices.Clone(g.Tools), func(t Tool) bool { return !g.allowed(caller, t) })
}

// Specs lists the tools for a caller's prompt, always in the same order. A
// catalog tool is in it only if the agent names it.
func (g *Gate) Specs(caller Caller) ([]llm.ToolSpec, error) {
	for _, name := range caller.Tools {
		if _, ok := g.byName[name]; !ok {
			_, err := g.lookup(Caller{}, name)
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
		return Plan{Summary: a.Query, Run: func(context.Context, Grant) (Result, error) { return g.find(caller, a.Query) }}, nil
	})
}

func (g *Gate) find(caller Caller, query string) (Result, error) {
	catalog := slices.DeleteFunc(g.Usable(caller), func(t Tool) bool { return !t.Catalog })
	scores := rank(catalog, query)
	slices.SortStableFunc(catalog, func(a, b Tool) int { return scores[b.Name] - scores[a.Name] })
	var found, others []string
	for i, t := range catalog {
		if i >= maxFound || scores[t.Name] == 0 {
			others = append(others, t.Name)
			continue
		}
		spec, err := t.Spec()
		if err != nil {
			return Result{}, err
		}
		found = append(found, fmt.Sprintf("%s: %s\n%s", spec.Name, spec.Description, spec.Schema))
	}
	if len(found) == 0 {
		found = append(found, "Nothing matches those words.")
	}
	if len(others) > 0 {
		found = append(found, "Other tools: "+text.Line(strings.Join(others, ", "), 1000))
	}
	return Result{Text: strings.Join(found, "\n")}, nil
}

// rank scores tools by the query's words in their names and descriptions. A
// word counts for less the more tools have it.
func rank(tools []Tool, query string) map[string]int {
	scores := map[string]int{}
	names, descriptions := make([][]string, len(tools)), make([][]string, len(tools))
	for i, t := range tools {
		names[i], descriptions[i] = stems(t.Name), stems(t.Description)
	}
	for _, word := range stems(text.Head(query, 500)) {
		weights := map[string]int{}
		for i, t := range tools {
			if slices.Contains(names[i], word) {
				weights[t.Name] = 3000
			} else if slices.Contains(descriptions[i], word) {
				weights[t.Name] = 1000
			}
		}
		for name, weight := range weights {
			scores[name] += weight / len(weights)
		}
	}
	return scores
}

// stems gives the first letters of each word, so that "calculate" finds "calculator".
func stems(s string) []string {
	words := strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range words {
		words[i] = text.Head(strings.TrimSuffix(word, "s"), 5)
	}
	return slices.DeleteFunc(words, func(word string) bool { return len(word) < 3 })
}
