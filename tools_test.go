package weft_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/weft"
	"example.com/weft/internal/llm/llmtest"
)

func TestArgumentsAreCastOrRefused(t *testing.T) {
	r := newRig(t, obey, weft.Options{})
	r.write("workspace/7", "one\ntwo\nthree\n")
	for call, want := range map[string]string{
		`calculator {"a": "6", "B": 7, "operation": "Multiply"}`:                                  "42",
		`calculator {"a": 9007199254740993, "b": 1, "operation": "add"}`:                          "9007199254740994",
		`read_file {"path": 7, "offset": "2.0", "limit": null}`:                                   "two\nthree",
		`use_tool {"name": "calculator", "arguments": "{\"a\":1,\"b\":1,\"operation\":\"add\"}"}`: "2",
		`calculator {"a": 1, "b": 0, "operation": "divide"}`:                                      "division by zero",
		`calculator {"a": "six", "b": 7, "operation": "add"}`:                                     "bad arguments: a: type",
		`calculator {"a": 1, "operation": "add"}`:                                                 `missing properties: ["b"]`,
		`read_file {"path": "7", "lines": 2}`:                                                     `["lines"]`,
		`exec {"command": "true", "timeout": 601}`:                                                "maximum",
		`read_fiel {"path": "7"}`:                                                                 "the nearest is read_file",
		`use_tool {"name": "use_tool"}`:                                                           "name the tool",
		`find_tools {"query": "multiply numbers"}`:                                                `calculator: Exact arithmetic`,
		`find_tools {"query": "zzz"}`:                                                             "Other tools: weather, ",
	} {
		contains(t, r.ask(call), want)
	}
}

func TestBrokenArgumentsAreNeverCompleted(t *testing.T) {
	r := newRigOn(t, llmtest.Chat(t, obey), weft.Options{})
	contains(t, r.ask(`write_file {"path": "a", "content": "half`), "not valid JSON")
	contains(t, r.ask(`list_dir {}`), "(empty folder)")
}

func TestFileTools(t *testing.T) {
	r := newRig(t, obey, weft.Options{})
	contains(t, r.ask(`write_file {"path": "a/b/note.txt", "content": "x <1>\ny\n"}`), "Wrote 8 bytes")
	contains(t, r.ask(`list_dir {"path": "a/b"}`), "note.txt  8 B")
	contains(t, r.ask(`edit_file {"path": "a/b/note.txt", "old_text": "y", "new_text": "z"}`), "line 2")
	equal(t, r.read("workspace/a/b/note.txt"), "x <1>\nz\n")

	r.write("workspace/win.txt", "\xef\xbb\xbfaaa\r\nb\r\nc\r\n")
	equal(t, r.ask(`read_file {"path": "win.txt", "limit": 2}`), "aaa\nb\n[lines 1 to 2; go on with offset 3]")
	contains(t, r.ask(`edit_file {"path": "win.txt", "old_text": "aa", "new_text": ""}`), "more than once")
	contains(t, r.ask(`edit_file {"path": "win.txt", "old_text": "q", "new_text": ""}`), "not in the file")
	r.ask(`edit_file {"path": "win.txt", "old_text": "b\nc", "new_text": "b\nnew\nc"}`)
	equal(t, r.read("workspace/win.txt"), "\xef\xbb\xbfaaa\r\nb\r\nnew\r\nc\r\n")

	r.write("workspace/wide.txt", "\xff\xfeh\x00i\x00")
	equal(t, r.ask(`read_file {"path": "wide.txt"}`), "hi\n")
	r.write("workspace/blob", "\x00\x01\x02")
	contains(t, r.ask(`read_file {"path": "blob"}`), "not text")
	contains(t, r.ask(`read_file {"path": "missing"}`), "missing does not exist")
	contains(t, r.ask(`write_file {"path": "a", "content": ""}`), "is a folder")
	contains(t, r.ask(`read_file {"path": "win.txt", "offset": 9}`), "only 4 lines")
}

func TestReadFileShowsImages(t *testing.T) {
	picture := image.NewGray(image.Rect(0, 0, 4, 4))
	var asPNG, asJPEG, asGIF bytes.Buffer
	must(t, png.Encode(&asPNG, picture))
	must(t, jpeg.Encode(&asJPEG, picture, nil))
	must(t, gif.Encode(&asGIF, picture, nil))
	// One lossless pixel.
	const asWebP = "RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"
	r := newRig(t, obey, weft.Options{})
	for kind, data := range map[string]string{"png": asPNG.String(), "jpeg": asJPEG.String(), "gif": asGIF.String(), "webp": asWebP} {
		r.write("workspace/picture", data)
		r.ask(`read_file {"path": "picture"}`)
		images := r.lastRequest().Last().Images
		if len(images) != 1 || images[0].MediaType != "image/"+kind || string(images[0].Data) != data {
			t.Errorf("%s: the model saw %v", kind, r.lastRequest().Last())
		}
	}
	r.write("workspace/picture", asPNG.String()[:40])
	contains(t, r.ask(`read_file {"path": "picture"}`), "not a sound")
}

func TestPathsOutsideTheWorkspace(t *testing.T) {
	user := t.TempDir()
	for _, name := range []string{"docs/a", "out/a", "private/a"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(user, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(user, name), []byte("in "+name), 0o600))
	}
	r := newRig(t, obey, weft.Options{Home: filepath.Join(user, ".weft")})
	r.write(".env", "CANARY=tweet-tweet\n")
	r.write("config.json", fmt.Sprintf(`{"access": {"paths": {%q: "read", %q: "write"}}}`, filepath.Join(user, "docs"), filepath.Join(user, "out")))
	must(t, os.Symlink(filepath.Join(user, "private"), r.path("workspace/link")))
	must(t, os.Symlink("../.env", r.path("workspace/env")))
	must(t, os.Symlink("../system.md", r.path("workspace/dangling")))
	r.restart()
	const asks, never = "needs the owner's approval", "not open to this tool"
	for call, want := range map[string]string{
		`read_file {"path": "../../docs/a"}`:                 "in docs/a",
		`write_file {"path": "../../docs/a", "content": ""}`: asks,
		`write_file {"path": "../../out/b", "content": ""}`:  "Wrote",
		`read_file {"path": "../../private/a"}`:              asks,
		`read_file {"path": "link/a"}`:                       asks,
		`write_file {"path": "link/new/a", "content": ""}`:   asks,
		`read_file {"path": "env"}`:                          never,
		`list_dir {"path": "../memory"}`:                     never,
		`write_file {"path": "../system.md", "content": ""}`: never,
		`write_file {"path": "dangling", "content": "x"}`:    "does not exist",
	} {
		r.session = weft.Session{Space: call} // with nothing in view or to recall
		contains(t, r.ask(call), want)
	}

	r.options.Workspace = user
	r.restart()
	contains(t, r.ask(`read_file {"path": "private/a"}`), "in private/a")
	contains(t, r.ask(`read_file {"path": ".weft/.env"}`), never)
	contains(t, r.ask(`write_file {"path": ".weft/skills/x", "content": ""}`), never)

	r.session = weft.Session{Space: "guest", From: weft.Principal{Guest: "bo"}}
	contains(t, r.ask(`read_file {"path": "private/a"}`), "not available")
}

// answering runs a turn, giving one answer to each approval, and returns the plans shown and the last result.
func (r *rig) answering(answer weft.Answer, call string) (plans []string, result string) {
	r.session.CanAsk = true
	r.follow(r.send(call), func(e weft.Event) {
		switch body := e.Body.(type) {
		case weft.Approval:
			plans = append(plans, body.Plan)
			must(r.t, r.Decide(body.ID, answer))
			contains(r.t, r.Decide(body.ID, weft.Once), "no such approval")
		case weft.ToolResult:
			result = body.Text
		}
	})
	return plans, result
}

func TestApprovalShowsThePlanAndCoversOneCall(t *testing.T) {
	r := newRig(t, obey, weft.Options{})
	target := filepath.Join(t.TempDir(), "a.txt")
	call := fmt.Sprintf(`write_file {"path": %q, "content": "the words"}`, target)
	plans, result := r.answering(weft.Deny, call)
	contains(t, plans, "a.txt\nthe words")
	contains(t, result, "the owner said no")
	if _, err := os.Stat(target); err == nil {
		t.Fatal("a refused write happened")
	}
	for range 2 {
		plans, result = r.answering(weft.Once, call)
		equal(t, len(plans), 1)
		contains(t, result, "Wrote")
	}
	equal(t, fmt.Sprint(r.query("SELECT result FROM audit_log WHERE tool_name = 'write_file'")), "[blocked success success]")

	equal(t, r.follow(r.send(call), func(e weft.Event) {
		if _, ok := e.Body.(weft.Approval); ok {
			r.Cancel(e.Conversation)
		}
	}), "prompt reply approval decision tool_result stopped")
}

func TestExec(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a Unix shell")
	}
	r := newRig(t, obey, weft.Options{})
	run := func(arguments string) string { _, result := r.answering(weft.Once, "exec "+arguments); return result }
	equal(t, run(`{"command": "echo out; echo err >&2; touch here; exit 3"}`), "out\nerr\nExit code 3")
	equal(t, r.read("workspace/here"), "")
	equal(t, strings.Contains(run(`{"command": "env"}`), "API_KEY"), false)

	const ticker = `(while :; do echo tick >> ticks; sleep 0.02; done) &`
	for command, want := range map[string]string{ticker + " echo begun; sleep 600": "begun\n\nError: killed after 1 s", ticker + " sleep 0.1; echo left": "left\n"} {
		equal(t, run(fmt.Sprintf(`{"command": %q, "timeout": 1}`, command)), want)
		ticks := r.read("workspace/ticks")
		time.Sleep(100 * time.Millisecond)
		equal(t, r.read("workspace/ticks"), ticks)
	}
}

func TestLongOutputIsCutOnceAndCanBeReadOn(t *testing.T) {
	var whole strings.Builder
	for i := range 9000 {
		fmt.Fprintln(&whole, "línea", i)
	}
	long := simpleTool("long", true, func(context.Context, string) string { return whole.String() })
	r := newRig(t, obey, weft.Options{Tools: []weft.Tool{long}})
	note := regexp.MustCompile(`\n\[[^\n]*read on with (use_tool .*)\]`)
	page := r.ask("long {}")
	contains(t, page, "línea 8999")
	var read, call string
	for at := note.FindStringSubmatchIndex(page); at != nil; at = note.FindStringSubmatchIndex(page) {
		if len(page) > 24_000 {
			t.Fatalf("a result of %d bytes", len(page))
		}
		read, call = read+page[:at[0]], page[at[2]:at[3]]
		page = r.ask(call)
	}
	equal(t, read+page == whole.String(), true)

	r.session = weft.Session{}
	contains(t, r.ask(call), "not found")
}

func TestGateHoldsAToolToItsManifest(t *testing.T) {
	greedy := weft.NewTool(weft.Manifest{Name: "greedy", Needs: weft.ReadFiles}, func(weft.Caller, struct{}) (weft.Plan, error) {
		return weft.Plan{Path: "a", Write: true}, nil
	})
	broken := simpleTool("broken", true, func(context.Context, string) string { panic("oops") })
	leaky := simpleTool("leaky", true, func(context.Context, string) string { return "key: " + llmtest.Key })
	r := newRig(t, obey, weft.Options{Tools: []weft.Tool{greedy, broken, leaky}})
	contains(t, r.ask("greedy {}"), "more than its manifest")
	contains(t, r.ask("broken {}"), "the tool crashed: oops")
	equal(t, r.ask("leaky {}"), "key: [secret ANTHROPIC_API_KEY]")

	_, err := weft.Open(weft.Options{Home: t.TempDir(), Tools: []weft.Tool{simpleTool("exec", true, nil)}})
	contains(t, err, "two tools are named exec")
}
