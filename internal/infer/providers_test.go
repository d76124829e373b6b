package infer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
)

var lookTool = []llm.ToolSpec{{Name: "look", Schema: json.RawMessage(`{"type":"object","additionalProperties":false}`)}}

// among returns a gate that reaches these servers and no other.
func among(t *testing.T, servers ...*llmtest.Server) *fixture {
	f := newFixture(t, nil)
	f.Settings().Retry.WaitMs = 0
	for _, server := range servers {
		provider, _, _ := strings.Cut(server.Model, "/")
		f.Settings().SetBaseURL(provider, server.URL)
	}
	f.Client = func(baseURL string) *http.Client {
		for _, server := range servers {
			if server.URL == baseURL {
				return http.DefaultClient
			}
		}
		panic("this test started no server at " + baseURL)
	}
	return f
}

// step asks a model, and adds its reply and a result for each call to the history.
func (f *fixture) step(t *testing.T, model string, history []llm.Message) []llm.Message {
	t.Helper()
	reply, err := f.Generate(t.Context(), infer.Call{
		Model: model, Request: &llm.Request{System: "Be brief.", Tools: lookTool, Messages: history},
		OnNotice: func(notice string) { f.text += notice },
	})
	if err != nil {
		t.Fatal(err)
	}
	history = append(history, reply.Message)
	for _, call := range reply.Message.Calls {
		history = append(history, llm.Message{Role: llm.Tool, CallID: call.ID, Text: "seen"})
	}
	return history
}

func hi() []llm.Message { return []llm.Message{{Role: llm.User, Text: "hi"}} }

func looks(llmtest.Request) llmtest.Response {
	return llmtest.Response{Thinking: "hmm", Text: "Looking.", Calls: []llm.ToolCall{{ID: "functions.look:0", Name: "look", Arguments: "{}"}, {Name: "look", Arguments: "{}"}}}
}

func TestAConversationSurvivesASwitchBetweenEveryPair(t *testing.T) {
	servers := []*llmtest.Server{llmtest.Anthropic(t, looks), llmtest.Responses(t, looks), llmtest.Ollama(t, looks)}
	for _, provider := range strings.Fields("custom azure gemini deepseek moonshot mistral openrouter groq vllm lmstudio llamacpp") {
		servers = append(servers, llmtest.Like(provider)(t, looks))
	}
	f := among(t, servers...)
	f.Settings().Budget.DayUSD = 0
	for _, first := range servers {
		for _, second := range servers {
			history := f.step(t, second.Model, f.step(t, first.Model, hi()))
			f.step(t, first.Model, f.step(t, second.Model, append(history, hi()...)))
			requests, results := first.Requests(), 0
			for _, m := range requests[len(requests)-1].Messages {
				results += strings.Count(m.Text, "seen")
			}
			if results != 6 {
				t.Errorf("%s saw %d results after %s", first.Model, results, second.Model)
			}
		}
	}
}

func TestFallbackKeepsTheHistoryValidAndSparesTheFailedModel(t *testing.T) {
	down := false
	first := llmtest.Like("deepseek")(t, func(r llmtest.Request) llmtest.Response {
		if down {
			return llmtest.Response{Status: 503}
		}
		return looks(r)
	})
	second := llmtest.Like("groq")(t, looks)
	f, now := among(t, first, second), time.Now()
	f.Now, f.Settings().Fallback = func() time.Time { return now }, []string{"nobody/x", second.Model}
	history := f.step(t, first.Model, hi())
	down = true
	history = f.step(t, first.Model, f.step(t, first.Model, history))
	down, now = false, now.Add(2*time.Minute)
	f.step(t, first.Model, history)
	if len(first.Requests()) != 6 || len(second.Requests()) != 2 || !strings.HasPrefix(f.text, second.Model+" answered") {
		t.Errorf("%d and %d requests, and the notice %q", len(first.Requests()), len(second.Requests()), f.text)
	}
}

func TestAzureTakesEitherStyleOfAddress(t *testing.T) {
	for _, settings := range []config.Provider{{}, {BaseURL: "/openai/v1/"}, {APIVersion: "2024-10-21"}, {BaseURL: "/openai/deployments/x/chat/completions?api-version=2024-10-21"}} {
		server := llmtest.Like("azure")(t, looks)
		server.URL += settings.BaseURL
		f := among(t, server)
		f.Settings().Providers["azure"] = config.Provider{BaseURL: server.URL, APIVersion: settings.APIVersion}
		f.step(t, server.Model, hi())
	}
	server := llmtest.Responses(t, looks)
	server.Model = "azure/gpt-6-astra"
	among(t, server).step(t, server.Model, hi())
}

func TestClaudeThroughOpenRouterIsCachedAndCostsWhatItSays(t *testing.T) {
	server := llmtest.Like("openrouter")(t, llmtest.Steps(llmtest.Response{Text: "ok", Usage: llm.Usage{Input: 1000, Output: 1, CacheRead: 900}}))
	f := among(t, server)
	f.step(t, server.Model, hi())
	body := string(server.Requests()[0].Body)
	if !strings.Contains(body, `"text":"Be brief.","cache_control":{"type":"ephemeral"}`) || strings.Count(body, "cache_control") != 2 {
		t.Error(body)
	}
	if total := f.total(t); total.CacheShare() != 90 || total.USD != llmtest.RouterCost || total.AssumedUSD != 0 {
		t.Errorf("%+v", total)
	}
}

func TestAModelThatRefusesToolsGetsThemInWords(t *testing.T) {
	server := llmtest.Ollama(t, func(r llmtest.Request) llmtest.Response {
		if r.Tools != nil {
			return llmtest.Response{Status: 400, Error: "gemma does not support tools"}
		}
		return llmtest.Say(`<tool_call>{"name":"look","arguments":{}}</tool_call>`)
	})
	f := among(t, server)
	f.step(t, server.Model, f.step(t, server.Model, hi()))
	sent := server.Requests()
	if len(sent) != 3 || !strings.Contains(sent[2].System, `{"name": "look"`) || sent[2].Last().Text != "<tool_response>\nseen\n</tool_response>" || llmtest.Extends(sent[1], sent[2]) != nil {
		t.Errorf("%d requests, the last %s", len(sent), sent[len(sent)-1].Body)
	}
}

func TestRefusedImagesAreLeftOutOnce(t *testing.T) {
	server := llmtest.Chat(t, llmtest.Steps(llmtest.Response{Status: 500, Error: "image input is not supported"}, llmtest.Say("ok")))
	f, history := among(t, server), hi()
	history[0].Images = []llm.Image{{MediaType: "image/gif", Data: []byte("GIF89a")}}
	f.step(t, server.Model, history)
	if last := server.Requests()[1].Last(); last.Images != nil || !strings.Contains(last.Text, "cannot see") || !strings.Contains(f.text, "without them") || history[0].Images == nil {
		t.Errorf("%+v, and the notice %q", last, f.text)
	}
}

func TestPersistenceOutlastsAnOutageButNotASpendingLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(time.Hour)
		f := newFixture(t, func(context.Context, func(llm.Delta)) (*llm.Reply, error) {
			if time.Now().Before(back) {
				return nil, llm.ErrBusy
			}
			return nil, llm.ErrSpend
		})
		f.Settings().Retry.Persistent = true
		if _, err := f.ask(t.Context(), "own/x"); !errors.Is(err, llm.ErrSpend) || time.Since(back) > 2*time.Minute {
			t.Errorf("%v after %v", err, time.Since(back))
		}
	})
}

func TestListsComeFromTheProviderAndHoldNoKey(t *testing.T) {
	f := among(t, llmtest.Ollama(t, nil), llmtest.Like("vllm")(t, nil), llmtest.Like("llamacpp")(t, nil))
	f.Env = func(name string) string { return map[string]string{"VLLM_API_KEY": llmtest.Key}[name] }
	offers := f.Offers(t.Context(), true)
	data, _ := json.Marshal(offers)
	for _, want := range []string{`"ollama/qwen3:8b","window":8192`, `"vllm/fake","window":16000`, `"llamacpp/fake","window":12288`, `"Anthropic","local":false,"ready":false`} {
		if !strings.Contains(string(data), want) || strings.Contains(string(data), llmtest.Key) || len(offers) < 25 {
			t.Errorf("want %s in %s", want, data)
		}
	}
}

func TestEveryKnownModelIsReadAndCanBeOverridden(t *testing.T) {
	f := newFixture(t, nil)
	table, err := os.ReadFile("models.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		fields := strings.Split(row, "\t")
		if p := f.Model(fields[0]).Price; p == nil || fmt.Sprint(p.CacheWrite) != fields[6] {
			t.Errorf("%s: %v", row, p)
		}
	}
	f.Settings().Models = map[string]config.Model{"openai/gpt-6-sol": {ContextWindow: 500_000, InputUSD: new(1.0)}}
	if m := f.Model("openai/gpt-6-sol"); m.Window != 500_000 || *m.Price != (infer.Price{Input: 1, Output: 10, CacheRead: 1, CacheWrite: 1}) {
		t.Errorf("%+v at %+v", m, m.Price)
	}
	for address, free := range map[string]bool{"http://localhost:1": true, "http://192.168.1.9": true, "http://[::1]": true, "https://llm.example.com": false} {
		if f.Settings().SetBaseURL("custom", address); (f.Model("custom/x").Price != nil) != free {
			t.Errorf("%s: free is not %v", address, free)
		}
	}
}
