package skill

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/weft/internal/text"
)

// A node is a place in front matter. Authors give the same key every shape, so
// asking for what is not there gives nothing rather than an error.
type node struct{ *yaml.Node }

func (n node) is(kind yaml.Kind) bool { return n.Node != nil && n.Kind == kind }

func (n node) get(key string) node {
	for i := 0; n.is(yaml.MappingNode) && i+1 < len(n.Content); i += 2 {
		if value := n.Content[i+1]; text.SameKey(n.Content[i].Value, key) {
			if value.Alias != nil {
				value = value.Alias
			}
			return node{value}
		}
	}
	return node{}
}

// unquoted reads a string that holds JSON, as the format allows only strings in metadata.
func (n node) unquoted() node {
	var doc yaml.Node
	if n.is(yaml.ScalarNode) && yaml.Unmarshal([]byte(n.Value), &doc) == nil && len(doc.Content) == 1 {
		return node{doc.Content[0]}
	}
	return n
}

// items are a list's, or the node alone.
func (n node) items() (list []node) {
	if !n.is(yaml.SequenceNode) {
		return []node{n}
	}
	for _, item := range n.Content {
		list = append(list, node{item})
	}
	return list
}

// text joins a list, which is what prose in square brackets reads as.
func (n node) text() string {
	var parts []string
	for _, item := range n.items() {
		if item.is(yaml.ScalarNode) && item.Tag != "!!null" {
			parts = append(parts, item.Value)
		}
	}
	return strings.Join(parts, ", ")
}

// list reads names: a list, words between commas, or entries with a name that are not optional.
func (n node) list() (names []string) {
	for _, item := range n.items() {
		if item.get("optional").text() == "true" || item.get("required").text() == "false" {
			continue
		}
		for name := range strings.SplitSeq(item.text()+item.get("name").text(), ",") {
			if name = text.Line(name, 100); name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}
