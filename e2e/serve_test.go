package e2e

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weft/internal/llm/llmtest"
)

// A server is a running `weft serve`.
type server struct {
	*home
	cmd        *exec.Cmd
	url, token string
}

func (h *home) serve() *server {
	h.t.Helper()
	cmd := h.command("serve", "--port", "0")
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		h.t.Fatal(err)
	}
	s := &server{home: h, cmd: cmd}
	h.t.Cleanup(s.kill)
	said, line := bufio.NewReader(stderr), "weft: warning"
	for strings.HasPrefix(line, "weft: warning") {
		line, _ = said.ReadString('\n')
	}
	if s.url = regexp.MustCompile(`http://\S+`).FindString(line); s.url == "" {
		h.t.Fatal("serve said: ", line)
	}
	go func() { _, _ = io.Copy(io.Discard, stderr) }()
	s.token = h.token()
	return s
}

func (h *home) token() string {
	return regexp.MustCompile(`WEFT_API_TOKEN='(.*)'`).FindStringSubmatch(h.read(".env"))[1]
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill() // it may be gone already
	_ = s.cmd.Wait()
}

// open sends the token unless headers, given as name and value, replace it.
func (s *server) open(method, path, body string, headers ...string) *http.Response {
	s.t.Helper()
	req, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+s.token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	return response
}

func (s *server) request(method, path, body string, status int, headers ...string) string {
	s.t.Helper()
	response := s.open(method, path, body, headers...)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		s.t.Fatalf("%s %s: status %d, want %d (%v): %s", method, path, response.StatusCode, status, err, reply)
	}
	return string(reply)
}

func (s *server) post(path, body string, status int, headers ...string) string {
	s.t.Helper()
	return s.request(http.MethodPost, path, body, status, headers...)
}

func (s *server) get(path string) string {
	s.t.Helper()
	return s.request(http.MethodGet, path, "", http.StatusOK)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: ", what)
		}
	}
}

func TestServeSearchesBehindItsToken(t *testing.T) {
	h := newHome(t)
	s := h.serve()
	h.ok("memory", "add", "The boiler was serviced")
	const search, query = "/v1/memory/search", `{"query": "boiler"}`
	contains(t, s.request(http.MethodGet, "/health", "", 200, "Authorization", ""), `{"status":"ok"}`)
	if got, want := s.post(search, query, 200), h.ok("memory", "search", "--json", "boiler"); got != want || !strings.Contains(got, "serviced") {
		t.Errorf("the server gave %s and the command %s", got, want)
	}
	contains(t, s.post(search, `{"query": "boiler", "space": "club"}`, 200), `{"hits":[]}`)
	for _, token := range []string{"", "Bearer ", "Bearer wrong", s.token} {
		contains(t, s.post(search, query, 401, "Authorization", token), "authentication_error")
	}
	s.post(search, query, 403, "Host", "evil.example")
	s.post(search, query, 403, "Origin", "https://evil.example")
	s.post(search, query, 403, "Origin", "null")
	s.post(search, query, 200, "Origin", s.url)
	for _, body := range []string{``, `{`, `[]`, `{}`, `{"query": 1}`, `{"query": "a", "budget": -1}`} {
		contains(t, s.post(search, body, 400), `"code":400`)
	}
	s.post(search, `{"query": "`+strings.Repeat("a", 1<<20), 413)

	contains(t, h.fails(1, "serve", "--port", "0"), "another `weft serve` (process ")
	if err := s.cmd.Process.Signal(os.Interrupt); err == nil && s.cmd.Wait() != nil {
		t.Error("the server did not stop cleanly")
	}
	if s.kill(); h.serve().token != s.token {
		t.Error("the token changed")
	}
}

func TestServeResumesACrashedTurnTwiceAtMost(t *testing.T) {
	var hang atomic.Bool
	model := llmtest.Chat(t, func(llmtest.Request) llmtest.Response {
		return llmtest.Response{Text: "Here it is.", Hang: hang.Load()}
	})
	h := newHome(t).use(model)
	crash := func(cmd *exec.Cmd, asked int) {
		eventually(t, "a request", func() bool { return len(model.Requests()) == asked })
		(&server{cmd: cmd}).kill()
	}
	shows := func(id, text string) func() bool {
		return func() bool { return strings.Contains(h.ok("conversations", "show", id), text) }
	}
	oneShot := func(id string) *exec.Cmd {
		cmd := h.command("-s", id, "-m", "a question")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		return cmd
	}

	hang.Store(true)
	crash(oneShot("cursed"), 1)
	crash(h.serve().cmd, 2)
	crash(h.serve().cmd, 3)
	s := h.serve()
	eventually(t, "giving up", shows("cursed", "gave up"))
	s.kill()

	crash(oneShot("lucky"), 4)
	hang.Store(false)
	h.serve()
	eventually(t, "the answer", shows("lucky", "Here it is."))
	if n := len(model.Requests()); n != 5 {
		t.Errorf("%d requests", n)
	}
}

func TestServeDistilsOnceItIsQuiet(t *testing.T) {
	model := llmtest.Chat(t, puppet(employer))
	h := newHome(t).use(model)
	h.write("config.json", `{"memory": {"quietSeconds": 1}}`)
	h.serve()
	h.ok("-m", "I work at Acme")
	eventually(t, "distilling", func() bool { return strings.Contains(h.pipe("", "memory", "get").stdout, "Works at [[Acme]]") })
	if n := len(model.Requests()); n != 2 {
		t.Errorf("%d requests", n)
	}
}
