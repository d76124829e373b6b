package e2e

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
)

// Each kill lands after a random line of the trace and a random pause, which
// spreads the kills over the whole turn on a fast machine and a slow one alike.
func TestKillAtRandomPointsLosesNothingAndRepeatsNothing(t *testing.T) {
	dialects(t, func(t *testing.T, start start) {
		var mu sync.Mutex
		stamps := 0
		stamp := func() llm.ToolCall { // running one twice would leave its mark twice
			mu.Lock()
			defer mu.Unlock()
			stamps++
			return llm.ToolCall{Name: "edit_file", Arguments: fmt.Sprintf(`{"path": "ledger", "old_text": "END", "new_text": "stamp-%d END"}`, stamps)}
		}
		model := start(t, func(req llmtest.Request) llmtest.Response {
			look := llm.ToolCall{Name: "list_dir", Arguments: `{}`}
			switch last := req.Last(); {
			case last.Role == llm.User:
				return llmtest.Response{Thinking: "two stamps", Calls: []llm.ToolCall{stamp(), stamp(), look, look}}
			case strings.Contains(last.Text, "ledger  "):
				return llmtest.Response{Text: "One more.", Calls: []llm.ToolCall{stamp()}}
			}
			return llmtest.Say("Stamped.")
		})
		h := newHome(t).use(model)
		h.write("workspace/ledger", "END")

		random := rand.New(rand.NewPCG(1, 2))
		var accepted []string
		answered := 0
		for kills := 0; kills < 100; {
			message := fmt.Sprintf("message-%d.", random.Uint32())
			lines, pause := random.IntN(15), time.Duration(random.IntN(1500))*time.Microsecond
			if lines == 0 {
				pause *= 15 // somewhere in start-up
			}
			trace, answer, killed := h.killAfter(lines, pause, "--trace", "-s", fmt.Sprint("c", kills/25), "-m", message)
			if killed {
				kills++
			} else if answer == "" {
				t.Fatalf("a turn after a crash failed:\n%s", trace)
			}
			if trace != "" {
				accepted = append(accepted, message)
			}
			if answer != "" {
				answered++
			}
		}

		var sent string
		for c := range 4 {
			h.ok("-s", fmt.Sprint("c", c), "-m", "still there?")
			sent += string(lastRequest(t, model).Body)
		}
		contains(t, sent, accepted...)
		contains(t, sent, "outcome unknown")
		if stored := strings.Count(h.ok("conversations", "export"), "Stamped."); stored < answered+4 {
			t.Errorf("%d answers were shown, but %d stored", answered+4, stored)
		}
		started := strings.Join(h.sql("SELECT body FROM events WHERE kind = 'tool_start'"), "\n")
		seen := map[string]bool{}
		for _, mark := range strings.Fields(strings.TrimSuffix(h.read("workspace/ledger"), "END")) {
			if seen[mark] || strings.Count(started, mark+" ") != 1 {
				t.Errorf("%s ran twice, or without being recorded first", mark)
			}
			seen[mark] = true
		}
		checks := h.sql(`SELECT integrity_check FROM pragma_integrity_check UNION ALL
			SELECT count(*) FILTER (WHERE kind = 'input') - count(*) FILTER (WHERE kind = 'done') FROM events`)
		if fmt.Sprint(checks) != "[ok 0]" {
			t.Errorf("integrity and unfinished turns: %q", checks)
		}
		t.Logf("%d messages accepted, %d edits made, %d of unknown outcome", len(accepted), len(seen), strings.Count(sent, "outcome unknown"))
	})
}

// killAfter runs the binary and kills it once it has written that many lines to standard error.
func (h *home) killAfter(lines int, pause time.Duration, args ...string) (stderr, stdout string, killed bool) {
	cmd := h.command(args...)
	var out strings.Builder
	cmd.Stdout = &out
	pipe, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		h.t.Fatal(err)
	}
	trace := bufio.NewScanner(pipe)
	for ; lines > 0 && trace.Scan(); lines-- {
		stderr += trace.Text() + "\n"
	}
	for until := time.Now().Add(pause); time.Now().Before(until); { // a sleep would round up
	}
	_ = cmd.Process.Kill() // it may have finished
	for trace.Scan() {
		stderr += trace.Text() + "\n"
	}
	_ = cmd.Wait()
	return stderr, out.String(), cmd.ProcessState.ExitCode() == -1
}
