package llmtest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"example.com/weft/internal/llm"
)

// Instant starts a Chat Completions server for benchmarks. It gives any
// client the same answer at once, streamed or not, and checks and keeps nothing.
func Instant(t testing.TB, answer string) *Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a client that went away needs no answer
		if bytes.Contains(body, []byte(`"stream":true`)) {
			w.Header().Set("Content-Type", "text/event-stream")
			(&chatRequest{Model: "fake"}).write(&events{w}, Response{Text: answer, Stop: llm.StopEnd})
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":"chatcmpl-fake","object":"chat.completion","created":1,"model":"fake",
			"choices":[{"index":0,"message":{"role":"assistant","content":%s},"finish_reason":"stop"}]}`, quote(answer))
	}))
	t.Cleanup(server.Close)
	return &Server{URL: server.URL + "/v1", Model: "custom/fake", keyVar: "CUSTOM_API_KEY"}
}
