package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
)

const chatPath = "/v1/chat/completions"

// chatBody has the user and the assistant speak by turns.
func chatBody(extra string, texts ...string) string {
	var messages []string
	for i, text := range texts {
		messages = append(messages, fmt.Sprintf(`{"role":%q,"content":%q}`, []string{"user", "assistant"}[i%2], text))
	}
	return `{` + extra + `"messages":[` + strings.Join(messages, ",") + `]}`
}

func TestResentHistoryIsKeptOnce(t *testing.T) {
	model := llmtest.Anthropic(t, scenes)
	h := newHome(t).use(model)
	s := h.serve()
	contains(t, s.post(chatPath, chatBody("", "apples"), 200), "Noted 1.")
	first := lastRequest(t, model)
	s.kill()
	s = h.serve()
	contains(t, s.post(chatPath, chatBody("", "apples", "Noted 1.", "pears"), 200), "Noted 3.")
	if err := llmtest.Extends(first, lastRequest(t, model)); err != nil {
		t.Error(err)
	}
	// An edit, and then a history that began elsewhere.
	contains(t, s.post(chatPath, chatBody("", "apples", "Noted 1.", "plums"), 200), "Noted 3.")
	contains(t, s.post(chatPath, chatBody("", "figs", "Sweet.", "dates"), 200), "Noted 3.")
	contains(t, s.post(chatPath, chatBody("", "figs", "Sweet.", "dates", "Changed.", "limes"), 200), "Noted 5.")
	contains(t, fmt.Sprint(lastRequest(t, model).Messages), "Changed.")
	for _, word := range []string{"apples", "pears", "plums", "figs", "Sweet", "dates", "limes"} {
		if hits, lines := h.ok("memory", "search", word, "--json"), h.ok("conversations", "export"); strings.Count(hits, word) != 1 || strings.Count(lines, word) != 1 {
			t.Errorf("%s is not there once:\n%s", word, hits)
		}
	}

	contains(t, s.post(chatPath, chatBody("", "### Task:\nMake a title about quinces"), 200), "Noted 1.")
	if len(lastRequest(t, model).Tools) > 0 || len(h.holding("quinces")) > 0 {
		t.Error("a side request had tools, or was kept")
	}
}

func TestClientToolsComeBackAsCalls(t *testing.T) {
	model := llmtest.Anthropic(t, scenes)
	s := newHome(t).use(model).serve()
	const tools, ask = `"tools":[{"type":"function","function":{"name":"read_file","parameters":{"type":"object"}}}],`, `{"role":"user","content":"call read_file {\"f\":1}"}`
	reply := s.post(chatPath, `{`+tools+`"messages":[`+ask+`]}`, 200)
	contains(t, reply, `"finish_reason":"tool_calls"`, `"name":"read_file"`)
	id := unmarshal[struct {
		Choices []struct {
			Message struct {
				Calls []struct{ ID string } `json:"tool_calls"`
			}
		}
	}](t, reply).Choices[0].Message.Calls[0].ID
	results := fmt.Sprintf(`{%s"messages":[%s,{"role":"assistant","content":null,"tool_calls":[{"id":%q,"type":"function","function":{"name":"read_file","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":%[3]q,"content":"the client's file"}]}`, tools, ask, id)
	contains(t, s.post(chatPath, results, 200), "Result: the client's file.")
	if marked := s.sql(`SELECT body ->> 'outside' FROM events WHERE kind = 'tool_result'`); fmt.Sprint(marked) != "[1]" {
		t.Error(marked)
	}
	// The turn is over by now, and the same request still works.
	s.post(chatPath, results, 200)
	contains(t, fmt.Sprint(lastRequest(t, model).Messages), "the client's file")
}

func TestSessions(t *testing.T) {
	model := llmtest.Chat(t, scenes)
	s := newHome(t).use(model).serve()
	say := func(id, text string) string { return s.post(chatPath, chatBody(`"session_id":"`+id+`",`, text), 200) }
	say("a", "My dentist is Dr Okonkwo")
	say("a", `call memory_write {"target":"MEMORY.md","content":"Sees Dr Okonkwo"}`)
	for _, text := range []string{"Who is my dentist?", `call memory_search {"query":"dentist"}`, `call memory_get {"path":"chat:api:a"}`} {
		say("b", text)
		lacks(t, string(lastRequest(t, model).Body), "Okonkwo")
	}
	lacks(t, s.post(chatPath, chatBody("", "Who is my dentist?"), 200), "I recall")
	s.post(chatPath, chatBody(`"session_id":"a","space":"owner",`, "hi"), 400)

	contains(t, s.get("/v1/sessions/a"), "Okonkwo")
	contains(t, s.post("/v1/sessions/a/clear", "", 200), `"cleared":true`)
	contains(t, s.get("/v1/sessions/a"), `"messages":[]`)
	contains(t, say("a", "Who is my dentist?"), "I recall that.")
	if n := len(lastRequest(t, model).Messages); n != 1 {
		t.Error(n, "messages after clearing")
	}
	contains(t, s.get("/v1/usage/a"), `"callCount":4`, `"lastModel":"custom/fake"`)
	contains(t, s.post("/v1/sessions", `{"session_id":"c"}`, 201), `"key":"api:c"`)
	say("c", "A title")
	contains(t, s.get("/v1/sessions"), `"key":"api:c","title":"A title"`)
	s.request(http.MethodDelete, "/v1/sessions/c", "", 200)
	s.request(http.MethodDelete, "/v1/sessions/c", "", 404)
	contains(t, say("c", "again"), "Noted 1.")

	s.post("/v1/memory/write", `{"target":"Tea","content":"Green, no milk","space":"api:b"}`, 200)
	contains(t, s.get("/v1/memory/get?path=Tea&space=api:b"), "no milk")
	s.request(http.MethodGet, "/v1/memory/get?path=Tea", "", 404)
}

func TestEventsResumeAndIncludeOtherProcesses(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, scenes))
	s := h.serve()
	h.ok("-s", "shared", "-m", "one")
	response := s.open(http.MethodGet, "/v1/sessions/shared/events", "", "Last-Event-ID", "3")
	defer response.Body.Close()
	stream := lines{t: t, reader: bufio.NewReader(response.Body)}
	lacks(t, stream.await("id: 5\n"), "id: 3\n")
	h.ok("-s", "shared", "-m", "two")
	stream.await("Noted 3.")
	contains(t, s.post("/v1/sessions/shared/messages", `{"text":"three","id":"once"}`, 202), `"turn":10`)
	contains(t, s.post("/v1/sessions/shared/messages", `{"text":"three","id":"once"}`, 202), `"turn":10`)
	for seq := 4; seq <= 13; seq++ {
		if id := fmt.Sprintf("id: %d\n", seq); !strings.Contains(stream.raw, id) && strings.Count(stream.await(id), id) != 1 || strings.Count(stream.raw, id) != 1 {
			t.Error(id, stream.raw)
		}
	}
}

func TestATurnEndsWithItsClientOrItsTimeAndHoldsUpNoOther(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, scenes))
	h.write("config.json", `{"api": {"maxTurns": 2}}`)
	s := h.serve()
	hang := func(id string) io.Closer {
		response := s.open(http.MethodPost, chatPath, chatBody(`"stream":true,"session_id":"`+id+`",`, "hang"))
		(&lines{t: t, reader: bufio.NewReader(response.Body)}).await("First words")
		return response.Body
	}
	first := hang("slow")
	contains(t, s.post(chatPath, chatBody("", "hi"), 200), "Noted")
	second := hang("slower")
	contains(t, s.post(chatPath, chatBody("", "hi"), 429), "api.maxTurns")
	_, _ = first.Close(), second.Close()
	eventually(t, "both stop", func() bool { return strings.Contains(s.get("/metrics"), `weft_turns_total{status="stopped"} 2`) })

	h.ok("config", "set", "api.timeoutSeconds", "1")
	contains(t, s.post(chatPath, chatBody("", "hang"), 504), "timeout_error")
}

func TestAStreamRepeatsNothingAfterARetry(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, llmtest.Steps(
		llmtest.Response{Text: "Once upon", Cut: true}, llmtest.Say("Once upon a time."),
		llmtest.Call("calculator", `{"a":1,"b":2,"operation":"add"}`), llmtest.Response{Text: "Three, I", Cut: true}, llmtest.Response{Status: 401, Error: "no"},
	)))
	h.write("config.json", `{"retry": {"waitMs": 20}}`)
	s := h.serve()
	stream := lines{t: t, reader: bufio.NewReader(strings.NewReader(s.post(chatPath, chatBody(`"stream":true,`, "a story"), 200)))}
	if stream.await("[DONE]"); stream.prose != "Once upon a time." {
		t.Error(stream.prose)
	}
	failed := s.post(chatPath, chatBody(`"stream":true,"tool_events":true,`, "a sum"), 200)
	contains(t, failed, "event: tool_start\n", `"status":"ok","detail":"3"`, "event: error\n", "[DONE]")
	lacks(t, failed, `"finish_reason":"stop"`)
}

func TestWeatherThenCalculator(t *testing.T) {
	meteo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("name") == "Bangalore" {
			fmt.Fprint(w, `{"results":[{"name":"Bengaluru","latitude":12.97,"longitude":77.59}]}`)
		} else if r.FormValue("latitude") == "12.97" {
			fmt.Fprint(w, `{"current":{"temperature_2m":27}}`)
		}
	}))
	defer meteo.Close()
	h := newHome(t).use(llmtest.Chat(t, func(req llmtest.Request) llmtest.Response {
		var degrees int
		if req.Last().Role == llm.User {
			return llmtest.Call("use_tool", `{"name":"weather","arguments":{"city":"Bangalore"}}`)
		} else if _, err := fmt.Sscanf(req.Last().Text, "Bengaluru: %d", &degrees); err == nil {
			return llmtest.Call("calculator", fmt.Sprintf(`{"a":%d,"b":2,"operation":"multiply"}`, degrees))
		}
		return llmtest.Say("It is " + req.Last().Text)
	}))
	h.write("config.json", fmt.Sprintf(`{"weather": {"baseUrl": %q}, "agents": {"a": {"tools": ["weather"]}}}`, meteo.URL))
	s := h.serve()
	agents := unmarshal[[]struct{ ID string }](t, s.get("/agents"))
	contains(t, s.get("/tools"), `"name":"weather"`, `"name":"calculator"`)
	s.post("/sessions", `{"agentId":"nobody"}`, 404)
	path := "/sessions/" + unmarshal[struct{ SessionID string }](t, s.post("/sessions", `{"agentId":"`+agents[0].ID+`"}`, 201)).SessionID
	contains(t, s.post(path+"/turns", `{"input":"What is the weather in Bangalore and multiply the temperature by 2?"}`, 200), `"output":"It is 54","iterations":3`)
	if ran := h.sql("SELECT body ->> 'tool' FROM events WHERE kind = 'tool_start'"); fmt.Sprint(ran) != "[weather calculator]" {
		t.Error(ran)
	}
	s.post(path+"/turns", `{}`, 400)
	contains(t, s.get(path)+s.get("/sessions"), `"content":"It is 54"`, `"agentId":"weft"`)
	s.request(http.MethodDelete, path, "", 204)
	s.request(http.MethodGet, path, "", 404)
}

func TestSettingsAreLiveAndCannotWidenAccess(t *testing.T) {
	model := llmtest.Chat(t, scenes)
	h := newHome(t).use(model)
	s := h.serve()
	patch := func(path, value string, status int) string {
		return s.request(http.MethodPatch, "/v1/settings", fmt.Sprintf(`{"path":%q,"value":%q}`, path, value), status)
	}
	patch("agents.defaults.temperature", "0.25", 200)
	patch("temperature", "9", 400)
	s.post("/v1/settings/model", `{"provider":"nobody","model":"x"}`, 400)
	s.post("/v1/settings/model", `{"provider":"custom","model":"other"}`, 200)
	s.post(chatPath, chatBody("", "hi"), 200)
	contains(t, string(lastRequest(t, model).Body), `"temperature":0.25`, `"model":"other"`)
	for path, value := range map[string]string{
		"access.sandbox": "off", "ACCESS.Private_Hosts": "a", "access": "{}", "providers.custom.baseUrl": "http://a", "providers.custom": "{}",
		"agents.a": "{}", "agents.a.tools": "exec", "api.host": "::", "search.baseUrl": "http://a",
	} {
		contains(t, patch(path, value, 400), "widen")
		contains(t, s.post(chatPath, chatBody("", "/settings "+path+" "+value), 400), "widen")
	}
	lacks(t, h.read("config.json"), "other")
	for _, path := range []string{"/v1/settings", "/providers", "/v1/settings/providers", "/v1/status", "/v1/models", "/agents"} {
		lacks(t, s.get(path), llmtest.Key[len(llmtest.Key)-6:], s.token)
	}
}

func TestEveryRouteIsGuardedAlsoBehindAProxy(t *testing.T) {
	h := newHome(t)
	h.write("config.json", `{"api": {"publicUrl": "https://weft.example.net"}}`)
	s := h.serve()
	target, _ := url.Parse(s.url)
	var through atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { through.Add(1); r.SetURL(target); r.Out.Host = r.In.Host }})
	defer proxy.Close()
	routes := unmarshal[struct {
		Endpoints []struct{ Method, Path string }
	}](t, s.get("/v1/help")).Endpoints
	s.url = proxy.URL
	for _, r := range append(routes, struct{ Method, Path string }{"POST", "/mcp"}) {
		contains(t, s.get("/openapi.json"), `"`+r.Path+`"`)
		if r.Path != "/health" {
			s.request(r.Method, r.Path, "", 401, "Authorization", "", "X-Forwarded-For", "127.0.0.1")
		}
		s.request(r.Method, r.Path, "", 403, "Host", "evil.example")
		s.request(r.Method, r.Path, "", 403, "Origin", "https://evil.example")
	}
	s.request(http.MethodGet, "/v1/status", "", 200, "Host", "weft.example.net", "Origin", "https://weft.example.net")
	if len(routes) < 30 || through.Load() < 90 {
		t.Error(len(routes), through.Load())
	}
}
