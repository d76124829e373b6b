package weft_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tiktoken-go/tokenizer/codec"

	"example.com/weft"
	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/testenv"
)

// stock gives a rig the skills and MCP tools of testdata/catalog.txt, and returns the requests by the name that answers them.
func (r *rig) stock(settings string) map[string]string {
	data, err := os.ReadFile("testdata/catalog.txt")
	must(r.t, err)
	requests, servers := map[string]string{}, map[string]*mcp.Server{}
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server { return servers[r.URL.Path[1:]] }, &mcp.StreamableHTTPOptions{Stateless: true}))
	r.t.Cleanup(remote.Close)
	var entries []string
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		fields := strings.Split(line, " | ")
		if len(fields) == 3 {
			requests[fields[0]] = fields[2]
		}
		name := strings.SplitN(fields[0], "_", 3)
		if name[0] == "skill" {
			r.write("skills/"+name[1]+"/SKILL.md", fmt.Sprintf("---\nname: %s\ndescription: %s\n---\nSteps.", name[1], fields[1]))
			continue
		}
		if servers[name[1]] == nil {
			servers[name[1]] = mcp.NewServer(&mcp.Implementation{Name: name[1]}, nil)
			entries = append(entries, fmt.Sprintf(`%q: {"enabled": true, "url": "%s/%[1]s"}`, name[1], remote.URL))
		}
		servers[name[1]].AddTool(&mcp.Tool{Name: name[2], Description: fields[1], InputSchema: map[string]string{"type": "object"}}, nil)
	}
	r.write("config.json", `{`+settings+`"mcpServers": {`+strings.Join(entries, ",")+`}}`)
	r.restart()
	return requests
}

func TestFixedPromptBarelyGrowsWithTheCatalog(t *testing.T) {
	r := newRigOn(t, llmtest.Chat(t, obey), weft.Options{})
	r.stock("")
	contains(t, r.ask(`find_tools {"query":"refund"}`), "mcp_stripe_create_refund")
	first := r.lastRequest()
	var body struct{ Tools json.RawMessage }
	must(t, json.Unmarshal(first.Body, &body))
	tokens, err := codec.NewO200kBase().Count(first.System + string(body.Tools))
	must(t, err)
	if t.Log(tokens, "o200k tokens"); tokens > 1700 {
		t.Errorf("the system prompt and tools take %d tokens", tokens)
	}
	// A skill that arrives in mid-conversation is usable, and leaves the cached prefix alone.
	r.write("skills/aardvark/SKILL.md", "---\ndescription: Digs.\n---\nDig here.")
	contains(t, r.ask("skill_aardvark {}"), "Dig here.")
	equal(t, r.lastRequest().System, first.System)
}

func TestSkillsAndServersAreForTheOwnerAndTheAgentsThatNameThem(t *testing.T) {
	r := newRig(t, obey, weft.Options{})
	r.stock(`"agents": {"dj": {"tools": ["mcp_spotify_*"]}},`)
	r.session = weft.Session{Agent: "dj"}
	found := r.ask(`find_tools {"query":"create a playlist or a pdf or an issue"}`)
	if contains(t, found, "mcp_spotify_create_playlist"); strings.Contains(found, "github") || strings.Contains(found, "skill_") {
		t.Error(found)
	}
	contains(t, r.ask("skill_pdf {}"), "not available")
	r.session = weft.Session{Space: "ana"}
	r.session.From.Guest = "ana"
	contains(t, r.ask("mcp_spotify_pause {}")+r.ask(`find_tools {"query":"spotify pdf"}`), "not available", "Nothing matches")
	equal(t, strings.Contains(r.lastRequest().System, "spotify"), false)
}

// topThree counts the requests for which find_tools names the answer among its first three.
func (r *rig) topThree(requests map[string]string) (hits int) {
	for name, request := range requests {
		r.session = weft.Session{}
		var top []string
		for line := range strings.Lines(r.ask(fmt.Sprintf(`find_tools {"query":%q}`, request))) {
			if found, _, _ := strings.Cut(line, ": "); line[0] != '{' && len(top) < 3 {
				top = append(top, found)
			}
		}
		if slices.Contains(top, name) {
			hits++
		}
	}
	return hits
}

func TestFindToolsUnderstandsParaphrases(t *testing.T) {
	data, err := os.ReadFile("testdata/paraphrases.txt")
	must(t, err)
	everyday := map[string]string{}
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		name, request, _ := strings.Cut(line, " | ")
		everyday[name] = request
	}
	equal(t, len(everyday), 100)
	for embeddings, least := range map[string][2]int{"local": {90, 85}, "none": {40, 0}} {
		t.Run(embeddings, func(t *testing.T) {
			models := os.Getenv("WEFT_TEST_MODELS")
			testenv.Need(t, models != "" || embeddings == "none", "WEFT_TEST_MODELS is not set; .ci/embedding-models downloads the models")
			r := newRig(t, obey, weft.Options{})
			t.Setenv("WEFT_EMBEDDINGS", embeddings)
			oblique := r.stock(fmt.Sprintf(`"memory": {"modelDir": %q, "recallChars": 0},`, models))
			plain, hard := r.topThree(everyday), r.topThree(oblique)
			if t.Logf("in the top 3: %d of 100 everyday requests, %d of %d oblique ones", plain, hard, len(oblique)); plain < least[0] || hard < least[1] {
				t.Fail()
			}
		})
	}
}
