package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"example.com/weft/internal/testenv"
)

// realServers returns the folder of their packages, and the Node to run them with.
func realServers(t *testing.T) (packages, node string) {
	dir := os.Getenv("WEFT_TEST_MCP")
	testenv.Need(t, dir != "", `this needs the real MCP servers: eval "$(.ci/mcp-servers)"`)
	return dir + "/node_modules/", dir + "/node/bin/node"
}

func TestRealServerEverything(t *testing.T) {
	packages, node := realServers(t)
	program := packages + "@modelcontextprotocol/server-everything/dist/index.js"
	for transport, path := range map[string]string{"stdio": "", "streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			h, add := operated(t), []string{"--", "node", program}
			if path != "" {
				free, err := net.Listen("tcp", "127.0.0.1:0")
				if err != nil {
					t.Fatal(err)
				}
				free.Close()
				cmd := exec.CommandContext(t.Context(), node, program, transport)
				cmd.Env = []string{fmt.Sprint("PORT=", free.Addr().(*net.TCPAddr).Port)}
				stderr, _ := cmd.StderrPipe()
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = cmd.Wait() })
				for lines := bufio.NewScanner(stderr); lines.Scan() && !strings.Contains(lines.Text(), "on port"); {
				}
				add = []string{"http://" + free.Addr().String() + path}
			}
			contains(t, h.ok(append([]string{"extensions", "add", "--yes", "all"}, add...)...), "mcp_all_get-sum", "is enabled")
			contains(t, h.do(`find_tools {"query":"sum of two numbers"}`, `mcp_all_get-sum {"a":"2","b":3}`, `mcp_all_get-tiny-image {}`, `mcp_all_echo {}`,
				`mcp_all_get-structured-content {"location":"Chicago"}`, `mcp_all_get-resource-links {"count":1}`, `mcp_all_get-resource-reference {}`,
				`mcp_all_trigger-long-running-operation {"duration":0.1,"steps":2}`),
				"mcp_all_get-sum: ", "is 5", "+image", "bad arguments", "temperature", "](demo://", "plaintext resource", "completed")
		})
	}
}

func TestRealServerFilesystem(t *testing.T) {
	packages, _ := realServers(t)
	h, notes, elsewhere := operated(t), t.TempDir(), t.TempDir()
	save(t, elsewhere+"/diary", "dear diary")
	// A folder that is only named in the arguments is given for reading.
	h.ok("extensions", "add", "--yes", "files", "--write", notes, "--", "node", packages+"@modelcontextprotocol/server-filesystem/dist/index.js", notes, elsewhere)
	contains(t, h.do(`mcp_files_write_file {"path":"`+notes+`/a.md","content":"milk"}`, `mcp_files_read_text_file {"path":"`+notes+`/a.md"}`,
		`mcp_files_read_text_file {"path":"`+elsewhere+`/diary"}`, `mcp_files_write_file {"path":"`+notes+`/b.md","content":"x"}`), "Successfully", "\nmilk", "dear diary", "needs the owner's approval")
	contains(t, h.do(`mcp_files_write_file {"path":"`+elsewhere+`/a.md","content":"x"}`), "EACCES")
}

func TestRealServerPlaywright(t *testing.T) {
	packages, _ := realServers(t)
	chromium, err := exec.LookPath("chromium")
	testenv.Need(t, err == nil, "this needs chromium")
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><title>Shop</title><button onclick="this.textContent = 'Bought ' + 6 * 7">Buy</button>`)
	})
	shop, other := httptest.NewServer(page), httptest.NewServer(page)
	defer shop.Close()
	defer other.Close()
	h := operated(t)
	h.ok("extensions", "add", "--yes", "web", "--host", shop.Listener.Addr().String(), "--", "node", packages+"@playwright/mcp/cli.js",
		"--headless", "--isolated", "--no-sandbox", "--executable-path", chromium)
	h.ok("config", "set", "mcpServers.web.autoApprove", "browser_navigate,browser_click")
	got := h.do(`mcp_web_browser_navigate {"url":"`+shop.URL+`"}`, `mcp_web_browser_click {"target":"button"}`, `mcp_web_browser_snapshot {}`,
		`mcp_web_browser_take_screenshot {}`, `mcp_web_browser_navigate {"url":"`+other.URL+`"}`)
	contains(t, got, "Page Title: Shop", "Bought 42", "+image", "not in mcpServers.web.hosts")
	eventually(t, "the end of the browser", func() bool { return processesWith(h.dir) == 0 })
}

// TestConformance has the suite run this binary again, as the client below.
func TestConformance(t *testing.T) {
	packages, node := realServers(t)
	suite := packages + "@modelcontextprotocol/conformance/dist/index.js"
	list, err := exec.Command(node, suite, "list", "--client").Output()
	// Those marked as extensions are for signing in without a person.
	scenarios := regexp.MustCompile(`- (\S+) \[(?:20|draft)`).FindAllStringSubmatch(string(list), -1)
	if err != nil || len(scenarios) < 23 {
		t.Fatal(err, string(list))
	}
	for _, scenario := range scenarios {
		t.Run(scenario[1], func(t *testing.T) {
			cmd := exec.Command(node, suite, "client", "--scenario", scenario[1], "--command", os.Args[0]+" conformance-client "+binary)
			cmd.Dir = t.TempDir()
			cmd.Env = append(os.Environ(), "WEFT_HOME="+cmd.Dir, "WEFT_EMBEDDINGS=none")
			if out, err := cmd.CombinedOutput(); err != nil || !regexp.MustCompile(`Passed: \d+/\d+, 0 failed, 0 warnings`).Match(out) {
				t.Errorf("%v\n%s", err, out[max(len(out)-3000, 0):])
			}
		})
	}
}

// As conformance-client WEFT URL, the test binary is an owner who adds the server and calls each of its tools.
func init() {
	if len(os.Args) != 4 || os.Args[1] != "conformance-client" {
		return
	}
	var given struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	_ = json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given) // most scenarios give none
	_ = os.WriteFile(os.Getenv("WEFT_HOME")+"/config.json", fmt.Appendf(nil, `{"mcpServers": {"m": {"enabled": true, "url": %q, "oauth": {"clientId": %q, "clientSecret": %q,
		"clientMetadataUrl": "https://conformance-test.local/client-metadata.json"}}}}`, os.Args[3], given.ID, given.Secret), 0o600)
	weft := func(args ...string) []byte {
		cmd := exec.Command(os.Args[2], append([]string{"extensions", "--yes", "--json"}, args...)...)
		var said visitor
		cmd.Stderr = &said
		out, err := cmd.Output()
		if fmt.Fprint(os.Stderr, said.String()); err != nil {
			os.Exit(1)
		}
		return out
	}
	var tools []struct{ Name string }
	_ = json.Unmarshal(weft("review", "m"), &tools) // the suite notices calls that are missing
	for _, t := range tools {
		weft("call", "m", t.Name, `{"a":5,"b":3}`)
	}
	os.Exit(0)
}
