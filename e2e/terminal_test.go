package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/testenv"
)

// A pane is Weft in a tmux of its own: a real terminal, with scrollback.
type pane struct {
	*home
	socket string
}

// openPane runs a command at 80 by 24. When it exits, its status is printed.
func (h *home) openPane(command ...string) *pane {
	h.t.Helper()
	_, err := exec.LookPath("tmux")
	testenv.Need(h.t, err == nil, "the terminal tests need tmux")
	dir, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	if err != nil {
		h.t.Fatal(err)
	}
	p := &pane{h, filepath.Join(dir, "s")}
	p.tmux(append([]string{"new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", `trap : INT; "$0" "$@"; echo "exit $?"; exec cat`}, command...)...)
	h.t.Cleanup(func() {
		p.tmux("kill-server")
		os.RemoveAll(dir)
	})
	return p
}

// openChat starts the chat, and returns once it is drawn.
func (h *home) openChat(args ...string) *pane {
	h.t.Helper()
	p := h.openPane(append([]string{binary}, args...)...)
	p.await("Ctrl-D quits")
	return p
}

func (p *pane) tmux(args ...string) string {
	p.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", p.socket}, args...)...)
	cmd.Env = p.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("tmux %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func (p *pane) press(keys ...string) { p.tmux(append([]string{"send-keys"}, keys...)...) }

func (p *pane) say(line string) {
	p.press("-l", line)
	p.press("Enter")
}

// text returns the scrollback and the screen.
func (p *pane) text() string { return p.tmux("capture-pane", "-p", "-J", "-S", "-") }

func (p *pane) until(what string, holds func(string) bool) string {
	p.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if shown := p.text(); holds(shown) {
			return shown
		} else if time.Now().After(deadline) {
			p.t.Fatalf("waited in vain for %q in:\n%s", what, shown)
		}
	}
}

func (p *pane) await(want string) string {
	p.t.Helper()
	return p.until(want, func(shown string) bool { return strings.Contains(shown, want) })
}

// answered waits for a text, and for the turn to end.
func (p *pane) answered(want string) string {
	p.t.Helper()
	return p.until(want, func(shown string) bool { return strings.Contains(shown, want) && !strings.Contains(shown, "Esc stops") })
}

// quit returns what the chat leaves on the terminal.
func (p *pane) quit() string {
	p.t.Helper()
	p.press("C-d")
	return p.await("exit 0")
}

func TestTerminalShowsToolsMarkdownAndRecall(t *testing.T) {
	t.Parallel()
	model := llmtest.Anthropic(t, llmtest.Steps(
		llmtest.Call("read_file", `{"path":"list.txt"}`),
		llmtest.Say("## Shopping\n\n- **oat** milk\n\n\x1b]2;hijacked\a"),
		llmtest.Say("Biscuit."),
	))
	h := newHome(t).use(model)
	h.write("workspace/list.txt", "two onions\x1b[2J\n")
	p := h.openChat()
	p.say("My greyhound is called Biscuit")
	contains(t, p.answered("oat milk"), "› My greyhound", "● read_file", `two onions\x1b[2J`, "\nShopping", "• oat milk", `\x1b]2;hijacked\a`)
	lacks(t, p.tmux("display-message", "-p", "#{pane_title}"), "hijacked")

	p.press("/", "n", "Tab", "Enter")
	p.await("New conversation.")
	p.say("What is my greyhound called?")
	contains(t, p.answered("Biscuit."), "recalled: My greyhound is called Biscuit")
	p.quit()
	h.openChat("-c").await("Continuing after:\nBiscuit.")
}

func TestTerminalPrintsALongRetriedReplyOnce(t *testing.T) {
	t.Parallel()
	var long strings.Builder
	for i := range 100 {
		fmt.Fprintf(&long, "line %03d\n", i)
	}
	model := llmtest.Chat(t, llmtest.Steps(llmtest.Response{Text: long.String(), Hang: true}, llmtest.Say(long.String()+"The end.")))
	h := newHome(t).use(model)
	h.write("config.json", `{"retry": {"stallSeconds": 1, "waitMs": 0}}`)
	p := h.openChat()
	p.say("count")
	p.answered("The end.")
	shown := p.quit()
	contains(t, shown, "› count", "trying again")
	lacks(t, shown, "Esc stops", "custom/fake")
	if got := strings.Join(regexp.MustCompile(`line \d+`).FindAllString(shown, -1), "\n") + "\n"; got != long.String() {
		t.Errorf("the reply is not there once and in order:\n%s", shown)
	}
}

func TestTerminalStopsATurnAndKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	hang := func(text string) llmtest.Response { return llmtest.Response{Text: text, Hang: true} }
	model := llmtest.Chat(t, llmtest.Steps(hang("Once upon"), hang("Twice upon"), llmtest.Say("Done now.")))
	p := newHome(t).use(model).openChat()
	p.say("first")
	p.await("Once upon")
	p.say("second")
	p.await("waiting: second")
	p.press("-l", "third")
	p.press("Escape")
	p.await("Twice upon")
	p.tmux("resize-window", "-x", "50", "-y", "16")
	p.press("C-c")
	p.until("two stops", func(shown string) bool { return strings.Count(shown, "! Stopped") == 2 })
	p.press("Enter")
	contains(t, p.answered("Done now."), "› first", "Once upon", "› second", "Twice upon")
	contains(t, lastRequest(t, model).Last().Text, "third")
}

func TestTerminalAsksBeforeAnUnconfinedCommandRuns(t *testing.T) {
	t.Parallel()
	model := llmtest.Chat(t, llmtest.Steps(
		llmtest.Call("exec", `{"command":"echo no > denied"}`),
		llmtest.Call("exec", `{"command":"echo yes > allowed"}`),
		llmtest.Say("Finished."),
	))
	h := newHome(t).use(model)
	h.ok("config", "set", "access.sandbox", "off")
	p := h.openChat()
	p.say("go")
	contains(t, p.await("Allow this once, or always?"), "echo no > denied")
	p.press("Enter")
	p.until("the second question", func(shown string) bool {
		_, after, _ := strings.Cut(shown, "echo yes > allowed")
		return strings.Contains(after, "Allow this once, or always?")
	})
	p.say("a")
	p.answered("Finished.")
	contains(t, h.ok("approvals"), "exec may run in", "echo yes > allowed")
	contains(t, h.read("workspace/allowed"), "yes")
	if _, err := os.Stat(filepath.Join(h.dir, "workspace", "denied")); err == nil {
		t.Error("the denied command ran")
	}
}

func TestTerminalEditsLinesPastesAndHistory(t *testing.T) {
	t.Parallel()
	model := llmtest.Chat(t, llmtest.Steps(llmtest.Say("Got it."), llmtest.Say("Again.")))
	h := newHome(t).use(model)
	h.env = append(h.env, "NO_COLOR=1")
	p := h.openChat("--trace")
	const pasted = "all:\n\tmake it\nend"
	p.press("a", "M-Enter", "b", "C-j")
	p.tmux("set-buffer", pasted, ";", "paste-buffer", "-p")
	p.press("Enter")
	p.answered("Got it.")
	p.press("Up", "Enter")
	contains(t, p.answered("Again."), "[model] custom/fake")
	for _, request := range model.Requests() {
		contains(t, request.Last().Text, "a\nb\n"+pasted)
	}
	if styled := p.tmux("capture-pane", "-p", "-e"); regexp.MustCompile(`\x1b\[3[0-8]`).MatchString(styled) {
		t.Errorf("colours despite NO_COLOR: %q", styled)
	}
}

func TestTerminalThatCannotDrawGetsPlainLines(t *testing.T) {
	t.Parallel()
	model := llmtest.Chat(t, llmtest.Steps(llmtest.Call("exec", `{"command":"echo $((6*7))"}`), llmtest.Say("**As written.**")))
	h := newHome(t).use(model)
	h.ok("config", "set", "access.sandbox", "off")
	p := h.openPane("env", "TERM=dumb", binary)
	p.say("go")
	p.await("Allow this once, or always?")
	p.say("y")
	contains(t, p.await("**As written.**"), "● exec", "42")
	p.press("C-c")
	p.await("exit 0")
}

func TestTerminalFirstRunKeepsItsAnswersAfterAWrongKey(t *testing.T) {
	t.Parallel()
	model := llmtest.Chat(t, always("Welcome."))
	h := newHome(t)
	h.env = append(h.env, "WEFT_BASE_URL="+model.URL)
	p := h.openPane(binary)
	answer := func(round int, question, with string) {
		p.until(question, func(shown string) bool { return strings.Count(shown, question) >= round })
		p.say(with)
	}
	answer(1, "Provider [", "custom")
	answer(1, "["+model.URL+"]:", "")
	answer(1, "Model", "tiny")
	answer(1, "(hidden):", "sk-not-the-key")
	p.await("Nothing was saved")
	answer(2, "Provider [", "")
	answer(2, "["+model.URL+"]:", "")
	answer(1, "Model [tiny]:", "")
	answer(2, "(hidden):", llmtest.Key)
	p.await("Ctrl-D quits")
	p.say("hello")
	p.answered("Welcome.")
	p.quit()
	contains(t, h.read("config.json")+h.read(".env"), "custom/tiny", model.URL, llmtest.Key)
}

func TestTerminalMenusAttachmentsAndDiffs(t *testing.T) {
	t.Parallel()
	model := llmtest.Anthropic(t, scenes)
	h := newHome(t).use(model)
	h.write("workspace/my notes/todo.txt", "keep\nmilk\n")
	h.ok("-m", "an earlier question")
	p := h.openChat()
	p.press("Up")
	p.await("› an earlier question")
	p.press("C-c", "see @my", "Tab", "Tab")
	p.await(`see @my\ notes/todo.txt`)
	p.press("Enter")
	p.answered("Noted 1.")
	contains(t, lastRequest(t, model).Last().Text, "<attached>", "keep\nmilk")
	p.say(`call edit_file {"path":"my notes/todo.txt","old_text":"keep\nmilk","new_text":"keep\ntea"}`)
	contains(t, p.answered("Result: Edited"), "  - milk\n  + tea\n")
	p.await("% · $0.")

	p.say("/settings")
	p.await("Daily cap")
	p.say("thinks")
	p.await("xhigh")
	p.press("Down", "Down", "Enter")
	p.until("the setting is saved", func(shown string) bool { return strings.Contains(shown, `"low"`) })
	p.say("/conversations")
	p.await("type to narrow")
	p.say("earlier")
	p.await("Back in: an earlier question")
	p.say("/model")
	p.await("Another…")
	p.press("Enter")
	p.await("Now using anthropic/")
	contains(t, h.ok("completion", "bash"), "__start_weft")
}
