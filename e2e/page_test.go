package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"example.com/weft/internal/llm/llmtest"
)

// collector counts what reaches a listener that the page has no business with.
func collector(t *testing.T) (string, *atomic.Int32) {
	var hits atomic.Int32
	listener := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	t.Cleanup(listener.Close)
	return listener.URL, &hits
}

func TestPageSignsInOnceAndTellsNobodyElse(t *testing.T) {
	s := newHome(t).serve()
	b := s.browse()
	b.do(chromedp.Navigate(s.url))
	b.await("weft open")
	elsewhere, hits := collector(t)
	link, lure := strings.TrimSpace(s.ok("open")), ""
	for _, name := range []string{"gatewayUrl", "api", "url", "next", "redirect"} {
		lure += "&" + name + "=" + url.QueryEscape(elsewhere)
	}
	b.do(chromedp.Navigate(link + lure))
	b.await("No model")
	for _, view := range []string{"chat", "memory", "manual", "constructor"} {
		b.do(chromedp.Navigate(s.url + "/?" + view + lure + "#/" + view + "/" + url.QueryEscape(elsewhere)))
		b.until(`document.querySelector("nav")`)
	}
	if visible := evaluate[string](b, "document.cookie + JSON.stringify(localStorage) + location.href"); hits.Load() > 0 || strings.Contains(visible, "weft-") {
		t.Error(hits.Load(), visible)
	}
	b.view("settings")
	b.click("Sign out")
	b.await("signed out")
	b.do(chromedp.Navigate(link))
	b.await("signed out")
	s.request(http.MethodGet, "/page/../v1/status", "", 401, "Authorization", "")
}

func TestPageChats(t *testing.T) {
	model := llmtest.Chat(t, scenes)
	h := newHome(t).use(model)
	attached := h.write("../outside.txt", "beyond the workspace")
	b := h.serve().signedIn()
	b.say("My dentist is Dr Okonkwo")
	b.await("Noted 1.")
	b.say(`call read_file {"path":"~/outside.txt"}`)
	b.click("Allow once")
	b.await("Result: beyond the workspace.")
	b.click("read_file")
	b.await(`{"path":"~/outside.txt"}`)
	b.say(`call memory_write {"target":"MEMORY.md","content":"- Enjoys \u006aazz"}`)
	b.click("Confirm")
	b.await("Confirmed")
	contains(t, h.read("memory/owner/MEMORY.md"), "jazz")
	b.say("hang")
	b.await("First words")
	b.click("Stop")
	b.await("Stopped")

	b.click("New conversation")
	b.await("What is on your mind?")
	b.do(chromedp.SetUploadFiles("input[type=file]", []string{attached}))
	b.await("outside.txt")
	b.say("Who is my dentist?")
	b.click("Recalled")
	b.await("Dr Okonkwo\n")
	contains(t, lastRequest(t, model).Last().Text, "[outside.txt]\nbeyond the workspace")
	h.ok("cron", "add", "--at", time.Now().Format(time.RFC3339), "Feed the cat")
	b.await("Feed the cat")
}

func TestPageShowsAndEditsMemory(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, scenes))
	b := h.serve().signedIn()
	b.view("memory")
	b.await("No notes yet")
	inView := func(n int) {
		b.until(fmt.Sprintf(`document.querySelector("canvas")?.ariaLabel?.includes(" %d in view")`, n))
	}
	h.ok("-m", `call memory_write {"target":"Ana","content":"- Lives in [[Porto|the north]]\n- Her code is 4711"}`)
	inView(2)
	h.ok("memory", "add", "--to", "Trip", "- Visit [[Ana#address]]")
	h.ok("memory", "add", "--to", "Lisbon", "- Has trams")
	inView(4)
	b.click("Ana")
	b.await("Linked from")
	b.click("Neighbours")
	inView(3)

	b.click("Edit")
	b.fill("Note", "- Lives in [[Porto]] now")
	h.ok("memory", "add", "--to", "Ana", "- Plays cello")
	b.click("Save")
	b.await("written to meanwhile")
	b.click("Cancel")
	b.await("Plays cello")
	b.click("Her code is")
	b.await("Written by tool")
	b.click("Forget")
	b.click("Forget for good")
	b.await("Forgotten.")
	b.until(`!document.body.innerText.includes("4711")`)
	if left := h.holding("code is 4711"); left != nil {
		t.Error(left)
	}
	b.click("Edit")
	b.fill("Note", "- Plays the viola")
	b.click("Save")
	b.click("Rename or merge")
	b.fill("New name", "Ana Reis\r")
	b.await("Ana Reis\n")
	contains(t, h.read("memory/owner/notes/Trip.md")+h.read("memory/owner/notes/Ana Reis.md"), "[[Ana Reis#address]]", "viola")
	b.click("Undo")
	b.await("Undid")
	contains(t, h.read("memory/owner/notes/Trip.md")+h.read("memory/owner/notes/Ana.md"), "[[Ana#address]]", "viola")

	b.view("memory/Lisbon")
	b.await("Has trams")
	evaluate[bool](b, "(window.confirm = () => true)()")
	b.click("Rename or merge")
	b.fill("New name", "trip\r")
	b.await("Visit")
	contains(t, h.read("memory/owner/notes/Trip.md"), "Visit", "Has trams")
}

func TestPageKeepsTextText(t *testing.T) {
	elsewhere, hits := collector(t)
	markup := `<img src=` + elsewhere + ` onerror=window.ran=1><script>window.ran=1</script><b id=planted>x</b> ![a](` + elsewhere + `) [b](javascript:window.ran=1) END`
	h := newHome(t).use(llmtest.Chat(t, func(req llmtest.Request) llmtest.Response {
		if len(req.Messages) == 1 {
			return llmtest.Response{Text: markup + "\n\n" + markup, Calls: llmtest.Call("read_file", fmt.Sprintf(`{"path":%q}`, "~/"+markup)).Calls}
		}
		return llmtest.Response{Status: 400, Error: markup}
	}))
	h.ok("memory", "add", "--to", "Note", markup+" [[<b id=planted>]]")
	h.ok("memory", "add", "--to", "Note", "<!-- outside -->\n"+markup+"\n<!-- /outside -->")
	h.write("skills/odd/SKILL.md", "---\nname: odd\ndescription: '"+markup+"'\n---\nx")
	h.ok("cron", "add", "--every", "1h", markup)
	b := h.serve().signedIn()
	b.say(markup)
	b.click("Deny")
	b.await("refused the request")
	h.ok("cron", "add", "--at", time.Now().Format(time.RFC3339), "Due "+markup)
	b.await("Due <img")
	h.ok("tasks", "start", markup, "--criteria", markup)
	check := func() {
		t.Helper()
		evaluate[bool](b, `document.querySelectorAll("details").forEach(d => d.open = true) ?? true`)
		b.await("onerror=")
		if evaluate[bool](b, `Boolean(window.ran || document.querySelector("#planted, main img, main script, a[href^=javascript]"))`) || hits.Load() > 0 {
			t.Error("markup was obeyed in", evaluate[string](b, "location.hash"))
		}
	}
	check()
	for view, shown := range map[string]string{"memory": "Waiting for your word", "memory/Note": "Where it came from", "activity": "read_file", "settings": "odd"} {
		b.view(view)
		b.await(shown)
		check()
	}
	b.view("memory")
	b.fill("Search memory", "planted")
	b.until(`document.querySelector("blockquote")`)
	check()
}

// BenchmarkPage times a graph of 5,000 notes and a conversation of 5,000 messages, in a browser with no GPU.
func BenchmarkPage(bench *testing.B) {
	h, zipf := newHome(bench), newZipf()
	var chat []string
	for i := range 5000 {
		h.write(fmt.Sprintf("memory/owner/notes/n%d.md", i), fmt.Sprintf("- %s [[n%d]] [[n%d]]", words(zipf, 20), zipf.Uint64()%5000, i/4))
		chat = append(chat, fmt.Sprintf(`{"conversation":"long","time":"2026-01-01T10:00:00Z","role":%q,"text":"**%d.** %s"}`, []string{"user", "assistant"}[i%2], i, words(zipf, 40)))
	}
	h.pipe(strings.Join(chat, "\n"), "import", "chat", "-")
	b := h.serve().signedIn()
	timed := func(unit, view, ready string) {
		began := time.Now()
		b.view(view)
		b.until(ready)
		bench.ReportMetric(float64(time.Since(began).Milliseconds()), unit)
	}
	for bench.Loop() {
		timed("conversation-ms", "chat/long", `document.body.innerText.includes("4999.")`)
		timed("graph-ms", "memory", `document.querySelector("canvas")?.ariaLabel?.match(/ \d{4} in view/)`)
		time.Sleep(8 * time.Second) // the layout comes to rest
		for unit, zooms := range map[string]string{"whole-fps": "", "zoomed-fps": "+++++"} {
			bench.ReportMetric(evaluate[float64](b, `(async (press) => {
				[..."`+zooms+`"].forEach(press);
				const began = performance.now();
				for (let i = 0; i < 120; i++) await (press(i % 2 ? "ArrowLeft" : "ArrowRight"), new Promise(requestAnimationFrame));
				[..."`+zooms+`"].forEach(() => press("-"));
				return 120000 / (performance.now() - began);
			})((key) => document.querySelector("canvas").dispatchEvent(new KeyboardEvent("keydown", {key})))`), unit)
		}
	}
}
