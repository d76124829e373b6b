package llmtest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/weft/internal/llm"
)

// InstantRead is the end of a message that has Instant first call read_file on InstantFiles.
const InstantRead = "read-three-files"

// InstantFiles are relative to the workspace.
var InstantFiles = []string{"a.txt", "b.txt", "c.txt"}

// Instant starts a Chat Completions server for benchmarks. It gives any
// client the same answer at once, streamed or not, and checks and keeps nothing.
func Instant(t testing.TB, answer string) *Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a client that went away needs no answer
		response, message, finish := Response{Text: answer, Stop: llm.StopEnd}, `"content":`+string(quote(answer)), "stop"
		if at := bytes.LastIndex(body, []byte(InstantRead+`"`)); at >= 0 && !bytes.Contains(body[at:], []byte(`"tool_call_id"`)) && bytes.Contains(body, []byte(`"tools"`)) {
			var calls []string
			for _, name := range InstantFiles {
				call := llm.ToolCall{ID: "call_" + rand.Text()[:9], Name: "read_file", Arguments: `{"path":"` + name + `"}`}
				response.Calls = append(response.Calls, call)
				calls = append(calls, fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}`, call.ID, call.Name, call.Arguments))
			}
			response.Text, message, finish = "", `"content":null,"tool_calls":[`+strings.Join(calls, ",")+"]", "tool_calls"
		}
		if bytes.Contains(body, []byte(`"stream":true`)) {
			w.Header().Set("Content-Type", "text/event-stream")
			(&chatRequest{Model: "fake"}).write(&events{w}, response)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":"chatcmpl-fake","object":"chat.completion","created":1,"model":"fake",
			"choices":[{"index":0,"message":{"role":"assistant",%s},"finish_reason":%q}]}`, message, finish)
	}))
	t.Cleanup(server.Close)
	return &Server{URL: server.URL + "/v1", Model: "custom/fake", keyVar: "CUSTOM_API_KEY"}
}
