// Package ollama speaks Ollama's own API. Only there can a request set the
// context size, beyond which Ollama silently drops the start of the prompt.
package ollama

import (
	"context"
	"encoding/json"
	"strings"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// New returns the models behind an endpoint. Its base URL may end in /v1, /api or neither.
func New(endpoint wire.Endpoint) llm.Model {
	endpoint.BaseURL = Root(endpoint.BaseURL)
	return model{endpoint}
}

// Root returns a base URL without the path of either API.
func Root(baseURL string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(baseURL, "/"), "/v1"), "/api")
}

type model struct{ wire.Endpoint }

type request struct {
	Model string `json:"model"`
	// Think is false, or left to the model: one that cannot think refuses true.
	Think *bool `json:"think,omitempty"`
	// Truncate, when false, asks for an error in place of a shortened prompt.
	Truncate bool `json:"truncate"`
	Options  struct {
		Window      int      `json:"num_ctx,omitempty"`
		MaxTokens   int      `json:"num_predict,omitempty"`
		Temperature *float64 `json:"temperature,omitempty"`
	} `json:"options"`
	Tools    []tool    `json:"tools,omitempty"`
	Messages []message `json:"messages"`
}

// A tool is one on offer, or a call of one.
type tool struct {
	Type     string   `json:"type,omitempty"`
	ID       string   `json:"id,omitempty"`
	Function function `json:"function"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"parameters,omitempty"`
	Arguments   json.RawMessage `json:"arguments,omitempty"`
}

type message struct {
	Role     llm.Role `json:"role"`
	Content  string   `json:"content"`
	Thinking string   `json:"thinking,omitempty"`
	Images   [][]byte `json:"images,omitempty"`
	Calls    []tool   `json:"tool_calls,omitempty"`
	Tool     string   `json:"tool_name,omitempty"`
	CallID   string   `json:"tool_call_id,omitempty"`
}

func (m model) encode(req *llm.Request) *request {
	r := &request{Model: req.Model}
	r.Options.Window, r.Options.MaxTokens, r.Options.Temperature = m.Window, req.MaxTokens, req.Temperature
	if req.Effort == "none" {
		r.Think = new(false)
	}
	for _, spec := range wire.Tools(req.Tools, false) {
		r.Tools = append(r.Tools, tool{Type: "function", Function: function{Name: spec.Name, Description: spec.Description, Schema: spec.Schema}})
	}
	if !wire.Blank(req.System) {
		r.Messages = append(r.Messages, message{Role: "system", Content: req.System})
	}
	var ids wire.IDs
	names := map[string]string{}
	for in := range wire.ImagesApart(req.Messages) {
		out := message{Role: in.Role, Content: in.Text}
		for _, call := range in.Calls {
			names[call.ID] = wire.Name(call.Name)
			out.Calls = append(out.Calls, tool{ID: ids.Call(call.ID), Function: function{Name: names[call.ID], Arguments: json.RawMessage(wire.Arguments(call.Arguments))}})
		}
		if in.Role == llm.Tool {
			out.Tool, out.CallID = names[in.CallID], ids.Result(in.CallID)
		} else {
			for _, image := range in.Images {
				out.Images = append(out.Images, image.Data)
			}
		}
		r.Messages = append(r.Messages, out)
	}
	return r
}

func (m model) Generate(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Reply, error) {
	var reply llm.Reply
	var text strings.Builder
	event := func(data []byte) (last bool, err error) {
		var c struct {
			Message message
			Error   *json.RawMessage
			Done    bool
			Reason  string `json:"done_reason"`
			Input   int    `json:"prompt_eval_count"`
			Output  int    `json:"eval_count"`
		}
		if err := json.Unmarshal(data, &c); err != nil {
			return false, err
		}
		if c.Error != nil {
			return false, wire.Failure(data)
		}
		text.WriteString(c.Message.Content)
		emit(llm.Delta{Text: c.Message.Content, Thinking: c.Message.Thinking})
		for _, call := range c.Message.Calls {
			reply.Message.Calls = append(reply.Message.Calls, llm.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: string(call.Function.Arguments)})
		}
		if c.Done {
			reply.Stop, reply.Usage = llm.StopEnd, llm.Usage{Input: c.Input, Output: c.Output}
			if c.Reason == "length" {
				reply.Stop = llm.StopLength
			}
		}
		return c.Done, nil
	}
	if err := m.Stream(ctx, wire.Exchange{Path: "/api/chat", Header: m.Bearer(), Body: m.encode(req), Lines: true, Emit: emit, Event: event}); err != nil {
		return nil, err
	}
	if reply.Stop == "" {
		return nil, wire.Unfinished()
	}
	reply.Message.Text = text.String()
	return wire.Finish(&reply), nil
}

// Models implements wire.Lister.
func (m model) Models(ctx context.Context) ([]wire.Listed, error) {
	return m.List(ctx, wire.Exchange{Path: "/api/tags", Header: m.Bearer()})
}
