//go:build unix

package e2e

import (
	"encoding/xml"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/testenv"
)

type daemonStatus struct {
	Running bool
	URL     string
	PID     int
}

// daemon connects to the home's running daemon, which is stopped when the test ends.
func (h *home) daemon() (*server, daemonStatus) {
	h.t.Helper()
	status := decode[daemonStatus](h, "status", "--json")
	return &server{home: h, url: status.URL, token: h.token()}, status
}

func (h *home) start(flags ...string) string {
	h.t.Cleanup(func() {
		process, _ := os.StartProcess(binary, []string{binary, "stop"}, &os.ProcAttr{Env: h.env}) // the test's own context has ended
		_, _ = process.Wait()
	})
	return h.ok(append([]string{"start", "--port", "0"}, flags...)...)
}

func TestTheDaemonsLife(t *testing.T) {
	t.Parallel()
	model := llmtest.Chat(t, func(req llmtest.Request) llmtest.Response {
		if strings.HasSuffix(req.Last().Text, "fail") {
			return llmtest.Response{Status: 400, Error: "about marzipan, with " + llmtest.Key}
		}
		return llmtest.Response{Text: "Late answer", Delay: 500 * time.Millisecond}
	})
	h, other := newHome(t).use(model), newHome(t)
	contains(t, h.fails(1, "status"), "not running")
	contains(t, h.start("--self"), "running on http://127.0.0.1:")
	other.start("--self")
	contains(t, h.ok("start"), "already running")
	s, first := h.daemon()

	s.post("/v1/sessions", `{"session_id":"a"}`, 201)
	s.post("/v1/sessions/a/messages", `{"text":"one"}`, 202)
	if err := syscall.Kill(first.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	answers := func() int { return strings.Count(h.ok("conversations", "export"), "Late answer") }
	eventually(t, "the turn is resumed", func() bool { return answers() == 1 })

	s, _ = h.daemon()
	s.post("/v1/sessions/a/messages", `{"text":"two"}`, 202)
	h.write("config.json", `{"maxSteps": `)
	contains(t, h.fails(1, "refresh"), "config.json")
	contains(t, h.fails(1, "restart", "--self"), "config.json")
	h.write("config.json", `{"maxSteps": 7}`)
	h.ok("refresh")
	contains(t, s.get("/v1/settings"), `"maxToolIterations":7`)
	s.post("/v1/sessions/a/messages", `{"text":"three"}`, 202)
	h.ok("restart", "--self")
	if answers() != 3 {
		t.Error("a running turn was dropped")
	}

	s, _ = h.daemon()
	s.post(chatPath, chatBody("", "fail"), http.StatusBadGateway)
	contains(t, h.ok("logs"), "a turn failed", "marzipan", "stopping")
	lacks(t, h.ok("logs"), llmtest.Key)
	h.ok("memory", "forget", "marzipan", "--yes")
	if left := h.holding("marzipan"); left != nil {
		t.Error(left)
	}

	h.ok("stop")
	contains(t, h.pipe("", "status", "--json").stdout, `"running":false`)
	_, status := other.daemon()
	contains(t, h.fails(1, "start", "--self", "--port", status.URL[strings.LastIndex(status.URL, ":")+1:]), "did not start", "address already in use")
}

func TestARunningServerFollowsItsSettingsAndItsToken(t *testing.T) {
	t.Parallel()
	h := newHome(t).use(llmtest.Chat(t, func(llmtest.Request) llmtest.Response {
		return llmtest.Response{Text: "Late answer", Delay: 500 * time.Millisecond}
	}))
	h.start("--self")
	old, _ := h.daemon()
	h.ok("config", "set", "maxSteps", "7")
	contains(t, old.get("/v1/settings"), `"maxToolIterations":7`)
	contains(t, h.pipe("", "config", "set", "api.port", "8901").stderr, "weft restart")

	h.pipe("a-new-token", "secret", "set", "WEFT_API_TOKEN")
	old.post("/v1/sessions", `{"session_id":"a"}`, 401)
	s, _ := h.daemon()
	s.post("/v1/sessions", `{"session_id":"a"}`, 201)
	s.post("/v1/sessions/a/messages", `{"text":"one"}`, 202)
	h.write(".env", "WEFT_API_TOKEN='one-set-by-hand'\n")
	contains(t, h.fails(1, "refresh"), "weft restart")
	h.ok("stop")
	contains(t, h.ok("conversations", "export"), "Late answer")
}

// TestServiceManagers stands a script in for each manager. It runs what the service's file says.
func TestServiceManagers(t *testing.T) {
	for manager, script := range map[string]string{
		"systemctl": `[ "$1" = --user ] || exit 1
			unit=$HOME/.config/systemd/user/$4.service
			case "$2 $3" in
			"enable --now") eval "env -i $(sed -n 's/^Environment=//p' $unit | xargs -d '\n') $(sed -n 's/^ExecStart=//p' $unit)" >/dev/null 2>&1 & ;;
			"disable --now") test -f $unit ;;
			esac`,
		"launchctl": `case $1 in
			bootstrap) eval "$(sed -n '/ProgramArguments/{s/.*<array>//; s/<.array>//; s/<string>/ "/g; s/<.string>/"/g; p;}' "$3")" >/dev/null 2>&1 & ;;
			esac`,
	} {
		t.Run(manager, func(t *testing.T) {
			h := newHome(t)
			for _, name := range []string{"systemctl", "launchctl", "loginctl"} {
				body := "exit 1"
				if name == manager {
					// Weft ends what its children leave behind, and a real manager is not its child.
					body = "exec setsid -w sh -c " + "'" + strings.ReplaceAll(script, "'", `'\''`) + "' - \"$@\""
				}
				if err := os.Chmod(h.write("../bin/"+name, "#!/bin/sh\n"+body), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			user := filepath.Dir(h.dir)
			h.env = append(h.env, "PATH="+user+"/bin:/usr/bin:/bin")
			h.write(".env", "WEFT_EMBEDDINGS=none")
			contains(t, h.start(), "under "+strings.Replace(manager, "ctl", "d", 1))
			files, _ := filepath.Glob(user + "/*/*/*/weft.service")
			plists, _ := filepath.Glob(user + "/Library/LaunchAgents/weft.plist")
			described, err := os.ReadFile(append(files, plists...)[0])
			if err != nil || len(plists) > 0 && xml.Unmarshal(described, new(struct{})) != nil {
				t.Fatal(err, string(described))
			}
			h.ok("stop")
			if _, err := os.Stat(append(files, plists...)[0]); err == nil || h.pipe("", "status").code != 1 {
				t.Error("the service is still there")
			}
		})
	}
}

var soak = flag.Int("turns", 10_000, "how many turns the test of resources makes")

func TestResourcesLevelOff(t *testing.T) {
	s := newHome(t).use(llmtest.Instant(t, "Noted.")).serve()
	measure := func() (memory float64, goroutines, descriptors int) {
		http.DefaultClient.CloseIdleConnections()
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.cmd.Process.Pid))
		_, count, _ := strings.Cut(s.get("/metrics"), "\ngo_goroutines ")
		_, _ = fmt.Sscan(count, &goroutines)
		memory, known := s.resident()
		testenv.Need(t, known, "this needs /proc")
		return memory, goroutines, len(open)
	}
	zipf := newZipf()
	turns := func(n int) {
		for i := range n {
			s.post(chatPath, chatBody(fmt.Sprintf(`"stream":%v,"session_id":"s%d",`, i%2 == 0, i%500), words(zipf, 8)), 200, "Connection", []string{"close", "keep-alive"}[i%2])
		}
	}
	// In a long run the first tenths fill the bounded set of open indexes, which short conversations never need.
	var memory, m float64
	var goroutines, descriptors, g, d int
	for tenth := 1; tenth <= 10; tenth++ {
		turns(*soak / 10)
		m, g, d = measure()
		t.Logf("%d turns: %.0f MiB, %d goroutines, %d descriptors", *soak/10*tenth, m, g, d)
		if tenth == 2 || *soak > 10_000 && tenth == 6 {
			memory, goroutines, descriptors = m, g, d
		}
	}
	if m > memory*1.5 || g > goroutines+20 || d > descriptors+30 {
		t.Error("they keep growing")
	}
}

func TestAStopDoesNotWaitForAClientsTools(t *testing.T) {
	t.Parallel()
	h := newHome(t).use(llmtest.Anthropic(t, scenes))
	h.start("--self")
	s, _ := h.daemon()
	contains(t, s.post(chatPath, chatBody(`"tools":[{"type":"function","function":{"name":"extract"}}],`, "call extract {}"), 200), "tool_calls")
	h.ok("stop")
	if ends := h.sql(`SELECT body ->> 'status' FROM events WHERE kind = 'done'`); fmt.Sprint(ends) != "[stopped]" {
		t.Error("the turn is left to be resumed, with no client:", ends)
	}
}
