package spoken

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"example.com/weft/internal/llm"
)

// tags are how the model families announce a call.
var tags = []string{"<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>"}

// callsIn parts an answer into its words and the calls written in it. Quoting a
// call must not run it. So bare or fenced JSON counts only if it is the whole
// answer and names tools on offer or found by a search, and a tag only if it starts a line outside
// code and nothing but calls follows.
func callsIn(text string, req *llm.Request) (string, []llm.ToolCall) {
	tools, bare := req.Tools, strings.TrimSpace(text)
	if fenced, ok := strings.CutPrefix(bare, "```"); ok {
		language, body, _ := strings.Cut(fenced, "\n")
		if body, ok = strings.CutSuffix(body, "```"); ok && slices.Contains([]string{"", "json", "tool_call", "tool_code"}, strings.TrimSpace(language)) {
			bare = body
		}
	}
	unknown := func(call llm.ToolCall) bool {
		return !slices.ContainsFunc(tools, func(tool llm.ToolSpec) bool { return tool.Name == call.Name }) &&
			!slices.ContainsFunc(req.Messages, func(m llm.Message) bool { return m.Role == llm.Tool && strings.Contains(m.Text, call.Name) })
	}
	if calls := parse(bare, tools); calls != nil && !slices.ContainsFunc(calls, unknown) {
		return "", calls
	}
	at := 0
	for line := range strings.Lines(text) {
		if slices.ContainsFunc(tags, func(tag string) bool { return strings.HasPrefix(strings.TrimLeft(line, space), tag) }) {
			// A model may go on to make up the result.
			written, _, _ := strings.Cut(text[at:], "\n<tool_response>")
			calls := parse(written, tools)
			if calls == nil {
				calls = garbled(written)
			}
			if calls != nil && !inCode(text[:at]) {
				return strings.TrimRight(text[:at], space), calls
			}
			break
		}
		at += len(line)
	}
	return text, nil
}

// garbled makes a call of one whole <tool_call> that is not valid JSON. The
// gate refuses its arguments, and so the model learns what went wrong.
func garbled(text string) []llm.ToolCall {
	body, opened := strings.CutPrefix(strings.TrimSpace(text), "<tool_call>")
	body, rest, closed := strings.Cut(body, "</tool_call>")
	_, name, _ := strings.Cut(body, `"name"`)
	name, _, named := strings.Cut(strings.TrimLeft(name, space+`:"`), `"`)
	if !opened || !closed || !named || rest != "" || json.Valid([]byte(body)) {
		return nil
	}
	return []llm.ToolCall{{Name: name, Arguments: body}}
}

// parse returns the calls that make up all of text, or nil.
func parse(text string, tools []llm.ToolSpec) (calls []llm.ToolCall) {
	for {
		for before := -1; before != len(text); {
			before, text = len(text), strings.TrimLeft(text, space+";")
			for _, wrapper := range []string{"<tool_call>", "</tool_call>", "[TOOL_CALLS]", "<|python_tag|>"} {
				text = strings.TrimPrefix(text, wrapper)
			}
		}
		var some []llm.ToolCall
		switch {
		case text == "":
			return calls
		case strings.HasPrefix(text, "<function="):
			some, text = parseFunction(text, tools)
		case text[0] == '{' || text[0] == '[':
			some, text = parseJSON(text)
		default: // Mistral's name[ARGS]{...}
			name, rest, found := strings.Cut(text, "[ARGS]")
			if arguments, rest := nextValue(rest); found && arguments != nil && !strings.ContainsAny(name, space) {
				some, text = []llm.ToolCall{{Name: name, Arguments: string(arguments)}}, rest
			}
		}
		if some == nil {
			return nil
		}
		calls = append(calls, some...)
	}
}

func nextValue(text string) (value json.RawMessage, rest string) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.Decode(&value) != nil {
		return nil, text
	}
	return value, text[decoder.InputOffset():]
}

// A written call has no other fields than these, which tells it from data that has a name.
type written struct {
	ID, Type, Name        string
	Arguments, Parameters json.RawMessage
	Function              *written
}

func parseJSON(text string) (calls []llm.ToolCall, rest string) {
	value, rest := nextValue(text)
	list := string(value)
	if !strings.HasPrefix(list, "[") {
		list = "[" + list + "]"
	}
	decoder := json.NewDecoder(strings.NewReader(list))
	decoder.DisallowUnknownFields()
	var all []written
	if decoder.Decode(&all) != nil {
		return nil, text
	}
	for _, w := range all {
		w = *cmp.Or(w.Function, &w)
		arguments := cmp.Or(string(w.Arguments), string(w.Parameters))
		_ = json.Unmarshal([]byte(arguments), &arguments) // some write the object inside a string
		if w.Name == "" || arguments == "" {
			return nil, text
		}
		calls = append(calls, llm.ToolCall{Name: w.Name, Arguments: arguments})
	}
	return calls, rest
}

// parseFunction reads <function=NAME>, then JSON or <parameter=NAME> elements, then </function>.
func parseFunction(text string, tools []llm.ToolSpec) (calls []llm.ToolCall, rest string) {
	element, rest, closed := strings.Cut(strings.TrimPrefix(text, "<function="), "</function>")
	name, body, named := strings.Cut(element, ">")
	if body = strings.TrimSpace(body); !closed || !named {
		return nil, text
	}
	if strings.HasPrefix(body, "{") {
		return []llm.ToolCall{{Name: name, Arguments: body}}, rest
	}
	var schema struct {
		Properties map[string]struct{ Type any }
	}
	if at := slices.IndexFunc(tools, func(tool llm.ToolSpec) bool { return tool.Name == name }); at >= 0 {
		_ = json.Unmarshal(tools[at].Schema, &schema) // without it, each value is what it looks like
	}
	arguments := map[string]json.RawMessage{}
	for _, parameter := range strings.Split(body, "<parameter=")[1:] {
		key, value, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(parameter), "</parameter>"), ">")
		value = strings.TrimSuffix(strings.TrimPrefix(value, "\n"), "\n")
		if arguments[key] = json.RawMessage(value); schema.Properties[key].Type == "string" || !json.Valid(arguments[key]) {
			arguments[key], _ = json.Marshal(value) // a string always encodes
		}
	}
	encoded, _ := json.Marshal(arguments) // each value is valid
	return []llm.ToolCall{{Name: name, Arguments: string(encoded)}}, rest
}
