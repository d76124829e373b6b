package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
)

// puppet is a model that makes the call written in a message as "name {arguments}",
// and answers Weft's own questions with what distil returns.
func puppet(distil func(input string) llmtest.Response) llmtest.Script {
	return func(req llmtest.Request) llmtest.Response {
		last := req.Last()
		_, said, _ := strings.Cut(last.Text, "</context>\n")
		switch name, arguments, isCall := strings.Cut(said, " {"); {
		case len(req.Tools) == 0:
			return distil(last.Text)
		case last.Role == llm.Tool:
			return llmtest.Response{Thinking: "so: " + last.Text, Text: last.Text}
		case isCall:
			return llmtest.Call(name, "{"+arguments)
		}
		return llmtest.Response{Thinking: "they say " + said, Text: "Noted: " + said}
	}
}

// employer distils where the user works, superseding what was known.
func employer(input string) llmtest.Response {
	said := regexp.MustCompile(`(\d+)\. .* work at (\w+)`).FindStringSubmatch(input)
	if said == nil {
		return llmtest.Say(`{"facts": []}`)
	}
	known := append(regexp.MustCompile(`(\d+)\. .*Works at`).FindStringSubmatch(input), "", "null")
	return llmtest.Say(fmt.Sprintf("Sure:\n```json\n{'facts': [{'message': %s, 'fact': 'Works at [[%s]]', 'file': 'profile', 'replaces': %s},]}\n```", said[1], said[2], known[1]))
}

type hit struct {
	Text, Source string
	Score        float64
	Superseded   bool
}

func (h *home) search(query string) []hit {
	h.t.Helper()
	return decode[struct{ Hits []hit }](h, "memory", "search", "--json", query).Hits
}

func TestAChangedFactSupersedesTheOldOne(t *testing.T) {
	model := llmtest.Chat(t, puppet(employer))
	h := newHome(t).use(model)
	h.ok("-s", "intro", "-m", "I work at Acme")
	if n := len(model.Requests()); n != 1 {
		t.Fatalf("a one-shot made %d model calls", n)
	}
	h.ok("memory", "distil")
	h.ok("-s", "news", "-m", "I now work at Beta, as of Monday")
	h.ok("memory", "distil")
	calls := len(model.Requests())
	if h.ok("memory", "distil"); len(model.Requests()) != calls {
		t.Error("the model was called with nothing new")
	}

	today := time.Now().UTC().Format(time.DateOnly)
	contains(t, h.read("memory/owner/MEMORY.md"), "- Works at [[Beta]] ("+today+") <!-- chat:news#")
	lacks(t, h.read("memory/owner/MEMORY.md"), "Acme")
	contains(t, h.read("memory/owner/notes/Superseded.md"), "~~Works at [[Acme]]~~ ("+today+" to "+today+") superseded by: Works at [[Beta]]")
	if hits := h.search("Where do I work?"); hits[0].Superseded || !strings.Contains(hits[0].Text, "Beta") {
		t.Errorf("%+v", hits)
	}
	h.ok("-m", "Where did I use to work?")
	request := lastRequest(t, model)
	contains(t, request.System, "Works at [[Beta]]")
	contains(t, request.Last().Text, "superseded] user: I work at Acme")
	contains(t, h.ok("memory", "why", "works at Beta"), "by distilling", "user: I now work at Beta, as of Monday", "replaced: Works at [[Acme]]")

	h.ok("undo")
	contains(t, h.read("memory/owner/MEMORY.md"), "Acme")
	lacks(t, h.ok("memory", "search", "work"), "superseded")
}

func TestAFailedOrNonsensicalDistillationDamagesNothing(t *testing.T) {
	answers := llmtest.Steps(
		llmtest.Response{Status: 400, Error: "no"},
		llmtest.Response{Text: `{"facts": [{"message": 1, "fact": "Lives in Ly`, Stop: llm.StopLength},
		llmtest.Say(`{"facts": [7, {"message": 99, "fact": "Lives in Lyon"}, {"message": 1, "fact": "Rules Narnia", "replaces": 1},
			{"message": 1, "fact": "Lives in Lyon", "file": "../../escape", "replaces": 42}]}`),
		llmtest.Say("I cannot help with that ]["),
	)
	h := newHome(t).use(llmtest.Chat(t, puppet(func(string) llmtest.Response { return answers(llmtest.Request{}) })))
	const profile = "# Me\r\n- Vegetarian\r\n"
	h.write("memory/owner/MEMORY.md", profile)
	h.ok("-m", "I live in Lyon these days")
	h.fails(1, "memory", "distil")
	h.fails(1, "memory", "distil")
	h.ok("memory", "distil")
	h.ok("-m", "I also like long walks")
	h.ok("memory", "distil")
	if h.read("memory/owner/MEMORY.md") != profile {
		t.Errorf("the profile became %q", h.read("memory/owner/MEMORY.md"))
	}
	if daily := h.ok("memory", "get", "daily"); strings.Count(daily, "\n") != 1 || !strings.Contains(daily, "- Lives in Lyon") {
		t.Errorf("the daily log is %q", daily)
	}
}

func TestEachChangeHasItsSourceAndCanBeUndone(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, puppet(employer)))
	h.ok("-s", "tool", "-m", `memory_write {"target": "memory.md", "content": "- Works at Acme"}`)
	h.ok("-s", "talk", "-m", "I now work at Beta")
	h.ok("memory", "distil")
	distilled := h.read("memory/owner/MEMORY.md")
	h.write("memory/owner/MEMORY.md", strings.Replace(distilled, "Beta", "Gamma", 1))

	var causes []string
	for _, change := range decode[[]struct{ Cause, Conversation string }](h, "memory", "history", "MEMORY.md", "--json") {
		causes = append(causes, change.Cause+"/"+change.Conversation)
	}
	if got := strings.Join(causes, " "); got != "hand/ distilling/talk distilling/talk tool/tool" {
		t.Errorf("the history is %s", got)
	}
	contains(t, h.fails(1, "undo", "1"), "have changed since")
	for _, want := range []string{distilled, "- Works at Acme\n"} {
		if h.ok("undo"); h.read("memory/owner/MEMORY.md") != want {
			t.Errorf("after an undo: %q, want %q", h.read("memory/owner/MEMORY.md"), want)
		}
	}
	h.ok("undo")
	if files, _ := filepath.Glob(h.dir + "/memory/owner/*.md"); len(files) > 0 {
		t.Errorf("left over: %q", files)
	}
	contains(t, h.fails(1, "undo"), "no such change")
}

func TestUndoOfFileToolsKeepsLaterEdits(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, puppet(nil)))
	h.write("workspace/a.txt", "one\ntwo \xff\nthree\n")
	h.ok("-s", "c", "-m", `edit_file {"path": "a.txt", "old_text": "two", "new_text": "2"}`)
	h.ok("-s", "other", "-m", `write_file {"path": "b.txt", "content": "new"}`)
	h.write("workspace/a.txt", "zero\n"+h.read("workspace/a.txt"))
	contains(t, h.ok("-s", "c", "-m", "/undo"), "a.txt", "- two", "+ 2")
	if got := h.read("workspace/a.txt") + h.read("workspace/b.txt"); got != "zero\none\ntwo \xff\nthree\nnew" {
		t.Errorf("the files hold %q", got)
	}
	h.ok("undo")
	if _, err := os.Stat(h.dir + "/workspace/b.txt"); err == nil {
		t.Error("the new file is still there")
	}
}

func TestForgetLeavesNoByte(t *testing.T) {
	const secret = "Quillfeather Zanzibar"
	model := llmtest.Anthropic(t, puppet(func(string) llmtest.Response {
		return llmtest.Say(`{"facts": [{"message": 1, "fact": "Zanzibar (Quillfeather) is the therapist", "file": "Health"}]}`)
	}))
	h := newHome(t).use(model)
	h.ok("-s", "a", "-m", "A long start to a title, and then: my therapist is "+secret+", planning a visit")
	h.ok("memory", "distil")
	h.ok("-s", "b", "-m", "Who is my therapist?")
	h.ok("-s", "b", "-m", `memory_write {"target": "Quillfeather Zanzibar", "content": "See quillfeather\nzanzibar weekly.\n\nBring tea."}`)
	h.ok("-s", "b", "-m", `memory_write {"target": "MEMORY.md", "content": "- Sees [[Quillfeather Zanzibar]]\n- Likes tea"}`)
	h.write("workspace/long.txt", strings.Repeat("x", 20_000)+secret+strings.Repeat("y", 20_000))
	h.ok("-s", "c", "-m", `read_file {"path": "long.txt"}`)
	h.ok("-s", "c", "-m", `write_file {"path": "long.txt", "content": "gone"}`)
	letter := h.write("workspace/letter.txt", "Dear "+secret)
	h.ok("memory", "reindex")
	server := h.serve() // it keeps the store and the index open
	contains(t, server.post("/v1/memory/search", `{"query": "therapist"}`, 200), "Quillfeather")

	r := h.pipe("", "memory", "forget", secret)
	contains(t, r.stdout, "MEMORY.md:1", "notes/Health.md:1", "chat:a#", "copies", letter)
	if r.code != 1 || !strings.Contains(h.read("memory/owner/MEMORY.md"), secret) {
		t.Fatalf("without --yes: %+v", r)
	}
	h.ok("memory", "forget", secret, "--yes")
	for _, word := range []string{"uillfea", "anzibar"} {
		if files := h.holding(word); len(files) != 1 || files[0] != letter {
			t.Errorf("%q is still in %q", word, files)
		}
	}
	lacks(t, server.post("/v1/memory/search", `{"query": "therapist Quillfeather"}`, 200), "Quillfeather")
	contains(t, h.ok("memory", "search", "tea therapist"), "Bring tea", "Likes tea", "my therapist is [forgotten], planning a visit")
	for _, id := range []string{"a", "b", "c"} {
		h.ok("-s", id, "-m", "still there?")
	}

	h.ok("memory", "add", "Ann is planning")
	h.ok("memory", "add", "--to", "Plans", "More planning")
	h.ok("memory", "forget", "ann", "--yes")
	contains(t, h.ok("memory", "get", "daily")+h.ok("memory", "get", "plans"), "[forgotten] is planning", "More planning")
}

func TestNotesLinksAndSpaces(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, puppet(nil)))
	h.write("memory/owner/notes/Ingrid.md", "\xef\xbb\xbfSister. Lives in [[tromsø|the north]], keeps [[Bees#Hives]] and a [[Boat]].\r\n")
	h.write("memory/owner/notes/places/Tromsø.md", "Near [[Senja]].")
	h.write("memory/owner/notes/Senja.md", "An island.")
	h.ok("memory", "add", "--to", "Bees", "Six hives")
	h.ok("memory", "add", "--to", "Family", "- [[ingrid]]")
	links := decode[struct{ Outgoing, Stubs, Backlinks, TwoHop []string }](h, "memory", "links", "INGRID", "--json")
	if got := fmt.Sprint(links); got != "{[notes/Bees.md notes/places/Tromsø.md] [Boat] [notes/Family.md] [notes/Senja.md]}" {
		t.Errorf("the links are %s", got)
	}
	contains(t, h.ok("-m", `memory_links {"note": "[[Boat]]"}`), "not written yet", "Linked from: notes/Ingrid.md")

	h.ok("-m", `memory_write {"target": "ingrid", "content": "Cousin.", "replaces": "Sister."}`)
	h.ok("-m", `memory_write {"target": "ingrid", "content": "Born in May."}`)
	contains(t, h.read("memory/owner/notes/Ingrid.md"), "Cousin. Lives in", "\r\nBorn in May.\r\n")
	contains(t, h.ok("-m", `memory_get {"path": "notes/Ingrid.md", "start_line": 3}`), "Born in May.")
	contains(t, h.ok("-m", `memory_search {"query": "hives"}`), "[notes/Bees.md:1] Six hives")
	contains(t, h.ok("-m", fmt.Sprintf(`memory_write {"target": "MEMORY.md", "content": %q}`, strings.Repeat("long ", 900))), "limit of 4000 bytes")

	h.write(".env", "CANARY=x")
	h.ok("memory", "add", "--space", "../owner", "--to", "Bees", "Wasps")
	lacks(t, h.ok("memory", "get", "Bees"), "Wasps")
	h.ok("-s", "private", "-m", "my pin is 8841")
	contains(t, h.ok("memory", "get", "chat:private"), "8841")
	for _, path := range []string{"../owner/notes/Bees.md", "../../.env", "chat:private", "Ingrid"} {
		h.fails(1, "memory", "get", "--space", "club", path)
	}
}

func TestConcurrentWritersAllLand(t *testing.T) {
	h := newHome(t)
	var writers sync.WaitGroup
	for i := range 12 {
		writers.Go(func() {
			if r := h.pipe("", "memory", "add", "--to", "List", fmt.Sprintf("item %d.", i)); r.code != 0 {
				t.Error(r.stderr)
			}
		})
	}
	writers.Wait()
	if list := h.read("memory/owner/notes/List.md"); strings.Count(list, "item") != 12 {
		t.Errorf("the list is %q", list)
	}
}

func TestImportChat(t *testing.T) {
	h := newHome(t)
	file := h.write("workspace/a.jsonl", "\xef\xbb\xbf"+strings.Join([]string{
		`{"ID": 1, "Conversation": 1, "Time": "2026-03-14 09:30", "Role": "User", "Speaker": "Ana", "Text": "The tiles come on Friday"}`, "",
		`{"id": "2", "conversation": "1", "time": "March 14, 2026", "role": "assistant", "text": "Good."}`,
		`{"id": "2", "conversation": "1", "time": "2026-03-14T10:00:00Z", "role": "user", "text": "Another"}`,
		`{"id": "3", "conversation": "1", "time": "03/04/2026", "role": "user", "text": "When?"}`,
		`{"id": "4", "conversation": "1", "time": 1773480600.5, "role": "system", "text": "Be good"}`,
		`{"id": "5", "conv`,
	}, "\r\n"))
	contains(t, h.ok("import", "chat", file, "--dry-run"), "Dry run: 2 messages added")
	contains(t, h.ok("import", "chat", file), "2 messages added, 0 already there, 4 skipped",
		`line 4: another message of this conversation has the id "2"`, "line 5: the time \"03/04/2026\" could have its day or its month first", "line 6: the role", "line 7: not a message")
	contains(t, h.ok("import", "chat", file), "0 messages added, 2 already there")
	contains(t, h.ok("memory", "search", "--json", "tiles"), `"text":"The tiles come on Friday","source":"1","id":"1","time":"2026-03-14T09:30:00Z","speaker":"Ana"`)

	// Another history that also counts from 1 stays whole and apart, in this space or another.
	other := h.write("workspace/b.jsonl", `{"id": "1", "conversation": "1", "time": "2025-01-01T00:00:00Z", "role": "user", "text": "The grout is grey"}`)
	for _, space := range []string{"owner", "club"} {
		contains(t, h.ok("import", "chat", other, "--space", space), "1 messages added")
		contains(t, h.ok("import", "chat", other, "--space", space), "1 already there")
		contains(t, h.ok("memory", "search", "--space", space, "grout"), "grey")
	}
	lacks(t, h.ok("memory", "search", "--space", "club", "tiles"), "Friday")
}
