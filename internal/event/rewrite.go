package event

import (
	"slices"

	"github.com/tailscale/hujson"

	"example.com/weft/internal/llm"
)

// Rewrite returns body with edit applied to every text that a person, a model
// or a tool put in it. Ids and other structure stay, so a history that was
// valid stays valid.
func Rewrite(body Body, edit func(string) string) Body {
	each := func(texts ...*string) {
		for _, text := range texts {
			*text = edit(*text)
		}
	}
	calls := func(list []llm.ToolCall) []llm.ToolCall {
		list = slices.Clone(list)
		for i := range list {
			list[i].Arguments = RewriteJSON(list[i].Arguments, edit)
		}
		return list
	}
	switch b := body.(type) {
	case Input:
		each(&b.Text, &b.Quoted, &b.Speaker)
		return b
	case Prefix:
		each(&b.System, &b.Summary)
		b.Rules = slices.Clone(b.Rules)
		for i := range b.Rules {
			each(&b.Rules[i])
		}
		return b
	case Prompt:
		each(&b.Context)
		b.Recalled = slices.Clone(b.Recalled)
		for i := range b.Recalled {
			each(&b.Recalled[i].Text, &b.Recalled[i].Source, &b.Recalled[i].Speaker)
		}
		return b
	case Reply:
		each(&b.Message.Text, &b.Speaker)
		b.Message.Calls = calls(b.Message.Calls)
		return b
	case Earlier:
		each(&b.Message.Text)
		b.Message.Calls = calls(b.Message.Calls)
		return b
	case Handover:
		b.Calls = calls(b.Calls)
		return b
	case Approval:
		each(&b.Plan, &b.Reason, &b.Always)
		return b
	case ToolStart:
		each(&b.Summary)
		b.Arguments = RewriteJSON(b.Arguments, edit)
		return b
	case ToolResult:
		each(&b.Text)
		b.Held = slices.Clone(b.Held)
		for i := range b.Held {
			each(&b.Held[i].Note)
		}
		return b
	case Done:
		each(&b.Note)
		return b
	}
	return body
}

// RewriteJSON applies edit to the strings and numbers in a JSON text, however
// they are escaped, or to the whole of a text that is not JSON.
func RewriteJSON(text string, edit func(string) string) string {
	root, err := hujson.Parse([]byte(text))
	if err != nil {
		return edit(text)
	}
	for value := range root.All() {
		if literal, ok := value.Value.(hujson.Literal); ok {
			if edited := edit(literal.String()); edited != literal.String() {
				value.Value = hujson.String(edited)
			}
		}
	}
	return root.String()
}
