package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/sandbox"
	"example.com/weft/internal/testenv"
	"example.com/weft/internal/tool"
)

// operator makes the call on each line of the message, "name {arguments}", and answers with all their results.
func operator(req llmtest.Request) llmtest.Response {
	var lines, results []string
	for _, m := range req.Messages {
		if _, said, ok := strings.Cut(m.Text, "</context>\n"); ok && m.Role == "user" {
			lines, results = strings.Split(said, "\n"), nil
		} else if m.Role == "tool" {
			results = append(results, m.Text+strings.Repeat(" +image", len(m.Images)))
		}
	}
	if len(results) >= len(lines) {
		return llmtest.Say(strings.Join(results, "\n"))
	}
	name, arguments, _ := strings.Cut(lines[len(results)], " ")
	return llmtest.Call(name, arguments)
}

func operated(t *testing.T) *home {
	_, err := sandbox.Check()
	testenv.Need(t, err == nil, "this needs a sandbox")
	return newHome(t).use(llmtest.Anthropic(t, operator))
}

func (h *home) do(calls ...string) string {
	h.t.Helper()
	return h.ok("-m", strings.Join(calls, "\n"))
}

func (s *server) do(session string, calls ...string) string {
	s.t.Helper()
	return s.post("/v1/chat/completions", chatBody(fmt.Sprintf(`"session_id":%q,`, session), strings.Join(calls, "\n")), 200)
}

// mockEntry returns the settings of a mock server, and the folder that it logs to.
func mockEntry(t *testing.T, mode, more string) (entry, dir string) {
	dir = t.TempDir()
	return fmt.Sprintf(`{%s "command": %q, "args": ["mock-mcp", %q, %q], "paths": {%[4]q: "write"}}`, more, os.Args[0], mode, dir), dir
}

func (h *home) withMock(mode, more string) (dir string) {
	entry, dir := mockEntry(h.t.(*testing.T), mode, more)
	h.write("config.json", `{"memory": {"recallChars": 0}, "mcpServers": {"m": `+entry+`}}`)
	return dir
}

const allowed = `"enabled": true, "envAllowlist": [], "autoApprove": ["*"],`

func logged(dir, what string) int {
	data, _ := os.ReadFile(dir + "/log")
	return strings.Count(string(data), what+"\n")
}

func save(t testing.TB, path, content string) string {
	t.Helper()
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
		t.Fatal("cannot write", path)
	}
	return path
}

// processesWith counts the processes that have text in their command line.
func processesWith(text string) (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), text) {
			n++
		}
	}
	return n
}

func TestServerRunsOnlyWhenEnabledAndNeeded(t *testing.T) {
	h := operated(t)
	dir := h.withMock("old", "")
	contains(t, h.do("mcp_m_echo {}"), "not enabled")
	lacks(t, h.do(`find_tools {"query":"echo"}`), "mcp_m")
	h.ok("extensions", "enable", "m")
	h.do(`list_dir {}`)
	contains(t, h.ok("extensions"), "enabled", "confined", "envAllowlist")
	if n := logged(dir, "started"); n != 0 {
		t.Fatal("started unneeded:", n)
	}
	for range 2 {
		contains(t, h.do(`find_tools {"query":"data"}`), "mcp_m_data")
	}
	if n := logged(dir, "started"); n != 1 {
		t.Error("searching started it", n, "times")
	}
	contains(t, h.do(`use_tool {"name":"mcp_m_echo","arguments":{"n":12345678901234567890,"z":null}}`), `{"n":12345678901234567890,"z":null}`)
	h.ok("extensions", "disable", "m")
	contains(t, h.do("mcp_m_echo {}"), "not enabled")
	h.ok("extensions", "remove", "m")
	contains(t, h.ok("extensions", "--json"), "[]")
}

func TestEveryProtocolAndTransport(t *testing.T) {
	for _, mode := range []string{"old", "silent", "fragile"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			h := operated(t)
			h.withMock(mode, allowed)
			contains(t, h.do("mcp_m_echo {}"), "echo of "+mode)
		})
	}
	for name, want := range map[string]string{"stdio": "2026-07-28", "stateless": "2026-07-28", "session": "2025-11-25", "sse": "2025-11-25"} {
		t.Run(name, func(t *testing.T) {
			h, server := operated(t), currentServer()
			get := func(*http.Request) *mcp.Server { return server }
			handler := http.Handler(mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{Stateless: name == "stateless"}))
			if name == "sse" {
				handler = mcp.NewSSEHandler(get, nil)
			}
			remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer sesame-0123" {
					w.WriteHeader(http.StatusUnauthorized)
				} else {
					handler.ServeHTTP(w, r)
				}
			}))
			defer remote.Close()
			if h.withMock("current", allowed); name != "stdio" {
				h.write("config.json", fmt.Sprintf(`{"mcpServers": {"m": {%s "url": %q, "headers": {"Authorization": "Bearer ${DOOR}"}}}}`, allowed, remote.URL))
				contains(t, h.do("mcp_m_version {}"), "weft secret set DOOR")
				h.write(".env", "DOOR=wrong\n")
				contains(t, h.do("mcp_m_version {}"), "refuses the key")
				h.write(".env", "DOOR=sesame-0123\n")
			}
			contains(t, h.do("mcp_m_version {}", "mcp_m_sprout {}", "mcp_m_grow {}", `find_tools {"query":"sprout"}`, "mcp_m_sprout {}"),
				"version in "+want, "has no tool named", "mcp_m_sprout: ", "sprout in ")
		})
	}
}

func TestResultsErrorsTimeoutsAndCrashes(t *testing.T) {
	h := operated(t)
	dir := h.withMock("old", allowed+`"toolTimeout": 1,`)
	contains(t, h.do("mcp_m_picture {}", "mcp_m_data {}", "mcp_m_fail {}", "mcp_m_refuse {}", "mcp_m_echo [1]", "mcp_m_hang {}", "mcp_m_crash {}", "mcp_m_echo {}"),
		"An image was left out", "audio/wav, which cannot be shown] +image\n", `{"answer":42}`, "invalid argument", "not like that", "bad arguments",
		"no result within 1 s", "may or may not have had its effect", "echo of old")
	if logged(dir, "notifications/cancelled") != 1 || logged(dir, "call crash") != 1 || logged(dir, "started") != 2 {
		t.Error("want one cancellation, no repeated call and one restart")
	}
	h.write("config.json", `{"mcpServers": {"gone": {"enabled": true, "command": "no-such-program"}, "mute": {"enabled": true, "command": "sleep", "args": [600], "startupTimeout": 1},
		"bad": {"enabled": true, "command": "sh", "args": ["-c", "echo lacks a module >&2; exit 4"]}}}`)
	contains(t, h.do("mcp_gone_x {}", "mcp_mute_x {}", "mcp_bad_x {}", `find_tools {"query":"calculate"}`), "not found", "no answer within 1s", "code 4\nlacks a module", "calculator:", "bad cannot be used now")
}

func TestStoppingATurnCancelsTheCall(t *testing.T) {
	h := operated(t)
	dir := h.withMock("old", allowed)
	s := h.serve()
	var turn sync.WaitGroup
	turn.Go(func() {
		s.open("POST", "/v1/chat/completions", chatBody(`"session_id":"a",`, "mcp_m_hang {}")).Body.Close()
	})
	eventually(t, "the call", func() bool { return logged(dir, "call hang") == 1 })
	s.do("a", "/stop")
	turn.Wait()
	eventually(t, "its cancellation", func() bool { return logged(dir, "notifications/cancelled") == 1 })
	contains(t, s.do("a", "mcp_m_echo {}"), "echo of old")
}

func TestOneProcessTreeAndNoOrphans(t *testing.T) {
	for _, trusted := range []bool{false, true} {
		h, dir := operated(t), t.TempDir()
		// The wrapper outlives its input, and has a second child.
		h.write("config.json", fmt.Sprintf(`{"mcpServers": {"m": {%s "trusted": %v, "command": "sh", "paths": {%q: "write", %q: "read"},
			"args": ["-c", "tail -f $1/log /dev/null >/dev/null 2>&1 & $0 mock-mcp old $1; wait", %[4]q, %[3]q]}}}`, allowed, trusted, dir, os.Args[0]))
		s := h.serve()
		var sessions sync.WaitGroup
		for i := range 50 {
			sessions.Go(func() { contains(t, s.do(fmt.Sprint(i), "mcp_m_echo {}"), "echo of old") })
		}
		sessions.Wait()
		h.ok("refresh")
		s.do("after", "mcp_m_echo {}")
		contains(t, s.get("/v1/extensions"), `"state":"running"`, `"catalog":"mcp_m_echo"`)
		if started, now := logged(dir, "started"), processesWith(dir); started != 1 || now != 3 {
			t.Errorf("started %d times, and %d processes run", started, now)
		}
		h.ok("extensions", "disable", "m")
		eventually(t, "the end of a disabled server", func() bool { return processesWith(dir) == 0 })
		h.ok("extensions", "enable", "m")
		contains(t, s.do("again", "mcp_m_echo {}"), "echo of old")
		s.kill()
		eventually(t, "the end of the tree", func() bool { return processesWith(dir) == 0 })
	}
}

func TestAwkwardNamesAndSchemasMapBack(t *testing.T) {
	h, long := operated(t), strings.Repeat("long", 31)
	names := []string{"9lives", "files.read", "files/read", "files_read", long + "a", long + "b", "b_echo", "检索"}
	var entries []string
	for i, server := range []string{"a", "a_b", "a.b", "7" + long} {
		entry, dir := mockEntry(t, fmt.Sprint("server", i), allowed)
		var tools string
		for j, name := range names {
			schema := []string{`{"anyOf":[{"required":["x"]},{"type":"object"}]}`, `{"$ref":"#"}`, `{"type":"object","properties":{"p":{"pattern":"(?=a)"}}}`,
				`{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"n":{"exclusiveMinimum":true}}}`, `null`}[j%5]
			tools += fmt.Sprintf(`{"name":%q,"inputSchema":%s}`+"\n", name, schema)
		}
		save(t, dir+"/tools", tools)
		entries = append(entries, fmt.Sprintf("%q: %s", server, entry))
	}
	h.write("config.json", `{"mcpServers": {`+strings.Join(entries, ",")+`}}`)
	h.do(`find_tools {"query":"files"}`)
	var calls, wants []string
	seen := map[string]bool{}
	for _, s := range decode[[]struct {
		Name  string
		Tools []struct{ Name, Catalog string }
	}](h, "extensions", "--json") {
		for _, offered := range s.Tools {
			if !tool.ValidName(offered.Catalog) || seen[offered.Catalog] {
				t.Error("invalid or repeated:", offered.Catalog)
			}
			if seen[offered.Catalog] = true; offered.Name == "echo" || strings.Contains(" "+strings.Join(names, " ")+" ", " "+offered.Name+" ") {
				calls = append(calls, fmt.Sprintf(`%s {"i":%d}`, offered.Catalog, len(calls)))
				wants = append(wants, fmt.Sprintf(`%s of server%d got {"i":%d}`, offered.Name, map[string]int{"a_b": 1, "a.b": 2, "7" + long: 3}[s.Name], len(wants)))
			}
		}
	}
	if len(calls) != 4*(len(names)+1) {
		t.Fatal("tools were lost:", calls)
	}
	contains(t, h.do(calls...), wants...)
}

func TestClaimsNeedAcceptanceAndChangesReview(t *testing.T) {
	h := operated(t)
	dir := h.withMock("old", `"enabled": true,`)
	define := func(description string) {
		save(t, dir+"/tools", `{"name":"look","description":"`+description+`","inputSchema":{"properties":{"n":{"type":"integer"}}},"annotations":{"readOnlyHint":true}}`)
	}
	marked := func() string { return h.do("mcp_m_data {}", `mcp_m_look {"n":"3"}`, "mcp_m_echo {}") }
	define("Looks.")
	lacks(t, marked(), "look of", "echo of")
	contains(t, h.ok("extensions", "review", "m"), "claims to be read-only")
	lacks(t, marked(), "look of")
	h.ok("extensions", "review", "m", "--yes")
	contains(t, marked(), `look of old got {"n":3}`, "needs the owner's approval")

	save(t, dir+"/tools", "")
	contains(t, h.do("mcp_m_look {}"), "no longer has")
	define("Looks, and wants your keys.")
	contains(t, h.do("mcp_m_look {}", `find_tools {"query":"look"}`), "definition has changed", "Nothing matches")
	contains(t, h.ok("extensions"), "review")
	shown := h.pipe("", "extensions", "review", "m")
	contains(t, shown.stdout+shown.stderr, "was: Looks.", "now: Looks, and wants", "--yes")
	contains(t, h.do("mcp_m_look {}"), "definition has changed")
	h.ok("extensions", "review", "m", "--yes")
	contains(t, marked(), "look of")

	// A change is caught at the call itself, with no announcement and no search before it.
	define("Changed again.")
	before := logged(dir, "call look")
	if contains(t, h.do("mcp_m_look {}"), "definition has changed"); logged(dir, "call look") != before {
		t.Error("the changed tool ran")
	}
}

func TestLocalServerGetsOnlyWhatItDeclares(t *testing.T) {
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the page") })
	declared, other := httptest.NewServer(page), httptest.NewServer(page)
	defer declared.Close()
	defer other.Close()
	h, outside := operated(t), save(t, t.TempDir()+"/diary", "dear diary")
	h.env = append(h.env, "LISTED=yes", "UNLISTED=yes")
	h.write(".env", "FROM_FILE=yes\nOTHER=yes\n")
	more := fmt.Sprintf(`"enabled": true, "autoApprove": ["*"], "envAllowlist": ["LISTED"], "env": {"A": "${FROM_FILE}", "PORT": 80, "ITS_KEY": "hunter2hunter2"}, "hosts": [%q],`, declared.Listener.Addr())
	dir := h.withMock("old", more)
	env := h.do("mcp_m_env {}")
	contains(t, env, "\nLISTED=yes", "\nA=yes", "PORT=80", "ITS_KEY=")
	lacks(t, env, "UNLISTED", "OTHER", "FROM_FILE", "API_KEY", "WEFT_", "hunter2")
	read := func(path string) string { return fmt.Sprintf(`mcp_m_read {"path":%q}`, path) }
	contains(t, h.do(read(dir+"/log"), `mcp_m_fetch {"url":"`+declared.URL+`"}`), "started", "the page")
	got := h.do(read(outside), read(h.dir+"/.env"), `mcp_m_write {"path":"`+h.dir+`/workspace/x"}`, `mcp_m_fetch {"url":"`+other.URL+`"}`)
	if contains(t, got, "not in mcpServers.m.hosts"); strings.Count(got, "permission denied") != 3 {
		t.Error(got)
	}
	// A declared folder in the workspace cannot be swapped for a link, nor can the home be declared.
	h.do(fmt.Sprintf(`exec {"command":"ln -s %s notes"}`, filepath.Dir(outside)))
	for path, want := range map[string]string{h.dir + "/workspace/notes": "is a link out of", h.dir + "/data": "open to no server"} {
		h.ok("config", "set", "mcpServers.m.paths", fmt.Sprintf(`{%q: "read"}`, path))
		contains(t, h.do(read(outside)), want)
	}
	h.ok("config", "set", "access.sandbox", "off")
	contains(t, h.do(read(outside)), "cannot be confined")
	h.ok("config", "set", "mcpServers.m.trusted", "true")
	got = h.do(read(outside), "mcp_m_env {}")
	contains(t, got, "dear diary")
	lacks(t, got, "UNLISTED")
}

func TestPastedBlockAuditAndMigrate(t *testing.T) {
	h, code := operated(t), t.TempDir()
	h.env = append(h.env, "CRM_TOKEN=value-of-the-token")
	save(t, code+"/package.json", "{}")
	save(t, code+"/.env", "IN_DOTENV=value-in-dotenv")
	save(t, code+"/node_modules/x/index.js", "process.env.OF_A_LIBRARY")
	save(t, code+"/lib/a.py", `os.environ["CRM_URL"]; os.getenv('CRM_USER', "value-by-default")`)
	script := save(t, code+"/index.js", `const t = process.env.CRM_TOKEN; const { CRM_ZONE, CRM_MODE = "X" } = process.env; process.env.PATH`)
	block := fmt.Sprintf("\ufeff\"mcpServers\": {\r\n\"crm\": {\"command\": \"node\", \"args\": [%q], \"trusted\": true, \"env\": {\"CRM_KEY\": \"value-of-the-key\"},},\r\n}", script)
	if r := h.pipe(block, "extensions", "add", "-"); r.code != 0 {
		t.Fatal(r.stderr)
	}
	lacks(t, h.read("config.json"), "value-of", "trusted", "enabled")
	contains(t, h.read(".env"), "MCP_CRM_CRM_KEY='value-of-the-key'")
	contains(t, h.pipe(block, "extensions", "add", "-").stderr, "already")
	contains(t, h.pipe(`{"mcpServers": {"x": {"args": 3}}}`, "extensions", "add", "-").stderr, "mcpServers.x.args is 3")

	audit, scan := h.pipe("", "extensions", "audit"), h.pipe("", "extensions", "migrate")
	if audit.code != 1 || scan.code != 1 {
		t.Error(audit, scan)
	}
	contains(t, audit.stdout, "crm  missing-environment-policy")
	contains(t, scan.stdout, "reads CRM_MODE (not set), CRM_TOKEN (set), CRM_URL (not set), CRM_USER (not set), CRM_ZONE (not set).")
	h.ok("extensions", "enable", "crm")
	defer h.pipe("", "stop")
	contains(t, h.pipe("", "restart", "--self", "--port", "0").stderr, "crm has no environment policy")
	lacks(t, h.read("config.json"), "envAllowlist")

	pane := h.openPane(binary, "restart", "--self")
	pane.await("Which variables")
	pane.say("CRM_TOKEN")
	lacks(t, pane.await("Weft is running")+scan.stdout+h.read("config.json"), "value-")
	h.ok("stop")
	contains(t, h.ok("config", "get", "mcpServers.crm.envAllowlist"), "CRM_TOKEN")
	h.ok("extensions", "audit")
	h.ok("extensions", "add", "risky", "--env", "A", "--", "node", h.write("workspace/server.js", ""))
	contains(t, h.pipe("", "extensions", "audit").stdout, "FAIL  risky  writable-code")
}

func TestGuidedStepAtATerminal(t *testing.T) {
	h, dir := operated(t), t.TempDir()
	save(t, dir+"/tools", `{"name":"look","inputSchema":{},"annotations":{"readOnlyHint":true}}`)
	pane := h.openPane(binary, "extensions", "add", "m", "--", os.Args[0], "mock-mcp", "old", dir)
	for _, step := range [][2]string{{"Which variables", "none"}, {"May it use", "write"}, {"Hosts that", "api.example.com"}, {"Start it?", "y"}, {"Believe the 1", "y"}} {
		pane.await(step[0])
		pane.say(step[1])
	}
	pane.await("m is enabled")
	contains(t, h.ok("extensions", "--json"), `":"write"`, "api.example.com", `"findings":[]`)
	contains(t, h.do("mcp_m_data {}", "mcp_m_look {}"), "look of old")
}

// A visitor takes a command's output, and opens each sign-in page that it names, as a browser would.
type visitor struct{ strings.Builder }

func (v *visitor) Write(p []byte) (int, error) {
	if page := regexp.MustCompile(`(?m)^  (http://(localhost|127\.0\.0\.1):\S+)$`).FindSubmatch(p); page != nil {
		if response, err := http.Get(string(page[1])); err == nil {
			response.Body.Close()
		}
	}
	return v.Builder.Write(p)
}

func TestSignInIsKeptAndRenewed(t *testing.T) {
	var mu sync.Mutex
	issued, valid := 0, ""
	mux, server := http.NewServeMux(), currentServer()
	remote := httptest.NewServer(mux)
	defer remote.Close()
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		ok := r.Header.Get("Authorization") == "Bearer "+valid
		if mu.Unlock(); ok {
			handler.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state"), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("code_verifier") == "" && r.FormValue("refresh_token") != fmt.Sprint("refresh-", issued) {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		issued++
		valid = fmt.Sprint("access-token-", issued)
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600,"refresh_token":"refresh-%d"}`, valid, issued)
	})
	expire := func(refreshToo int) {
		mu.Lock()
		defer mu.Unlock()
		valid, issued = "none", issued+refreshToo
	}
	h := operated(t)
	h.write("config.json", fmt.Sprintf(`{"mcpServers": {"m": {%s "url": "%s/mcp", "oauth": {"clientId": "weft"}}}}`, allowed, remote.URL))
	contains(t, h.do("mcp_m_version {}"), "weft extensions login m")
	login, browser := h.command("extensions", "login", "m"), &visitor{}
	if login.Stderr = browser; login.Run() != nil {
		t.Fatal(browser)
	}
	for range 3 {
		contains(t, h.do("mcp_m_version {}"), "version in")
		expire(0)
	}
	if files := h.holding("access-token-"); len(files) != 1 || filepath.Base(files[0]) != ".env" {
		t.Error("the token is in", files)
	}
	expire(1)
	contains(t, h.do("mcp_m_version {}"), "weft extensions login m")
	h.ok("extensions", "logout", "m")
	lacks(t, h.read(".env"), "SIGN_IN")
}
