package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/llm/llmtest"
)

// history returns messages in the import format, each in its own conversation, a day apart.
func history(texts ...string) string {
	var lines strings.Builder
	for i, text := range texts {
		quoted, _ := json.Marshal(text)
		at := time.Date(2020, 1, 1+i, 9, 0, 0, 0, time.UTC).Format(time.RFC3339)
		fmt.Fprintf(&lines, `{"id":"%d","conversation":"c%d","time":%q,"role":"user","text":%s}`+"\n", i, i, at, quoted)
	}
	return lines.String()
}

func (h *home) said(texts ...string) {
	h.t.Helper()
	h.ok("import", "chat", h.write("../history.jsonl", history(texts...)))
}

// best returns the text of the first hit.
func (h *home) best(query string) string {
	h.t.Helper()
	return append(h.search(query), hit{})[0].Text
}

// recalled runs a turn, and returns the context that came before its message.
func (h *home) recalled(model *llmtest.Server, message string) string {
	h.t.Helper()
	h.ok("--ephemeral", "-m", message)
	context, _, _ := strings.Cut(lastRequest(h.t, model).Last().Text, "</context>")
	return context
}

var everyday = []string{
	"The plumber comes on Friday to fix the boiler", "My sister Ines moved to Porto", "I adopted a greyhound called Biscuit",
	"The mortgage rate is fixed until 2029", "I am allergic to penicillin", "We planted tomatoes on the balcony",
	"My passport expires in October", "The quarterly report is due next week", "I play the cello in an orchestra", "Our car needs new tyres",
}

func TestEveryScriptIsFoundInNotesAndMessages(t *testing.T) {
	queries := map[string][]string{
		"周五早上去牙科诊所复查":                  {"诊所", "牙", "Friday 复查 appointment"},
		"新买的MacBook放在书房":               {"macbook在哪", "书房"},
		"来週の火曜日に京都へ出張します":              {"京都", "出張はいつ"},
		"내일 치과에 갑니다":                   {"치과"},
		"พรุ่งนี้ไปหาหมอฟัน":           {"หมอฟัน"},
		"Купил новые книги для дочери": {"книга"},
		"موعد الطبيب يوم الجمعة":       {"الطبيب"},
		"Réservé l'hôtel à Zürich":     {"hotel zurich"},
	}
	notes, messages := newHome(t), newHome(t)
	var texts []string
	for text := range queries {
		texts = append(texts, text)
	}
	notes.write("memory/owner/notes/n.md", strings.Join(texts, "\n\n"))
	messages.said(texts...)
	for text, asked := range queries {
		for _, query := range asked {
			if note, message := notes.best(query), messages.best(query); note != text || message != text {
				t.Errorf("%q finds %q in notes and %q in messages", query, note, message)
			}
		}
	}
}

func TestAgeOnlyBreaksNearTies(t *testing.T) {
	h := newHome(t)
	texts := []string{"The safe code is 4711", "My locker is number 12"}
	for day := range 900 {
		texts = append(texts, []string{"Wrote some code", "Went for a run", "Cooked dinner", "Read in bed"}[day%4])
	}
	h.said(append(texts, "Have a safe trip", "My locker is number 31")...)
	contains(t, h.best("What is the latest safe code?"), "4711")
	contains(t, h.best("locker number"), "31")
	contains(t, h.best("locker number on 2 January 2020"), "12")
}

func TestLinkedNotesComeAlongAndRepeatsGiveWay(t *testing.T) {
	h := newHome(t)
	h.write("memory/owner/notes/Kitchen.md", "The tiles were laid by [[Marek|our builder]].")
	h.write("memory/owner/notes/Marek.md", "Phone: 555 0142")
	h.write("memory/owner/notes/Olga.md", "Phone: 555 0999")
	found := h.ok("memory", "search", "tiles")
	contains(t, found, "555 0142")
	lacks(t, found, "555 0999")

	var log strings.Builder
	for _, day := range strings.Fields("Mon Tue Wed Thu Fri Sat Sun") {
		log.WriteString("- Watered every fern, basil pot and orchid upstairs, " + day + "\n")
	}
	h.write("memory/owner/notes/Log.md", log.String()+"- Grandmother bought that orchid at a Lisbon flower market thirty summers back\n")
	contains(t, h.ok("memory", "search", "--budget", "200", "orchid"), "Watered", "Lisbon")
}

func TestHitsFitTheBudgetAndShowWhatMatched(t *testing.T) {
	h := newHome(t)
	padding := strings.Repeat("Nothing much happened on the ward. ", 100)
	h.said(padding + "The spare key is under the gnome. " + padding)
	for _, budget := range []int{60, 250, 1000} {
		hits := decode[struct{ Hits []hit }](h, "memory", "search", "--json", "--budget", fmt.Sprint(budget), "spare key").Hits
		cost := 0
		for _, hit := range hits {
			cost += len(hit.Text) + len("user") + 14
		}
		if cost == 0 || cost > budget || !strings.Contains(hits[0].Text, "spare key") {
			t.Errorf("a budget of %d gives %d characters: %v", budget, cost, hits)
		}
	}
}

func TestTheAssistantsWordsComeSecondUnlessAskedFor(t *testing.T) {
	h := newHome(t)
	h.ok("import", "chat", h.write("../chat.jsonl", `{"conversation":"a","time":"2020-01-01T09:00:00Z","role":"user","text":"My old tent leaks badly at every seam"}
{"conversation":"b","time":"2020-01-01T09:00:00Z","role":"assistant","text":"Buy the Hilleberg tent"}`))
	contains(t, h.best("tent"), "leaks")
	contains(t, h.best("Which tent did you recommend?"), "Hilleberg")
}

func TestALostOrDamagedIndexGivesTheSameHits(t *testing.T) {
	h := newHome(t)
	h.said(everyday...)
	h.write("memory/owner/notes/Gone.md", "The boiler in Porto")
	h.fill(newZipf(), 20, 20)
	h.write("memory/owner/notes/n3.md", "- Ines paid for the boiler, see [[n4]]")
	if err := os.Remove(filepath.Join(h.dir, "memory/owner/notes/Gone.md")); err != nil {
		t.Fatal(err)
	}
	search := func() string { return h.ok("memory", "search", "--json", "boiler Ines "+words(newZipf(), 3)) }
	want := search()
	contains(t, want, "plumber", "Ines paid")
	const file = "data/index/owner.db"
	for name, damage := range map[string]func(whole string) string{
		"emptied":     func(string) string { return "" },
		"overwritten": func(string) string { return strings.Repeat("not an index ", 999) },
		"cut short":   func(whole string) string { return whole[:len(whole)/2] },
		"zeroed":      func(whole string) string { return whole[:8192] + strings.Repeat("\x00", len(whole)-8192) },
	} {
		h.write(file, damage(h.read(file)))
		if got := search(); got != want {
			t.Errorf("an index that was %s gives\n%s, want\n%s", name, got, want)
		}
	}
	if err := os.RemoveAll(filepath.Join(h.dir, "data/index")); err != nil || search() != want {
		t.Error("a deleted index gives other hits: ", err)
	}
}

func TestOnlyWhatIsRelevantIsRecalled(t *testing.T) {
	model := llmtest.Chat(t, always("Fine."))
	h := newHome(t).use(model)
	h.said(everyday...)
	recallsOnlyWhatIsRelevant(h, model)
}

func recallsOnlyWhatIsRelevant(h *home, model *llmtest.Server) {
	h.t.Helper()
	for _, message := range []string{"hello", "thanks, good night!", "What is the capital of Peru?", "Write a haiku about rain", "17 * 23", "今天天气怎么样"} {
		lacks(h.t, h.recalled(model, message), "chat:")
	}
	if got := h.recalled(model, "When is the plumber coming?"); strings.Count(got, "chat:") != 1 || !strings.Contains(got, "boiler") {
		h.t.Errorf("recalled: %s", got)
	}
}

func TestAFileEditedInPlaceAmongManyIsNotRecalledStale(t *testing.T) {
	model := llmtest.Chat(t, always("Fine."))
	h := newHome(t).use(model)
	h.write("memory/owner/notes/Gate.md", "The gate code is 1111")
	h.fill(newZipf(), 1600, 1)
	h.write("memory/owner/notes/Gate.md", "The gate code is 2222")
	got := h.recalled(model, "What is the gate code?")
	contains(t, got, "2222")
	lacks(t, got, "1111")

	h.ok("memory", "ingest", filepath.Dir(h.write("../vault/Shed.md", "The shed padlock opens with 3333")))
	contains(t, h.recalled(model, "shed padlock"), "3333")
	h.write("../vault/Shed.md", "The shed padlock opens with 4444")
	got = h.recalled(model, "shed padlock")
	contains(t, got, "4444")
	lacks(t, got, "3333")
}

func TestHealthAndTurnsAnswerWhileNotesAreIndexed(t *testing.T) {
	model := llmtest.Chat(t, always("Fine."))
	h := newHome(t).use(model)
	h.scatter(newZipf(), 300, 100)
	h.write("memory/owner/notes/zz.md", "The needle is in the last note")
	s := h.serve()
	found := make(chan string, 1)
	go func() {
		defer close(found)
		found <- s.post("/v1/memory/search", `{"query": "needle"}`, 200)
	}()
	eventually(t, "indexing", func() bool { _, err := os.Stat(filepath.Join(h.dir, "data/index/owner.db")); return err == nil })
	s.request(http.MethodGet, "/health", "", 200)
	if len(found) > 0 {
		t.Error("/health answered only after the indexing")
	}
	contains(t, h.ok("-m", "Are you there?"), "Fine.")
	contains(t, <-found, "last note")
}

func TestEvalScoresTheShareOfEvidenceFound(t *testing.T) {
	h := newHome(t)
	h.write("../set/a.chat.jsonl", history(everyday...))
	dir := filepath.Dir(h.write("../set/a.questions.jsonl", "\ufeff"+`{"question":"Who fixes the boiler?","evidence":["0"],"kind":"one"}`+"\r\n\r\n"+
		`{"question":"Where does Ines live?","evidence":["1","8"],"kind":"two"}`))
	contains(t, strings.Join(strings.Fields(h.ok("memory", "eval", dir)), " "), "one 1 100.0 two 1 50.0 all 2 75.0")
	h.write("../set/a.questions.jsonl", `{"question":"Who?","evidence":["77"]}`)
	contains(t, h.fails(1, "memory", "eval", dir), `"77"`)
	if hits := h.search("boiler"); len(hits) > 0 {
		t.Errorf("the evaluation left %v", hits)
	}
}
