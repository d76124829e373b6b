package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"example.com/weft/internal/llm"
)

// Tools returns the tools with schemas that providers accept, so that one odd
// tool cannot fail every request. A rewritten schema allows at least what the
// original does; the tool's gate still checks calls against the original.
// Narrow schemas keep to the small part of JSON Schema that Gemini knows.
func Tools(tools []llm.ToolSpec, narrow bool) []llm.ToolSpec {
	tools = slices.Clone(tools)
	for i := range tools {
		if schema := &tools[i].Schema; narrow || !ordinary(*schema) {
			root := object(*schema)
			r := rewriter{root: root, narrow: narrow, inlined: 200}
			*schema = encoded(r.top(root))
		}
	}
	return tools
}

// ordinary reports whether every provider but a narrow one takes the schema as it is.
func ordinary(schema json.RawMessage) bool {
	var top struct {
		Type                           string
		Enum, Not, AnyOf, OneOf, AllOf json.RawMessage
	}
	has := func(s string) int { return bytes.Count(schema, []byte(s)) }
	return json.Unmarshal(schema, &top) == nil && top.Type == "object" &&
		len(top.Enum)+len(top.Not)+len(top.AnyOf)+len(top.OneOf)+len(top.AllOf) == 0 &&
		has(`"$ref"`) == 0 && has(`"array"`) <= has(`"items"`)
}

// A node is one schema, by keyword.
type node map[string]json.RawMessage

// decoded gives the zero value for what is missing or of another type.
func decoded[T any](data json.RawMessage) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

func object(data json.RawMessage) node {
	if n := decoded[node](data); n != nil {
		return n
	}
	return node{}
}

func encoded(value any) json.RawMessage {
	data, _ := json.Marshal(value) // it was decoded from JSON
	return data
}

type rewriter struct {
	root   node
	narrow bool
	// inlined is how many more references may be replaced by their targets, which can double at each level.
	inlined int
	// within holds the references that lead to the current node.
	within []string
}

const maxSchemaDepth = 24

// top makes the root a plain object, which takes the properties of all its alternatives.
func (r *rewriter) top(root node) node {
	n := r.rewrite(root, 0)
	properties := object(n["properties"])
	for _, branch := range decoded[[]node](n["anyOf"]) {
		maps.Copy(properties, object(branch["properties"]))
	}
	for _, keyword := range []string{"anyOf", "enum", "items", "nullable"} {
		delete(n, keyword)
	}
	n["type"], n["properties"] = encoded("object"), encoded(properties)
	return n
}

func (r *rewriter) rewrite(in node, depth int) node {
	if depth > maxSchemaDepth {
		return node{"type": encoded("object")}
	}
	outer := len(r.within)
	defer func() { r.within = r.within[:outer] }()
	in = r.flatten(in, depth)
	out := node{}
	for _, keyword := range []string{"type", "description", "enum", "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"} {
		if value, ok := in[keyword]; ok {
			out[keyword] = value
		}
	}
	if value, ok := in["const"]; ok {
		out["enum"] = encoded([]json.RawMessage{value})
	}
	if r.narrow {
		narrow(out)
	}
	properties := object(in["properties"])
	for _, name := range slices.Sorted(maps.Keys(properties)) { // in order, since inlining may run out
		properties[name] = encoded(r.rewrite(object(properties[name]), depth+1))
	}
	if len(properties) > 0 {
		out["properties"] = encoded(properties)
	}
	if required := slices.DeleteFunc(decoded[[]string](in["required"]), func(name string) bool { return properties[name] == nil }); len(required) > 0 {
		out["required"] = encoded(required)
	}
	if bytes.Contains(out["type"], []byte(`"array"`)) {
		out["items"] = encoded(r.rewrite(object(in["items"]), depth+1))
	}
	var branches []node
	for _, branch := range slices.Concat(decoded[[]node](in["anyOf"]), decoded[[]node](in["oneOf"])) {
		if !r.narrow || decoded[string](branch["type"]) != "null" {
			branches = append(branches, r.rewrite(branch, depth+1))
		}
	}
	if branches != nil {
		out["anyOf"] = encoded(branches)
	}
	return out
}

// flatten merges a node with what it refers to and with its allOf. A
// reference that leads back to itself, or nowhere, stands for any object.
func (r *rewriter) flatten(in node, depth int) node {
	parts := decoded[[]node](in["allOf"])
	if ref := decoded[string](in["$ref"]); ref != "" {
		target := node{"type": encoded("object")}
		if path, local := strings.CutPrefix(ref, "#/"); local && r.inlined > 0 && !slices.Contains(r.within, ref) {
			r.within, r.inlined, target = append(r.within, ref), r.inlined-1, r.root
			for step := range strings.SplitSeq(path, "/") {
				target = object(target[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)])
			}
		}
		parts = append(parts, target)
	}
	if parts == nil || depth > maxSchemaDepth {
		return in
	}
	for i := range parts {
		parts[i] = r.flatten(parts[i], depth+1)
	}
	merged, properties := node{}, node{}
	var required []string
	for _, part := range append(parts, in) {
		maps.Copy(merged, part)
		maps.Copy(properties, object(part["properties"]))
		required = append(required, decoded[[]string](part["required"])...)
	}
	slices.Sort(required)
	merged["properties"], merged["required"] = encoded(properties), encoded(slices.Compact(required))
	return merged
}

// narrow leaves a node one type, and a list of choices only if they are strings.
func narrow(n node) {
	if types := slices.DeleteFunc(decoded[[]string](n["type"]), func(t string) bool { return t == "null" }); len(types) == 1 {
		n["type"] = encoded(types[0])
	} else if decoded[string](n["type"]) == "" {
		delete(n, "type")
	}
	if choices := decoded[[]string](n["enum"]); len(choices) == 0 || slices.Contains(choices, "") {
		delete(n, "enum")
	} else {
		n["type"] = encoded("string")
	}
}
