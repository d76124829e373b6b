// Package spoken serves the open models that put everything in their text. It
// takes reasoning and tool calls out of an answer, and can describe the tools
// in the prompt for a model or a server that has no place for them.
package spoken

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// Habits is what has been learned of one model.
type Habits struct {
	// NoTools says that tools must be described in the prompt.
	NoTools atomic.Bool
	// unopened says that its reasoning has a closing tag only.
	unopened atomic.Bool
}

// A Model wraps a back end.
type Model struct {
	llm.Model
	*Habits
	// Withdraw says that the text so far has turned out to be reasoning.
	Withdraw func()
}

// Generate implements llm.Model.
func (m Model) Generate(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Reply, error) {
	asked := req
	if m.NoTools.Load() {
		req = inWords(req)
	}
	f := filter{emit: emit, thinking: m.unopened.Load()}
	reply, err := m.Model.Generate(ctx, req, f.take)
	if err != nil {
		return nil, err
	}
	message := &reply.Message
	var unopened bool
	message.Text, unopened = answerOf(message.Text)
	m.unopened.Store(unopened)
	if len(asked.Tools) > 0 && len(message.Calls) == 0 {
		message.Text, message.Calls = callsIn(message.Text, asked)
	}
	shown := f.shown.String()
	if rest, ok := strings.CutPrefix(message.Text, shown); ok {
		emit(llm.Delta{Text: rest})
	} else if strings.TrimSpace(shown) != strings.TrimSpace(message.Text) {
		m.Withdraw()
		emit(llm.Delta{Text: message.Text})
	}
	return wire.Finish(reply), nil
}

const (
	thinkOpen, thinkClose = "<think>", "</think>"
	space                 = " \t\r\n"
)

// answerOf takes the reasoning off the start of text. Some templates write the
// opening tag themselves, so a closing one that ends or starts a line is enough.
func answerOf(text string) (answer string, unopened bool) {
	before, after, closed := strings.Cut(text, thinkClose)
	if strings.HasPrefix(strings.TrimLeft(text, space), thinkOpen) {
		return strings.TrimLeft(after, space), false
	}
	apart := before == "" || strings.HasSuffix(before, "\n") || !strings.HasSuffix(before, " ") && !strings.HasPrefix(after, " ") || strings.HasPrefix(after, "\n")
	if closed && apart && !strings.Contains(before, thinkOpen) && !inCode(before) {
		return strings.TrimLeft(after, space), true
	}
	return text, false
}

// inCode reports whether what follows text is inside backticks.
func inCode(text string) bool { return strings.Count(text, "`")%2 == 1 }

// instructions follow the layout that most open models were trained on.
const instructions = `You have access to the following tools:
<tools>
%s</tools>
To call a tool, reply in exactly this format and then stop:
<tool_call>{"name": "tool_name", "arguments": {"argument": "value"}}</tool_call>
If no tool is needed, or a tool's result has arrived, answer in plain words.`

// inWords returns the request with its tools, calls and results as plain text.
func inWords(req *llm.Request) *llm.Request {
	out := *req
	out.Tools, out.Messages = nil, make([]llm.Message, 0, len(req.Messages))
	if len(req.Tools) > 0 {
		var list strings.Builder
		for _, tool := range req.Tools {
			fmt.Fprintf(&list, `{"name": %q, "description": %q, "parameters": %s}`+"\n", tool.Name, tool.Description, tool.Schema)
		}
		out.System += "\n\n" + fmt.Sprintf(instructions, &list)
	}
	for i, m := range req.Messages {
		next := llm.Message{Role: m.Role, Text: m.Text, Images: m.Images}
		for _, call := range m.Calls {
			next.Text = strings.TrimLeft(next.Text+"\n", space) + fmt.Sprintf(`<tool_call>{"name": %q, "arguments": %s}</tool_call>`, wire.Name(call.Name), wire.Arguments(call.Arguments))
		}
		if m.Role == llm.Tool {
			// A result must not pass for the user's words by closing its own tag.
			next.Role, next.Text = llm.User, "<tool_response>\n"+strings.ReplaceAll(m.Text, "</tool_response>", `<\/tool_response>`)+"\n</tool_response>"
			if i > 0 && req.Messages[i-1].Role == llm.Tool { // many templates demand that the roles alternate
				last := &out.Messages[len(out.Messages)-1]
				last.Text, last.Images = last.Text+"\n"+next.Text, append(last.Images[:len(last.Images):len(last.Images)], m.Images...)
				continue
			}
		}
		out.Messages = append(out.Messages, next)
	}
	return &out
}
