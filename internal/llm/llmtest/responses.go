package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/weft/internal/llm"
)

// Responses starts a fake of OpenAI's Responses API, which also answers at Azure's path.
func Responses(t testing.TB, script Script) *Server {
	return start(t, &Server{Model: "openai/gpt-6-sol", keyVar: "OPENAI_API_KEY", dialect: responsesAPI{}, script: script}, "/v1")
}

type responsesAPI struct{ chatAPI }

type responsesRequest struct {
	Model, Instructions string
	Stream              bool
	Store               *bool
	Include             []string
	MaxTokens           int `json:"max_output_tokens"`
	Temperature         *float64
	Reasoning           struct{ Effort string }
	Tools               []struct {
		Type, Name, Description string
		Parameters              json.RawMessage
		Strict                  *bool
	}
	Input []struct {
		Type, Phase, Name, Arguments string
		Role                         llm.Role
		CallID                       string `json:"call_id"`
		Encrypted                    string `json:"encrypted_content"`
		Output                       *string
		Summary                      []struct{}
		Content                      content[struct {
			Type, Text string
			Image      string `json:"image_url"`
		}]
	}
}

func (responsesAPI) accept(r *http.Request, body []byte) (req Request, answer func(*events, Response), f *fault) {
	var c responsesRequest
	key, known := map[string]string{"/v1/responses": bearer(r), "/v1/openai/v1/responses": r.Header.Get("Api-Key")}[r.URL.Path]
	if f = admit(r, known, key, strict(body, &c)); f == nil {
		f = cmp.Or(c.checkSettings(), c.read(&req), checkTools(req.Tools, 64), checkPairs(req.Messages))
	}
	return req, c.write, f
}

func (c *responsesRequest) checkSettings() *fault {
	effort, plain := c.Reasoning.Effort, strings.HasPrefix(c.Model, "gpt-4")
	switch {
	case !c.Stream || c.Store == nil || *c.Store:
		return invalid("this fake only streams, and stores nothing")
	case c.MaxTokens != 0 && c.MaxTokens < 16:
		return invalid("Invalid 'max_output_tokens': expected a value >= 16.")
	case plain && (effort != "" || c.Include != nil):
		return invalid("Unsupported parameter: 'reasoning.effort' is not supported with this model.")
	case effort == "none" && (c.Model == "gpt-6-astra" || c.Model == "gpt-6.1-sol"):
		return invalid("Unsupported value: 'none' is not supported with the '%s' model.", c.Model)
	case !plain && effort != "none" && c.Temperature != nil:
		return invalid("Unsupported parameter: 'temperature' is not supported with this model.")
	}
	return nil
}

func (c *responsesRequest) read(req *Request) *fault {
	req.Model, req.System, req.MaxTokens = c.Model, c.Instructions, c.MaxTokens
	for _, tool := range c.Tools {
		if tool.Type != "function" || tool.Strict == nil || *tool.Strict {
			return invalid("Invalid schema for function '%s': strict mode needs every property to be required", tool.Name)
		}
		req.Tools = append(req.Tools, llm.ToolSpec{Name: tool.Name, Description: tool.Description, Schema: tool.Parameters})
	}
	for i, in := range c.Input {
		role := map[string]llm.Role{"message": in.Role, "reasoning": llm.Assistant, "function_call": llm.Assistant, "function_call_output": llm.Tool}[in.Type]
		if n := len(req.Messages); n == 0 || role != llm.Assistant || req.Messages[n-1].Role != role {
			req.Messages = append(req.Messages, llm.Message{Role: role})
		}
		switch m := &req.Messages[len(req.Messages)-1]; {
		case in.Type == "reasoning":
			sealed, thinking, _ := strings.Cut(in.Encrypted, " ")
			if sealed != seal(c.Model+thinking) {
				return &fault{http.StatusBadRequest, "The encrypted content could not be verified.", "invalid_encrypted_content"}
			}
			if in.Summary == nil || i+1 == len(c.Input) || c.Input[i+1].Role != llm.Assistant && c.Input[i+1].Type != "function_call" {
				return invalid("Item %d of type 'reasoning' was provided without its summary or its required following item.", i)
			}
			m.Opaque = &llm.Opaque{Data: quote(thinking)}
		case in.Type == "function_call" && identifier(in.CallID, 64) && identifier(in.Name, 64):
			m.Calls = append(m.Calls, llm.ToolCall{ID: in.CallID, Name: in.Name, Arguments: in.Arguments})
		case role == llm.Tool && in.Output != nil:
			m.CallID, m.Text = in.CallID, *in.Output
		case in.Type == "message" && len(in.Content) > 0 && (role == llm.User || role == llm.Assistant):
			if m.Opaque != nil && in.Phase == "" {
				return invalid("input[%d]: the assistant's phase was dropped", i)
			}
			for _, part := range in.Content {
				if m.Text += part.Text; part.Type == "input_image" {
					if f := addImage(m, part.Image); f != nil {
						return f
					}
				}
			}
		default:
			return invalid("Invalid 'input[%d]'", i)
		}
	}
	return nil
}

func (c *responsesRequest) write(e *events, resp Response) {
	send := func(kind, format string, args ...any) {
		e.send(kind, `{"type":"%s",%s}`, kind, fmt.Sprintf(format, args...))
	}
	send("response.created", `"response":{"status":"in_progress","error":null,"incomplete_details":null,"usage":null}`)
	for _, piece := range pieces(resp.Thinking) {
		send("response.reasoning_summary_text.delta", `"delta":%s`, quote(piece))
	}
	if resp.Thinking != "" {
		send("response.output_item.added", `"item":{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"partial"}`)
		send("response.output_item.done", `"item":{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":%s}`, quote(seal(c.Model+resp.Thinking)+" "+resp.Thinking))
	}
	for _, piece := range pieces(resp.Text) {
		send("response.output_text.delta", `"delta":%s`, quote(piece))
	}
	if resp.Text != "" {
		send("response.output_item.done", `"item":{"type":"message","id":"msg_1","role":"assistant","phase":"final_answer","content":[{"type":"output_text","text":%s}]}`, quote(resp.Text))
	}
	for _, call := range resp.Calls {
		send("response.function_call_arguments.delta", `"delta":%s`, quote(call.Arguments))
		send("response.output_item.done", `"item":{"type":"function_call","id":"fc_1","call_id":%s,"name":%s,"arguments":%s}`, quote(call.ID), quote(call.Name), quote(call.Arguments))
	}
	if resp.Error != "" {
		send("response.failed", `"response":{"status":"failed","error":{"code":"server_error","message":%s}}`, quote(resp.Error))
	}
	if resp.unfinished() {
		return
	}
	kind, why := "response.completed", "null"
	if resp.Stop != llm.StopEnd {
		kind, why = "response.incomplete", map[llm.Stop]string{llm.StopLength: `{"reason":"max_output_tokens"}`, llm.StopRefusal: `{"reason":"content_filter"}`}[resp.Stop]
	}
	u := resp.Usage
	send(kind, `"response":{"error":null,"incomplete_details":%s,"usage":{"input_tokens":%d,"output_tokens":%d,"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}}`,
		why, u.Input, u.Output, u.CacheRead, u.CacheWrite)
}
