package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/weft/internal/front/chat/chattest"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
)

var (
	crashes   = flag.Int("crashes", 90, "how many processes the fault test kills")
	faultSeed = flag.Uint64("seed", 1, "the seed of the fault test")
	detect    = flag.Bool("detect-races", false, "build the fault test's Weft with the race detector, which needs cgo")
)

// A storm is a home under faults, and what it has promised to keep.
type storm struct {
	*room
	dice  *rand.Rand
	skew  time.Duration
	calm  atomic.Bool
	stamp atomic.Int64

	mu                           sync.Mutex
	killed                       int
	accepted, answers, reminders []string
	chatted                      []string
}

var stormMessage = regexp.MustCompile(`msg\d+x`)

// script answers a message by name after an edit, which leaves a mark each time that it runs.
func (s *storm) script(seed uint64) llmtest.Script {
	var mu sync.Mutex
	dice := rand.New(rand.NewPCG(seed, 2))
	return func(req llmtest.Request) llmtest.Response {
		mu.Lock()
		defer mu.Unlock()
		var asked string
		for _, m := range req.Messages {
			if names := stormMessage.FindAllString(m.Text, -1); m.Role == llm.User && names != nil {
				asked = names[len(names)-1]
			}
		}
		response := llmtest.Say("answer-" + asked)
		if req.Last().Role == llm.User && len(req.Tools) > 0 {
			response = llmtest.Call("edit_file", fmt.Sprintf(`{"path": "ledger", "old_text": "END", "new_text": "stamp-%d END"}`, s.stamp.Add(1)))
		}
		switch fault := dice.IntN(80); {
		case s.calm.Load():
		case fault == 0:
			return llmtest.Response{Status: 500, Error: "overloaded"}
		case fault == 1:
			return llmtest.Response{Status: 400, Error: "no"}
		case fault == 2:
			response.Cut = true
		case fault == 3 && !strings.HasSuffix(asked, "2x"): // the terminal is killed by what it prints
			response.Hang = true
		}
		return response
	}
}

func (s *storm) keep(list *[]string, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, name)
}

// offer posts to a server that may die at any moment, and tells whether it agreed.
func (s *storm) offer(path, body string) bool {
	req, _ := http.NewRequest(http.MethodPost, s.url+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+s.token)
	response, err := http.DefaultClient.Do(req)
	return err == nil && response.Body.Close() == nil && response.StatusCode < 300
}

// round sends a message through each front at once, and ends with every process killed.
func (s *storm) round(n int) {
	name := func(front int) string { return fmt.Sprintf("msg%d%dx", n, front) }
	tick := time.Microsecond
	if *detect {
		tick *= 15 // such a build is that much slower
	}
	pause := func() time.Duration { return time.Duration(s.dice.IntN(40_000)) * tick }
	conversation, due := fmt.Sprint(n/20), time.Now().Add(s.skew+time.Duration(s.dice.IntN(3))*time.Second)
	lines, terminalPause, appPause := s.dice.IntN(7), pause()/20, 2*pause()

	var fronts sync.WaitGroup
	s.tell(name(0))
	s.chatted = append(s.chatted, name(0))
	fronts.Go(func() {
		s.offer("/v1/sessions", `{"session_id":"api`+conversation+`","space":"owner"}`)
		if s.offer("/v1/sessions/api"+conversation+"/messages", `{"text":"`+name(1)+`"}`) {
			s.keep(&s.accepted, name(1))
		}
	})
	fronts.Go(func() {
		if reminder := fmt.Sprintf("reminder%dx", n); s.offer("/v1/jobs", fmt.Sprintf(`{"message":%q,"at":%q}`, reminder, due.Format(time.RFC3339))) {
			s.keep(&s.reminders, reminder)
		}
	})
	fronts.Go(func() {
		trace, answer, killed := s.killAfter(lines, terminalPause, "--trace", "-s", "term"+conversation, "-m", name(2))
		s.ended(killed, name(2), strings.Contains(trace, "edit_file"), answer)
	})
	fronts.Go(func() {
		var out strings.Builder
		app := s.command("stdio")
		app.Stdout, app.Stdin = &out, strings.NewReader(fmt.Sprintf(`{"type":"message","id":%q,"sessionId":%q,"content":%[1]q}`+"\n", name(3), conversation))
		if err := app.Start(); err != nil {
			s.t.Error(err)
			return
		}
		time.Sleep(appPause)
		(&server{cmd: app}).kill()
		s.ended(app.ProcessState.ExitCode() == -1, name(3), strings.Contains(out.String(), "edit_file"), regexp.MustCompile(`"done".*`).FindString(out.String()))
	})

	time.Sleep(pause())
	switch s.dice.IntN(12) {
	case 0, 1:
		s.limitFiles(0)
		time.Sleep(pause())
		s.limitFiles(unix.RLIM_INFINITY)
	case 2:
		s.limitFiles(0)
	case 3:
		s.skew += time.Duration(s.dice.IntN(72)-24) * time.Hour
		s.setClock()
	}
	time.Sleep(2 * pause())
	s.kill()
	s.ended(true, "", false, "")
	fronts.Wait()
	if s.dice.IntN(10) == 0 {
		s.damageIndex()
	}
	s.server = s.serve()
}

// ended records what a process had shown before its end.
func (s *storm) ended(killed bool, message string, begun bool, shown string) {
	if begun {
		s.keep(&s.accepted, message)
	}
	if strings.Contains(shown, "answer-"+message) {
		s.keep(&s.answers, "answer-"+message)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if killed {
		s.killed++
	}
}

// limitFiles at 0 fails each of the server's writes, as a full disk does.
func (s *storm) limitFiles(size uint64) {
	if err := unix.Prlimit(s.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); err != nil {
		s.t.Fatal("the server has died: ", err)
	}
}

func (s *storm) setClock() {
	if err := os.Rename(s.write("../clock.new", s.skew.String()), filepath.Join(s.dir, "../clock")); err != nil {
		s.t.Fatal(err)
	}
}

// damageIndex removes one of the index's files, cuts it short or spoils a stretch of it.
func (s *storm) damageIndex() {
	var files []string
	_ = filepath.WalkDir(filepath.Join(s.dir, "data", "index"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	if len(files) == 0 {
		return
	}
	file := files[s.dice.IntN(len(files))]
	content, err := os.ReadFile(file)
	switch at := s.dice.IntN(len(content) + 1); {
	case err != nil:
	case at%3 == 0:
		err = os.Remove(file)
	case at%3 == 1:
		err = os.Truncate(file, int64(at))
	default:
		copy(content[at:], strings.Repeat("\xff", 64))
		err = os.WriteFile(file, content, 0o600)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func TestNothingIsLostOrRepeatedUnderFaults(t *testing.T) {
	t.Parallel()
	skewed := filepath.Join(t.TempDir(), "skewed")
	if output, err := exec.Command("go", "build", fmt.Sprint("-race=", *detect), "-o", skewed, "./testdata/skewed").CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	s := &storm{dice: rand.New(rand.NewPCG(*faultSeed, 1))}
	s.room = openRoom(t, chattest.Telegram(t), s.script(*faultSeed), "config set budget.dayUsd 0", "config set channels.telegram.streaming false")
	s.program, s.env = []string{skewed}, append(s.env, "CLOCK="+filepath.Join(s.dir, "../clock"), "GORACE=log_path="+skewed+".race")
	s.write("workspace/ledger", "END")
	s.restart()
	rounds := 0
	for ; s.killed < *crashes; rounds++ {
		s.round(rounds + 1)
	}

	s.calm.Store(true)
	s.skew += 200 * time.Hour
	s.setClock()
	s.restart()
	heard := func() (all string) {
		for _, m := range s.Sent() {
			all += m.Text + "\n"
		}
		return all
	}
	s.tell("msg0x")
	s.hear("answer-msg0x")
	for _, id := range s.sql("SELECT id FROM conversations WHERE origin NOT IN ('telegram', 'schedule')") {
		contains(t, s.ok("-s", id, "-m", "msg1x"), "answer-msg1x")
	}
	eventually(t, "every reminder has run and every queue is empty", func() bool {
		time.Sleep(100 * time.Millisecond)
		return s.sql(`SELECT (SELECT count(*) FROM runs WHERE status = 'ok') >= (SELECT count(*) FROM jobs)
			AND NOT EXISTS (SELECT 1 FROM outbox WHERE NOT done) AND NOT EXISTS (SELECT 1 FROM inbox WHERE NOT done)`)[0] == "1"
	})

	inputs := strings.Join(s.sql("SELECT body ->> 'text' FROM events WHERE kind = 'input'"), "\n")
	for _, message := range append(s.accepted, s.chatted...) {
		if n := strings.Count(inputs, message); n != 1 {
			t.Errorf("%s is stored %d times", message, n)
		}
	}
	replies, sent := strings.Join(s.sql("SELECT body FROM events WHERE kind = 'reply'"), "\n"), heard()
	contains(t, replies, s.answers...)
	contains(t, sent, s.reminders...)
	for _, message := range s.chatted {
		if answer := "answer-" + message; strings.Contains(replies, answer) && !strings.Contains(sent, answer) {
			t.Errorf("%s was never delivered. Its turn: %q", answer, s.sql(`SELECT kind || ' ' || body FROM events
				WHERE (conversation, turn) IN (SELECT conversation, turn FROM events WHERE kind = 'reply' AND instr(body, '`+answer+`'))`))
		}
	}
	marks := map[string]bool{}
	for _, mark := range strings.Fields(s.read("workspace/ledger")) {
		if marks[mark] {
			t.Errorf("%s ran twice", mark)
		}
		marks[mark] = true
	}
	if checks := s.sql(`SELECT integrity_check FROM pragma_integrity_check
		UNION ALL SELECT count(*) FILTER (WHERE kind = 'input') - count(*) FILTER (WHERE kind = 'done') FROM events
		UNION ALL SELECT (SELECT count(*) FROM runs) - (SELECT count(*) FROM jobs)`); fmt.Sprint(checks) != "[ok 0 0]" || !marks["END"] {
		t.Errorf("integrity, unfinished turns and extra runs: %q", checks)
	}
	for _, message := range s.chatted {
		contains(t, s.post("/v1/memory/search", `{"query":"`+message+`"}`, 200), message)
	}
	reports, _ := filepath.Glob(skewed + ".race*")
	for _, report := range reports {
		race, _ := os.ReadFile(report)
		t.Error(string(race))
	}
	t.Logf("%d kills in %d rounds: %d messages, %d edits and %d reminders kept", s.killed, rounds, len(s.accepted)+len(s.chatted), len(marks)-1, len(s.reminders))
}
