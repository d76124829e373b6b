package e2e

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"os"
	"os/exec"
	"strings"
	"testing"

	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/testenv"
)

// withClients starts a server, and returns it with a way to run a program of e2e/clients against it.
func withClients(t *testing.T) (*server, func(args ...string) string) {
	dir := os.Getenv("WEFT_TEST_CLIENTS")
	testenv.Need(t, dir != "", `this needs the official clients: eval "$(.ci/clients)"`)
	s := newHome(t).use(llmtest.Chat(t, func(req llmtest.Request) llmtest.Response {
		if images := req.Last().Images; len(images) > 0 {
			return llmtest.Say("It is " + images[0].MediaType)
		} else if strings.HasSuffix(req.Last().Text, "\nbreak") {
			return llmtest.Response{Text: "Half of", Cut: true}
		}
		return scenes(req)
	}))
	s.write("config.json", `{"retry": {"attempts": 1}, "api": {"timeoutSeconds": 5}}`)
	server := s.serve()
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	return server, func(args ...string) string {
		cmd := exec.Command(strings.Replace(args[0], "CLIENTS", dir, 1), args[1:]...)
		cmd.Dir, cmd.Env = "clients", append(os.Environ(), "OPENAI_BASE_URL="+server.url+"/v1", "OPENAI_API_KEY="+server.token, "NODE_PATH="+dir+"/node_modules",
			"WEFT="+binary, "WEFT_HOME="+s.dir, "WEFT_EMBEDDINGS=none", "IMAGE=data:image/png;base64,"+base64.StdEncoding.EncodeToString(picture.Bytes()))
		if strings.HasSuffix(args[0], "schemathesis") { // it leaves files where it runs
			cmd.Dir = t.TempDir()
		}
		var stderr strings.Builder
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s%s", args, err, out, &stderr)
		}
		return string(out)
	}
}

func TestOfficialOpenAIClients(t *testing.T) {
	_, run := withClients(t)
	const want = "models: weft\nwhole: noted 1.\nstream: result: 42. true\nimage: it is image/png\nfailed: 502\nbroken: error\ntoken: 401\n"
	for _, client := range [][]string{{"CLIENTS/python/bin/python", "client.py"}, {"node", "client.cjs"}, {"go", "run", "."}} {
		if got := strings.ToLower(run(client...)); got != want {
			t.Errorf("%s:\n%s", client, got)
		}
	}
}

func TestOfficialMCPClient(t *testing.T) {
	s, run := withClients(t)
	got := run("node", "mcp.cjs")
	for _, transport := range []string{"stdio", "http"} {
		contains(t, got, transport+" memory_get memory_links memory_search memory_write\n", transport+" Saved in notes/Boiler.md", "outside] The boiler was serviced, says "+transport, transport+" Not in MEMORY.md yet")
	}
	if rows := s.ok("audit", "--type", "memory_write", "-s", "mcp", "--json"); strings.Count(rows, "Boiler") < 1 {
		t.Error(rows)
	}
}

func TestOfficialSchemaFindsNoServerError(t *testing.T) {
	s, run := withClients(t)
	s.post("/v1/sessions", `{"session_id":"0"}`, 201)
	// Event streams never end.
	out := run("CLIENTS/python/bin/schemathesis", "run", s.url+"/openapi.json", "-H", "Authorization: Bearer "+s.token, "--seed", "1", "--max-examples", "15",
		"--checks", "not_a_server_error,response_schema_conformance", "--exclude-path-regex", "/events$", "--phases", "coverage,fuzzing", "--suppress-health-check", "all")
	contains(t, out, "Tested: ")
	lacks(t, s.ok("logs"), "a request failed")
}
