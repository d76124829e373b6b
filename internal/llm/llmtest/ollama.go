package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"example.com/weft/internal/llm"
)

// Ollama starts a fake of Ollama's own API. Its model advertises 131,072
// tokens, but it keeps only 4,096 unless a request sets num_ctx, and like older
// versions it drops the earliest messages without a word.
func Ollama(t testing.TB, script Script) *Server {
	documents := map[string]string{"/api/tags": `{"models":[{"name":"nomic-embed-text"},{"name":"qwen3:8b","details":{"context_length":131072}}]}`}
	return start(t, &Server{Model: "ollama/qwen3:8b", keyVar: "OLLAMA_API_KEY", dialect: ollamaAPI{}, documents: documents, script: script}, "")
}

type ollamaAPI struct{}

type ollamaTool struct {
	Type, ID string
	Function struct {
		Name, Description     string
		Parameters, Arguments json.RawMessage
	}
}

type ollamaRequest struct {
	Model           string
	Think, Truncate *bool
	Options         struct {
		Window      int `json:"num_ctx"`
		MaxTokens   int `json:"num_predict"`
		Temperature float64
	}
	Tools    []ollamaTool
	Messages []struct {
		Role    llm.Role
		Content string
		Images  [][]byte
		Calls   []ollamaTool `json:"tool_calls"`
		Tool    string       `json:"tool_name"`
		CallID  string       `json:"tool_call_id"`
	}
}

func (ollamaAPI) accept(r *http.Request, body []byte) (req Request, answer func(*events, Response), f *fault) {
	var c ollamaRequest
	if f = admit(r, r.URL.Path == "/api/chat", bearer(r), strict(body, &c)); f == nil {
		f = cmp.Or(c.read(&req), checkTools(req.Tools, 64), checkPairs(req.Messages))
	}
	for window := cmp.Or(c.Options.Window, 4096); len(req.Messages) > 1 && (&llm.Request{System: req.System, Tools: req.Tools, Messages: req.Messages}).Tokens() > window; {
		req.Messages = req.Messages[1:]
	}
	return req, c.write, f
}

func (c *ollamaRequest) read(req *Request) *fault {
	req.Model, req.MaxTokens = c.Model, c.Options.MaxTokens
	for _, tool := range c.Tools {
		req.Tools = append(req.Tools, llm.ToolSpec{Name: tool.Function.Name, Description: tool.Function.Description, Schema: tool.Function.Parameters})
	}
	for _, in := range c.Messages {
		m := llm.Message{Role: in.Role, Text: in.Content, CallID: in.CallID}
		for _, data := range in.Images {
			m.Images = append(m.Images, llm.Image{MediaType: http.DetectContentType(data), Data: data})
		}
		for _, call := range in.Calls {
			if arguments := call.Function.Arguments; len(arguments) == 0 || arguments[0] != '{' {
				return invalid("json: cannot unmarshal into Go struct field .messages.tool_calls.function.arguments")
			}
			m.Calls = append(m.Calls, llm.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: string(call.Function.Arguments)})
		}
		if in.Role == "system" {
			req.System = in.Content
		} else {
			req.Messages = append(req.Messages, m)
		}
	}
	return nil
}

func (ollamaAPI) overflow(int, int) *fault {
	return invalid("the input length exceeds the context length")
}

func (ollamaAPI) errorBody(f *fault) any { return map[string]string{"error": f.message} }

func (c *ollamaRequest) write(e *events, resp Response) {
	line := func(message, rest string) {
		fmt.Fprintf(e.w, `{"model":%s,"message":{"role":"assistant",%s},%s}`+"\n", quote(c.Model), message, rest)
	}
	for _, piece := range pieces(resp.Thinking) {
		line(`"content":"","thinking":`+string(quote(piece)), `"done":false`)
	}
	for _, piece := range pieces(resp.Text) {
		line(`"content":`+string(quote(piece)), `"done":false`)
	}
	for _, call := range resp.Calls {
		arguments, err := json.Marshal(json.RawMessage(call.Arguments))
		if err != nil { // Ollama parses what the model wrote, and sends only objects
			arguments = []byte("{}")
		}
		line(fmt.Sprintf(`"content":"","tool_calls":[{"id":%s,"function":{"name":%s,"arguments":%s}}]`, quote(call.ID), quote(call.Name), arguments), `"done":false`)
	}
	if resp.Error != "" {
		fmt.Fprintf(e.w, `{"error":%s}`+"\n", quote(resp.Error))
	}
	if !resp.unfinished() {
		reason := cmp.Or(map[llm.Stop]string{llm.StopLength: "length"}[resp.Stop], "stop")
		line(`"content":""`, fmt.Sprintf(`"done":true,"done_reason":"%s","prompt_eval_count":%d,"eval_count":%d`, reason, resp.Usage.Input, resp.Usage.Output))
	}
}
