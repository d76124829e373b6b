package llm_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// canned answers every request with one body, without a network.
type canned struct {
	status    int
	mediaType string
	body      func() io.Reader
	sent      []byte
}

func (c *canned) RoundTrip(r *http.Request) (*http.Response, error) {
	c.sent, _ = io.ReadAll(r.Body)
	header := http.Header{"Content-Type": {c.mediaType}}
	if c.status == http.StatusTemporaryRedirect {
		header.Set("Location", "http://elsewhere.invalid/v2")
	}
	return &http.Response{StatusCode: c.status, Header: header, Body: io.NopCloser(c.body()), Request: r}, nil
}

func respond(status int, mediaType, body string) *canned {
	return &canned{status: status, mediaType: mediaType, body: func() io.Reader { return strings.NewReader(body) }}
}

func streamed(body string) *canned { return respond(http.StatusOK, "text/event-stream", body) }

func (c *canned) client(d dialect) *client {
	return &client{dialect: d, endpoint: wire.Endpoint{Provider: d.provider, BaseURL: "http://model.invalid", Client: &http.Client{Transport: c}}}
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func chatCalls(pieces ...string) string {
	var chunks []string
	for _, piece := range pieces {
		chunks = append(chunks, `{"choices":[{"delta":{"tool_calls":[`+piece+`]}}]}`)
	}
	return events(append(chunks, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`)...)
}

var interleaved = events(
	`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s1"}}`,
	`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"Één. "}}`,
	`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"look","input":{}}}`,
	`{"type":"content_block_start","index":3,"content_block":{"type":"redacted_thinking","data":"xyz"}}`,
	`{"type":"content_block_start","index":4,"content_block":{"type":"text","text":"Two."}}`,
	`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`,
	`{"type":"message_stop"}`,
)

func TestInterleavedThinkingIsReplayedInOrder(t *testing.T) {
	server := streamed(interleaved)
	c := server.client(messages)
	reply, err := c.ask(user("hi"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.ask(user("hi"), reply.Message, llm.Message{Role: llm.Tool, CallID: "a"}); err != nil {
		t.Fatal(err)
	}
	want := `[{"type":"thinking","thinking":"","signature":"s1"},{"type":"text","text":"Één. "},{"type":"tool_use","id":"a","name":"look","input":{}},` +
		`{"type":"redacted_thinking","data":"xyz"},{"type":"text","text":"Two."}]`
	if !strings.Contains(string(server.sent), want) {
		t.Errorf("sent %s", server.sent)
	}
}

func TestCallPiecesAreJoinedHoweverTheyAreLabelled(t *testing.T) {
	piece := func(label, name, arguments string) string {
		return fmt.Sprintf(`{%s"function":{"name":%q,"arguments":%q}}`, label, name, arguments)
	}
	for name, pieces := range map[string][]string{
		"interleaved":  {piece(`"index":0,"id":"a",`, "f", `{"n"`), piece(`"index":1,"id":"b",`, "f", `{"n"`), piece(`"index":0,`, "", `:1}`), piece(`"index":1,`, "", `:2}`)},
		"no index":     {piece(`"id":"a",`, "f", `{"n"`), piece(``, "", `:1}`), piece(`"id":"b",`, "f", `{"n":2}`)},
		"one index":    {piece(`"index":0,"id":"a",`, "f", `{"n":1}`), piece(`"index":0,"id":"b",`, "f", `{"n":2}`)},
		"objects":      {`{"function":{"name":"f","arguments":{"n":1}}}`, `{"function":{"name":"f","arguments":{"n":2}}}`},
		"no labels":    {piece(``, "f", `{"n":1}`), piece(``, "f", `{"n":2}`)},
		"one id":       {piece(`"index":0,"id":"a",`, "f", `{"n":1}`), piece(`"index":1,"id":"a",`, "f", `{"n":2}`)},
		"labels again": {piece(`"index":0,"id":"a",`, "f", `{"n"`), piece(`"index":0,"id":"a",`, "f", `:1}`), piece(`"index":1,"id":"b",`, "f", `{"n":2}`)},
	} {
		reply, err := streamed(chatCalls(pieces...)).client(chat).ask(user("hi"))
		if err != nil {
			t.Fatal(name, err)
		}
		c := reply.Message.Calls
		if len(c) != 2 || c[0].Name+c[0].Arguments+c[1].Name+c[1].Arguments != `f{"n":1}f{"n":2}` || c[0].ID == c[1].ID || c[0].ID == "" || c[1].ID == "" {
			t.Errorf("%s: %+v", name, c)
		}
	}
}

func TestCompatibleServersAreUnderstood(t *testing.T) {
	for name, server := range map[string]*canned{
		"comments and CRLF": streamed(": PROCESSING\r\n\r\n" + `data:{"choices":[{"delta":{"reasoning":"hm","content":"ok"},"finish_reason":"stop"}],"error":null}` + "\r\n\r\n"),
		"empty first chunk": streamed(events(`{"choices":[]}`, `{"choices":[{"delta":{"content":null,"reasoning":"hm"}}]}`, `{"choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}]}`, "[DONE]")),
		"JSON as a stream":  streamed("\n " + `{"choices":[{"message":{"content":[{"type":"text","text":"ok"}],"reasoning":"hm"}}]}`),
		"a stream as JSON":  respond(200, "application/json", events(`{"choices":[{"delta":{"reasoning":"hm","content":"ok"},"finish_reason":"stop"}]}`)),
		"not streamed":      respond(200, "application/json", `{"choices":[{"message":{"content":"ok","reasoning_content":"hm"},"finish_reason":"stop"}]}`),
	} {
		c := server.client(chat)
		if reply, err := c.ask(user("hi")); err != nil || reply.Message.Text != "ok" || c.emitted != (llm.Delta{Text: "ok", Thinking: "hm"}) {
			t.Errorf("%s: %+v, %+v, %v", name, reply, c.emitted, err)
		}
	}
}

type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestOddFailuresHaveKinds(t *testing.T) {
	const json = "application/json"
	for _, c := range []struct {
		server *canned
		kind   error
		detail string
	}{
		{streamed(events(`{"choices":[{"delta":{"content":"half"}}]}`, "[DONE]")), llm.ErrCut, "before its end"},
		{streamed(events(`{"choices":[{"finish_reason":"error"}]}`)), llm.ErrCut, "reason error"},
		{streamed(events(`{"error":{"code":402,"message":"no credit"}}`)), llm.ErrSpend, "no credit"},
		{streamed(events(`{"error":{"type":"exceed_context_size_error","message":"too big"}}`)), llm.ErrOverflow, "too big"},
		{streamed(events(`nonsense`)), llm.ErrReply, "invalid character"},
		{respond(200, json, `{"error":"not loaded"}`), llm.ErrBusy, ": not loaded"},
		{respond(200, "text/html", `<html>`), llm.ErrReply, "web page"},
		{respond(502, "text/html", `<html>`), llm.ErrBusy, "HTTP 502: Bad Gateway"},
		{respond(307, "", ""), llm.ErrRequest, "moved to http://elsewhere.invalid/v2"},
		{respond(400, json, `[{"error":{"code":400,"message":"API key not valid"}}]`), llm.ErrAuth, "400: API key not valid"},
		{respond(429, json, `{"error":{"message":"cap","details":{"error_code":"enforced_spend_limit_reached"}}}`), llm.ErrSpend, "429: cap"},
		{&canned{status: 200, body: func() io.Reader { return endless(strings.Repeat("x", 1<<20)) }}, llm.ErrReply, "longer than 4 MiB"},
		{&canned{status: 200, mediaType: json, body: func() io.Reader { return endless(strings.Repeat("{", 1<<20)) }}, llm.ErrReply, "longer than 64 MiB"},
	} {
		if _, err := c.server.client(chat).ask(user("hi")); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.detail) {
			t.Errorf("got %v, want %v with %q", err, c.kind, c.detail)
		}
	}
}

func TestAStreamCutAtAnyByteGivesNoReply(t *testing.T) {
	for i, whole := range []string{interleaved, chatCalls(`{"id":"a","function":{"name":"f","arguments":"{}"}}`)} {
		for n := range len(whole) - 1 {
			if reply, err := streamed(whole[:n]).client(dialects[i]).ask(user("hi")); !errors.Is(err, llm.ErrCut) {
				t.Fatalf("%q gave %+v, %v", whole[:n], reply, err)
			}
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(interleaved)
	f.Add(chatCalls(`{"index":0,"function":{"name":"f","arguments":"{}"}}`, `{"function":{"name":"g"}}`))
	f.Fuzz(func(t *testing.T, body string) {
		for _, d := range dialects {
			c := streamed(body).client(d)
			reply, err := c.ask(user("hi"))
			if err != nil {
				if _, ok := errors.AsType[*llm.Error](err); !ok || reply != nil {
					t.Fatalf("%+v, %v", reply, err)
				}
				continue
			}
			ids := map[string]bool{"": true}
			for _, call := range reply.Message.Calls {
				if ids[call.ID] || reply.Stop != llm.StopEnd {
					t.Fatalf("%+v", reply)
				}
				ids[call.ID] = true
			}
			if _, err := c.ask(user("hi"), reply.Message, user("more")); err != nil {
				t.Fatalf("the reply cannot be replayed: %v", err)
			}
		}
	})
}

// BenchmarkStep measures a back end's own work for one step, without a network.
func BenchmarkStep(b *testing.B) {
	for i, body := range []string{interleaved, chatCalls(`{"id":"a","function":{"name":"f","arguments":"{}"}}`)} {
		for _, turns := range []int{1, 1000} {
			b.Run(fmt.Sprint(dialects[i].provider, "/turns=", turns), func(b *testing.B) {
				req := llm.Request{System: strings.Repeat("Be brief. ", 500), Tools: tools}
				for range turns {
					req.Messages = append(req.Messages, llm.Message{Role: llm.Assistant, Text: strings.Repeat("word ", 20)}, user(strings.Repeat("word ", 20)))
				}
				c := streamed(body).client(dialects[i])
				b.ReportAllocs()
				for b.Loop() {
					if _, err := c.generate(context.Background(), req); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
