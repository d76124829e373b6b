package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
)

type jobRun struct {
	Due, Started             time.Time
	Status, Output, Delivery string
}

func (h *home) runs() []jobRun { return decode[[]jobRun](h, "cron", "runs", "--json") }

func TestAReminderWaitsForTheNextTerminalOrApp(t *testing.T) {
	t.Parallel()
	model := llmtest.Chat(t, scenes)
	h := newHome(t).use(model)
	now := func() string { return time.Now().Format(time.RFC3339) }
	contains(t, h.ok("cron", "add", "--at", now(), "Feed", "the", "cat"), "daemon is not running")
	s := h.serve()
	eventually(t, "the run", func() bool { runs := h.runs(); return len(runs) == 1 && runs[0].Delivery == "waiting" })
	p := h.openChat()
	p.await("Feed the cat")
	s.post("/v1/jobs", `{"message":"Walk the dog","at":"`+now()+`"}`, 201)
	p.await("Walk the dog")
	p.say("which pet?")
	p.await("Noted")
	contains(t, fmt.Sprint(lastRequest(t, model).Messages), "Feed the cat")
	p.quit()

	lacks(t, h.ok("cron", "add", "--at", now(), "Water the fern"), "daemon is not running")
	h.stdio().await(`{"type":"proactive","content":"Water the fern"}`)
	s.post("/v1/jobs", `{"message":"x"}`, 400)
	s.request(http.MethodDelete, "/v1/jobs/none", "", 404)
	h.fails(2, "cron", "add", "no time")
}

func TestOneRunForEachOccurrence(t *testing.T) {
	t.Parallel()
	var hang atomic.Bool
	model := llmtest.Chat(t, func(llmtest.Request) llmtest.Response {
		return llmtest.Response{Text: "Checked.", Delay: 2500 * time.Millisecond, Hang: hang.Load()}
	})
	h := newHome(t).use(model)
	s := h.serve()
	id := decode[struct{ ID string }](h, "cron", "add", "--every", "1s", "--prompt", "check", "--json").ID
	second := h.stdio()
	eventually(t, "two runs", func() bool { return len(model.Requests()) == 2 })
	if runs := h.runs(); len(runs) != 2 || runs[1].Status != "ok" {
		t.Fatal(runs)
	}
	// The second process takes over the run that the first dies in.
	s.kill()
	h.ok("cron", "pause", id)
	eventually(t, "the run ends", func() bool { return h.runs()[0].Status == "ok" })
	second.await("proactive")
	if runs, asked := h.runs(), len(model.Requests()); len(runs) != 2 || asked != 3 {
		t.Error(runs, asked)
	}

	hang.Store(true)
	h.ok("cron", "resume", id)
	eventually(t, "another run", func() bool { return len(model.Requests()) == 4 })
	h.ok("cron", "remove", id)
	eventually(t, "it stops", func() bool { return len(h.sql("SELECT id FROM events WHERE body ->> 'status' = 'stopped'")) == 1 })
}

// worker writes one file a round, and is judged done once there are three.
func worker(stall *atomic.Bool) llmtest.Script {
	return func(req llmtest.Request) llmtest.Response {
		written := strings.Count(string(req.Body), "Wrote ")
		switch last := req.Last(); {
		case len(req.Tools) == 0 && strings.Contains(last.Text, "3 files"):
			return llmtest.Say("DONE")
		case len(req.Tools) == 0:
			return llmtest.Say("There are too few.")
		case strings.Contains(last.Text, "First write a short"):
			return llmtest.Say("1. Write the files")
		case last.Role == llm.Tool:
			return llmtest.Response{Text: fmt.Sprint(written, " files"), Hang: written == 2 && stall.Swap(false)}
		}
		return llmtest.Call("write_file", fmt.Sprintf(`{"path":"%d.txt","content":"x"}`, written+1))
	}
}

func TestATaskOutlivesACrashAndKeepsToItsBudget(t *testing.T) {
	t.Parallel()
	var stall atomic.Bool
	stall.Store(true)
	h := newHome(t).use(llmtest.Chat(t, worker(&stall)))
	type task struct{ ID, Status, Plan, Report string }
	start := func(tokens string) func() task {
		id := decode[task](h, "tasks", "start", "Write files", "--criteria", "There are three", "--tokens", tokens, "--json").ID
		return func() task { return decode[task](h, "tasks", "show", id, "--json") }
	}
	spent := func(id string) (tokens int) {
		_, _ = fmt.Sscan(h.sql("SELECT sum(input + output) FROM usage WHERE conversation = 'task:" + id + "'")[0], &tokens)
		return tokens
	}
	s, first := h.serve(), start("40000")
	eventually(t, "halfway", func() bool { return !stall.Load() })
	s.kill()
	s = h.serve()
	eventually(t, "the end", func() bool { return first().Status != "running" })
	if got := first(); got.Status != "done" || got.Plan != "1. Write the files" || spent(got.ID) > 40000 || len(h.sql("SELECT id FROM events WHERE kind = 'tool_start'")) != 3 {
		t.Error(got, spent(got.ID))
	}
	eventually(t, "the notice", func() bool { return strings.Contains(s.post("/v1/notices", "", 200), `is done.\n\n3 files`) })

	poor := start("5000")
	eventually(t, "the end", func() bool { return poor().Status != "running" })
	if got := poor(); !strings.Contains(got.Report, "budget is spent") || spent(got.ID) > 5000 {
		t.Error(got, spent(got.ID))
	}

	stall.Store(true)
	unwanted := start("40000")
	eventually(t, "halfway", func() bool { return !stall.Load() })
	h.ok("tasks", "stop", unwanted().ID)
	eventually(t, "it stops", func() bool { return strings.Contains(s.get("/v1/status"), `"running_turns":0`) })
}

func TestDoctorAndRepair(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, scenes))
	h.ok("doctor")
	if err := os.Chmod(h.write(".env", ""), 0o644); err != nil {
		t.Fatal(err)
	}
	contains(t, h.pipe("", "doctor").stdout, "FIX  permissions")
	contains(t, h.ok("repair"), "Applied restrict-permissions")
	h.ok("doctor")
}

// BenchmarkTenThousandJobs gives how late a reminder leaves, and the idle daemon's CPU time.
func BenchmarkTenThousandJobs(b *testing.B) {
	h := newHome(b)
	h.ok("cron", "add", "--cron", "0 0 1 1 *", "far off")
	h.sql(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
		INSERT INTO jobs SELECT 'j' || i, space, next, text, '', json_set(body, '$.id', 'j' || i) FROM n, (SELECT * FROM jobs LIMIT 1)`)
	r := rival{server: h.serve()}
	var worst time.Duration
	for b.Loop() {
		due := time.Now().Add(2 * time.Second).Truncate(time.Second)
		h.ok("cron", "add", "--at", due.Format(time.RFC3339), "due")
		time.Sleep(time.Until(due))
		for !strings.Contains(r.post("/v1/notices", "", 200), "due") {
			time.Sleep(time.Millisecond)
		}
		worst = max(worst, time.Since(due))
	}
	before := r.cpu()
	time.Sleep(10 * time.Second)
	b.ReportMetric(worst.Seconds()*1000, "worst-late-ms")
	b.ReportMetric((r.cpu()-before).Seconds()*100, "idle-cpu-ms/s")
}
