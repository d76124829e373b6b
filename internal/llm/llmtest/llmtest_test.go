package llmtest_test

import (
	"net/http"
	"strings"
	"testing"

	"example.com/weft/internal/llm/llmtest"
)

// refusal sends body, and returns why the server refused it.
func refusal(t *testing.T, server *llmtest.Server, path, body string) string {
	req, _ := http.NewRequest(http.MethodPost, server.URL+path, strings.NewReader(body))
	req.Header = http.Header{"X-Api-Key": {llmtest.Key}, "Authorization": {"Bearer " + llmtest.Key}, "Anthropic-Version": {"2023-06-01"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		return ""
	}
	all := server.Refusals()
	return all[len(all)-1]
}

// spoil checks that the valid body passes, and that each edit of it (old, new, reason) is refused.
func spoil(t *testing.T, server *llmtest.Server, path, valid string, edits [][3]string) {
	if reason := refusal(t, server, path, valid); reason != "" {
		t.Fatal(reason)
	}
	for _, edit := range edits {
		if reason := refusal(t, server, path, strings.Replace(valid, edit[0], edit[1], 1)); !strings.Contains(reason, edit[2]) {
			t.Errorf("%s in place of %s: refused for %q, want %q", edit[1], edit[0], reason, edit[2])
		}
	}
}

func ok(llmtest.Request) llmtest.Response { return llmtest.Say("ok") }

func TestAnthropicRefusesWhatTheServiceDoes(t *testing.T) {
	const marked = `{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}`
	const result = `{"type":"tool_result","tool_use_id":"a","content":"fine"}`
	spoil(t, llmtest.Anthropic(t, ok), "/v1/messages", `{"model":"claude-sonnet-5-5","max_tokens":9,"stream":true,
		"tools":[{"name":"f","input_schema":{"type":"object"}}],"messages":[{"role":"user","content":"hi"},
		{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]},{"role":"user","content":[`+result+`]}]}`,
		[][3]string{
			{`"stream"`, `"store":true,"stream"`, "unknown field"},
			{`"stream"`, `"temperature":0.2,"stream"`, "temperature"},
			{`"stream"`, `"thinking":{"type":"enabled","budget_tokens":2000},"stream"`, "thinking.type"},
			{`[{"name":"f","input_schema":{"type":"object"}}]`, `null`, "valid list"},
			{`"name":"f"`, `"name":"a.b"`, "pattern"},
			{`{"type":"object"}`, `[]`, "schema"},
			{`"hi"`, `" "`, "non-whitespace"},
			{`"hi"`, "[" + strings.Repeat(marked+",", 4) + marked + "]", "maximum of 4"},
			{`"input":{}`, `"input":"x"`, "object as input"},
			{`{"type":"tool_use"`, `{"type":"thinking","thinking":"","signature":"x"},{"type":"tool_use"`, "signature"},
			{result, marked, "without results"},
			{result, marked + "," + result, "before any other"},
			{result, result + "," + result, "unexpected tool result"},
			{result + `]}`, result + `]},{"role":"assistant","content":"so"}`, "end with a user"},
		})
}

func TestChatRefusesWhatTheServiceDoes(t *testing.T) {
	const result = `{"role":"tool","tool_call_id":"a","content":"fine"}`
	spoil(t, llmtest.Chat(t, ok), "/chat/completions", `{"model":"gpt-6-sol","reasoning_effort":"none","stream":true,
		"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"object"}}}],"messages":[{"role":"user","content":"hi"},
		{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}}]},`+result+`]}`,
		[][3]string{
			{`"stream"`, `"max_tokens":9,"stream"`, "max_completion_tokens"},
			{`"none"`, `"low"`, "Function tools"},
			{`"role":"assistant"`, `"role":"assistant","reasoning_content":"x"`, "is unsupported"},
			{`"name":"f"`, `"name":"` + strings.Repeat("f", 65) + `"`, "pattern"},
			{`"id":"a"`, `"id":"` + strings.Repeat("a", 41) + `"`, "at most 40"},
			{`"{}"`, `"{"`, "JSON arguments"},
			{`"fine"`, `[{"type":"image_url","image_url":{"url":"data:image/gif;base64,R0lGODlh"}}]`, "only allowed"},
			{result, `{"role":"user","content":"x"},` + result, "without results"},
			{result, result + "," + result, "unexpected tool result"},
		})
}

func TestExtendsAllowsOnlyAppending(t *testing.T) {
	const before = `{"system":"s","tools":[1],"messages":[{"a":1},{"b":2}]}`
	for _, c := range []struct {
		old, new string
		extends  bool
	}{{`}]`, `},{"c":3}]`, true}, {`"s"`, `"t"`, false}, {`[1]`, `[1,2]`, false}, {`"a":1`, `"a": 1`, false}, {`,{"b":2}`, ``, false}} {
		after := strings.Replace(before, c.old, c.new, 1)
		if err := llmtest.Extends(llmtest.Request{Body: []byte(before)}, llmtest.Request{Body: []byte(after)}); (err == nil) != c.extends {
			t.Errorf("%s: %v", after, err)
		}
	}
}
