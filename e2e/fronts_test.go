package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
)

// A front is one way of talking to Weft, as far as every front must behave alike.
type front interface {
	// say sends a message, and await waits until the text has been shown.
	say(text string)
	await(text string) string
	allow()
	stop()
	// fresh starts a conversation that shares only the memory.
	fresh()
}

// scenes is a model whose behaviour the user's last message chooses.
func scenes(req llmtest.Request) llmtest.Response {
	last := req.Last()
	context, said, _ := strings.Cut(last.Text, "</context>\n")
	switch {
	case last.Role == llm.Tool:
		return llmtest.Say("Result: " + strings.TrimSpace(last.Text) + ".")
	case strings.HasPrefix(said, "call "):
		name, arguments, _ := strings.Cut(strings.TrimPrefix(said, "call "), " ")
		return llmtest.Call(name, arguments)
	case said == "hang":
		return llmtest.Response{Text: "First words", Hang: true}
	case said == "fail":
		return llmtest.Response{Status: http.StatusUnauthorized, Error: "bad key"}
	case strings.Contains(context, "Okonkwo"):
		return llmtest.Say("I recall that.")
	}
	return llmtest.Say(fmt.Sprintf("Noted %d.", len(req.Messages)))
}

func TestEveryFrontKeepsTheSameContract(t *testing.T) {
	for name, open := range map[string]func(*home) front{
		"terminal": func(h *home) front { return terminalFront{h.openChat()} },
		"http":     func(h *home) front { return &httpFront{server: h.serve(), session: "a"} },
		"stdio":    func(h *home) front { return h.stdio() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t).use(llmtest.Chat(t, scenes))
			h.write("../outside.txt", "beyond the workspace")
			f := open(h)
			f.say("My dentist is Dr Okonkwo")
			f.await("Noted 1.")
			f.say(`call calculator {"a":6,"b":7,"operation":"multiply"}`)
			f.await("Result: 42.")
			f.say(`call read_file {"path":"~/outside.txt"}`)
			f.await("outside the workspace")
			f.allow()
			f.await("Result: beyond the workspace.")
			f.say("hang")
			f.await("First words")
			f.stop()
			f.await("Stopped")
			f.say("fail")
			f.await("weft secret set")
			f.fresh()
			f.say("Who is my dentist?")
			f.await("I recall that.")
			f.say("/status")
			f.await("custom/fake")
		})
	}
}

type terminalFront struct{ *pane }

func (f terminalFront) allow() { f.await("Allow this once"); f.say("y") }
func (f terminalFront) stop()  { f.say("/stop") }
func (f terminalFront) fresh() { f.say("/new"); f.await("New conversation") }

// lines reads a stream of JSON lines until what they carry, put together, holds a text.
type lines struct {
	t      testing.TB
	reader *bufio.Reader
	// raw is all that was read, and prose the pieces of text in it.
	raw, prose string
}

func (l *lines) await(text string) string {
	l.t.Helper()
	for from := len(l.raw); !strings.Contains(l.raw[from:], text) && !strings.Contains(l.prose, text); {
		line, err := l.reader.ReadString('\n')
		if l.raw += line; err != nil && line == "" {
			l.t.Fatalf("no %q in:\n%s", text, l.raw)
		}
		var piece struct {
			Type, Content string
			Choices       []struct{ Delta struct{ Content string } }
		}
		if json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &piece) == nil && len(piece.Choices) > 0 {
			l.prose += piece.Choices[0].Delta.Content
		} else if piece.Type == "chunk" {
			l.prose += piece.Content
		}
	}
	return l.raw
}

type httpFront struct {
	*server
	lines
	session string
}

func (f *httpFront) say(text string) {
	response := f.open(http.MethodPost, "/v1/chat/completions", fmt.Sprintf(`{"stream":true,"session_id":%q,"space":"owner","messages":[{"role":"user","content":%q}]}`, f.session, text))
	f.server.t.Cleanup(func() { response.Body.Close() })
	f.lines = lines{t: f.server.t, reader: bufio.NewReader(response.Body)}
}

func (f *httpFront) allow() {
	pending := unmarshal[struct{ Pending []struct{ ID string } }](f.server.t, f.get("/v1/permissions/pending")).Pending
	f.post("/v1/permissions/"+pending[0].ID+"/resolve", `{"allow":true}`, 200)
	f.post("/v1/permissions/"+pending[0].ID+"/resolve", `{"allow":true}`, 404)
}

func (f *httpFront) stop() {
	contains(f.server.t, f.post("/v1/cancel", `{"session_id":"a"}`, 200), `"cancelled":true`)
}
func (f *httpFront) fresh() { f.session = "b" }

type stdioFront struct {
	lines
	cmd     *exec.Cmd
	in      io.WriteCloser
	session string
}

func (h *home) stdio() *stdioFront {
	f := &stdioFront{cmd: h.command("stdio")}
	f.in, _ = f.cmd.StdinPipe()
	out, _ := f.cmd.StdoutPipe()
	if err := f.cmd.Start(); err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup((&server{cmd: f.cmd}).kill)
	f.lines = lines{t: h.t, reader: bufio.NewReader(out)}
	return f
}

func (f *stdioFront) say(text string) {
	fmt.Fprintf(f.in, `{"type":"message","id":"m","sessionId":%q,"content":%q}`+"\n", f.session, text)
}

func (f *stdioFront) allow() {
	_, rest, _ := strings.Cut(f.raw, `"approvalId":`)
	id, _, _ := strings.Cut(rest, ",")
	fmt.Fprintf(f.in, `{"type":"decide","approvalId":%s,"allow":true}`+"\n", id)
}

func (f *stdioFront) stop()  { fmt.Fprintln(f.in, `{"type":"cancel","id":"m"}`) }
func (f *stdioFront) fresh() { f.session = "b" }

func TestStdioDrainsAndSpeaksOnlyItsProtocol(t *testing.T) {
	h := newHome(t)
	const message = `{"type":"message","id":"1","content":"hi"}`
	r := h.pipe("\ufeff{\"type\":\"ping\"}\r\n\r\n"+message+"\n{\"type\":\"shutdown\"}\n{\"type\":\"ping\"}\n", "stdio")
	if out := strings.Split(strings.TrimSpace(r.stdout), "\n"); r.code != 0 || len(out) != 2 || out[0] != `{"type":"pong"}` {
		t.Fatal(r)
	}
	contains(t, r.stdout, `{"type":"error","id":"1","message":"Inference unavailable: primary inference failed`)

	h.use(llmtest.Chat(t, scenes))
	r = h.pipe(`nonsense`+"\n"+`{"type":"odd"}`+"\n"+`{"type":"message","id":"e","content":" "}`+"\n"+
		`{"type":"message","id":"ask","sessionId":"x","content":"call read_file {\"path\":\"~/f\"}"}`+"\n"+`{"type":"message","id":"last","sessionId":"y","content":"hi"}`, "stdio")
	for line := range strings.Lines(r.stdout) {
		unmarshal[struct{ Type string }](t, line)
	}
	contains(t, r.stdout, `"message":"malformed inbound message: invalid`, `there is no type`, `"id":"e","message":"empty message content"`,
		`{"type":"done","id":"last","content":"Noted 1."}`, `{"type":"done","id":"ask","content":"Result: Not run`)
}
