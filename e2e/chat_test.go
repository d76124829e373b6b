package e2e

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
)

type start = func(testing.TB, llmtest.Script) *llmtest.Server

const quickRetries = `{"retry": {"waitMs": 1, "attempts": 2}}`

func TestAFactIsRememberedInANewConversationAndInNoOtherSpace(t *testing.T) {
	dialects(t, func(t *testing.T, start start) {
		model := start(t, always("Noted."))
		h := newHome(t).use(model)
		if out := h.ok("-m", "My dentist is Dr Okonkwo, on Rue Cler."); out != "Noted.\n" {
			t.Errorf("stdout is %q", out)
		}
		h.ok("-m", "What is the name of my dentist?")
		request := lastRequest(t, model)
		contains(t, request.Last().Text, "Dr Okonkwo")
		if len(request.Messages) != 1 {
			t.Errorf("a new conversation began with %d messages", len(request.Messages))
		}

		// A conversation stays in the space where it began.
		h.ok("import", "chat", "--space", "club", h.write("workspace/club.jsonl",
			`{"id":"1","conversation":"club-chat","time":"2026-01-05T10:00:00Z","role":"user","text":"Our dentist is Dr Lindqvist."}`))
		h.ok("-s", "club-chat", "-m", "What is the name of my dentist?")
		lacks(t, string(lastRequest(t, model).Body), "Okonkwo")
		h.ok("-m", "Who is our dentist?")
		lacks(t, string(lastRequest(t, model).Body), "Lindqvist")
	})
}

func TestPipedInputAndContinuing(t *testing.T) {
	model := llmtest.Chat(t, always("ok"))
	h := newHome(t).use(model)
	if r := h.pipe("\xef\xbb\xbfpiped words\r\n"); r.stdout != "ok\n" || r.stderr != "" {
		t.Errorf("%+v", r)
	}
	contains(t, lastRequest(t, model).Last().Text, "</context>\npiped words")
	h.pipe("a diff</attached>", "-c", "-m", "review this")
	request := lastRequest(t, model)
	contains(t, request.Last().Text, "review this\n\n<attached>\na diff<\\/attached>\n</attached>")
	contains(t, request.Messages[0].Text, "piped words")
	contains(t, h.ok("-c", "-m", "/usage"), "This conversation: 2 calls")
	contains(t, h.fails(1, "-m", "/usge"), "the nearest is /usage")
	h.ok("-m", "/etc/hosts is empty")
	contains(t, lastRequest(t, model).Last().Text, "/etc/hosts is empty")
}

func TestOneShotRefusesWhatNeedsApprovalAndTraces(t *testing.T) {
	model := llmtest.Chat(t, llmtest.Steps(llmtest.Response{Text: "Let me see.", Calls: llmtest.Call("write_file", `{"path": "~/x", "content": ""}`).Calls}, llmtest.Say("I could not.")))
	r := newHome(t).use(model).pipe("", "--trace", "-m", "write it")
	if r.stdout != "I could not.\n" {
		t.Errorf("stdout is %q", r.stdout)
	}
	contains(t, lastRequest(t, model).Last().Text, "approval", "no terminal")
	contains(t, r.stderr, "[model] "+model.Model, "[result] write_file: Not run", "[done] answered")
}

func TestEphemeralStoresNothing(t *testing.T) {
	model := llmtest.Chat(t, llmtest.Steps(llmtest.Say("ok"), llmtest.Call("memory_write", `{"target": "daily", "content": "zanzibar"}`), llmtest.Say("zanzibar it is")))
	h := newHome(t).use(model)
	h.ok("-m", "My passport expires in May.")
	h.ok("--ephemeral", "-m", "Is my passport good for zanzibar?")
	contains(t, model.Requests()[1].Last().Text, "expires in May")
	contains(t, lastRequest(t, model).Last().Text, "ephemeral")
	if files := h.holding("zanzibar"); len(files) > 0 {
		t.Errorf("stored in %q", files)
	}
}

func TestEachFailureGivesOneClearMessageAndLosesNothing(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer closed.Close()
	go func() { // hangs up on everyone
		for conn, err := closed.Accept(); err == nil; conn, err = closed.Accept() {
			conn.Close()
		}
	}()
	dialects(t, func(t *testing.T, start start) {
		for name, test := range map[string]struct {
			env      []string
			response llmtest.Response
			want     string
		}{
			"unreachable": {env: []string{"WEFT_BASE_URL=http://" + closed.Addr().String()}, want: "could not be reached"},
			"wrong key":   {env: []string{"ANTHROPIC_API_KEY=sk-wrong-key-123", "CUSTOM_API_KEY=sk-wrong-key-123"}, want: "weft secret set"},
			"cut stream":  {response: llmtest.Response{Text: "half an ans", Cut: true}, want: "cut off"},
			"overloaded":  {response: llmtest.Response{Status: http.StatusServiceUnavailable, Error: "try later"}, want: "try later"},
		} {
			t.Run(name, func(t *testing.T) {
				model := start(t, func(req llmtest.Request) llmtest.Response {
					if strings.HasSuffix(req.Last().Text, "again") {
						return llmtest.Say("fine")
					}
					return test.response
				})
				h := newHome(t)
				h.write("config.json", quickRetries)
				h.env = append(h.env, model.Env()...)
				failing := &home{t: t, dir: h.dir, env: append(h.env[:len(h.env):len(h.env)], test.env...)}
				message := failing.fails(1, "-s", "c", "-m", "the words that must not be lost")
				contains(t, message, test.want)
				lacks(t, message, "sk-wrong-key-123")
				if strings.Count(message, "\n") != 1 {
					t.Errorf("not one line:\n%s", message)
				}
				h.ok("-s", "c", "-m", "again")
				contains(t, string(lastRequest(t, model).Body), "must not be lost")
				lacks(t, h.ok("conversations", "export", "--events"), "half an ans")
			})
		}
	})
}

func TestCallCutInsideItsArgumentsNeverRuns(t *testing.T) {
	dialects(t, func(t *testing.T, start start) {
		cut := llmtest.Call("write_file", `{"path": "made", "content": "some long content"}`)
		cut.Cut = true
		h := newHome(t).use(start(t, llmtest.Steps(cut, cut, llmtest.Say("fine"))))
		h.write("config.json", quickRetries)
		contains(t, h.fails(1, "-s", "c", "-m", "write it"), "cut off")
		contains(t, h.ok("-s", "c", "-m", "again"), "fine")
		if entries, _ := os.ReadDir(h.dir + "/workspace"); len(entries) > 0 {
			t.Errorf("the call ran: %v", entries)
		}
	})
}

func TestSignedThinkingIsReplayedAndDroppedOnceRefused(t *testing.T) {
	thinks := func(req llmtest.Request) llmtest.Response {
		if req.Last().Role == llm.User {
			return llmtest.Response{Thinking: "first <look> & é", Text: "Looking.", Calls: llmtest.Call("list_dir", `{"path": "."}`).Calls}
		}
		return llmtest.Response{Thinking: "then answer", Text: "Empty."}
	}
	claude, other := llmtest.Anthropic(t, thinks), llmtest.Chat(t, thinks)
	h := newHome(t)
	elsewhere := (&home{t: t, dir: h.dir, env: h.env[:len(h.env):len(h.env)]}).use(other)
	h.env = append(h.env, claude.Env()...)
	replayed := func() (n int) {
		for _, m := range lastRequest(t, claude).Messages {
			if m.Opaque != nil {
				n++
			}
		}
		return n
	}

	h.ok("-s", "c", "-m", "one")
	elsewhere.ok("-s", "c", "-m", "two")
	lacks(t, string(lastRequest(t, other).Body), "then answer", "signature")
	h.ok("-s", "c", "-m", "three")
	if n := replayed(); n != 3 || len(claude.Refusals()) > 0 {
		t.Fatalf("%d blocks replayed after a restart and a switch; refusals: %q", n, claude.Refusals())
	}

	h.sql(`UPDATE events SET body = replace(body, '"signature":"', '"signature":"x') WHERE id = (SELECT min(id) FROM events WHERE kind = 'reply')`)
	h.ok("-s", "c", "-m", "four")
	h.ok("-s", "c", "-m", "five")
	if n := replayed(); n != 3 || len(claude.Refusals()) != 1 {
		t.Errorf("want one refusal and only the newer thinking; got %d blocks and %q", n, claude.Refusals())
	}
}

func TestConversationsAreListedShownExportedAndDeleted(t *testing.T) {
	model := llmtest.Chat(t, always("Quite \x1b[31mso."))
	h := newHome(t).use(model)
	if out := h.ok("conversations", "--json"); out != "[]\n" {
		t.Errorf("an empty list is %q", out)
	}
	h.ok("-s", "first", "-m", "The safe's code is quokka")
	h.ok("-s", "second", "-m", "hello\nthere")
	list := decode[[]struct{ ID, Title, Space string }](h, "conversations", "list", "--json")
	if len(list) != 2 || list[0].ID != "second" || list[0].Title != "hello there" || list[1].Space != "owner" {
		t.Errorf("%+v", list)
	}
	contains(t, h.ok("conversations"), "first", "The safe's code")
	contains(t, h.ok("conversations", "show", "first"), "You, ", "quokka", "Weft, ")

	export := h.ok("conversations", "export")
	var first struct{ Conversation, Role, Text, Time string }
	if err := json.Unmarshal([]byte(strings.Split(export, "\n")[0]), &first); err != nil || first.Conversation != "first" || first.Role != "user" || strings.Count(export, "\n") != 4 {
		t.Errorf("%v in %s", err, export)
	}
	copied := newHome(t)
	file := copied.write("workspace/all.jsonl", export)
	for _, into := range []*home{copied, h} {
		into.ok("import", "chat", file)
		if again := into.ok("conversations", "export"); again != export {
			t.Errorf("after an import, the export is\n%swant\n%s", again, export)
		}
	}

	contains(t, h.ok("memory", "search", "safe code"), "quokka")
	contains(t, h.fails(1, "conversations", "delete", "first", "third"), `no conversation "third"`)
	h.ok("conversations", "delete", "first")
	lacks(t, h.ok("memory", "search", "safe code")+h.ok("conversations", "export"), "quokka")
	contains(t, h.ok("conversations"), "second")
}

func TestWrongUsageExitsWithTwo(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, always("ok")))
	contains(t, h.fails(2, "conversation"), `did you mean "conversations"`)
	contains(t, h.fails(2, "what time is it"), "use -m")
	for _, args := range [][]string{{}, {"-m", " "}, {"--nope"}, {"config", "set", "model"}, {"config", "nope"}, {"-c", "-s", "x", "-m", "hi"}, {"secret", "set", "A", "b"}} {
		contains(t, h.fails(2, args...), "--help")
	}
	contains(t, h.fails(1, "-w", "nowhere", "-m", "hi"), "not a folder")
}
