package llm_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/anthropic"
	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/llm/ollama"
	"example.com/weft/internal/llm/openai"
	"example.com/weft/internal/llm/wire"
)

type dialect struct {
	provider string
	fake     func(testing.TB, llmtest.Script) *llmtest.Server
	backEnd  func(wire.Endpoint) llm.Model
	models   []string
	quirks   wire.Quirk
}

var (
	messages = dialect{"anthropic", llmtest.Anthropic, anthropic.New, []string{
		"claude-sonnet-5-5", "claude-opus-5-5", "claude-fable-5-2", "claude-haiku-5-5", "claude-opus-4-6", "claude-sonnet-4-6", "claude-haiku-4-5",
	}, 0}
	chat      = dialect{"openai", llmtest.Chat, openai.New, []string{"gpt-6-sol", "gpt-6-luna", "gpt-5.6-terra", "gpt-5.4", "gpt-5", "gpt-4o"}, wire.OpenAIModels}
	responses = dialect{"responses", llmtest.Responses, openai.NewResponses, []string{"gpt-6-sol", "gpt-6-astra", "gpt-6.1-sol", "gpt-5.4", "gpt-4o"}, wire.OpenAIModels}
	dialects  = []dialect{
		messages, chat, responses,
		{"ollama", llmtest.Ollama, ollama.New, []string{"qwen3:8b"}, 0},
		like("azure", "my-deployment", wire.OpenAIModels|wire.Azure),
		like("gemini", "gemini-3.8-flash", wire.Signatures|wire.NarrowSchemas),
		like("deepseek", "deepseek-flash", wire.EchoReasoning),
		like("moonshot", "kimi-k2.5", wire.EchoReasoning|wire.FixedTemperature),
		like("mistral", "mistral-medium-latest", wire.Mistral),
		like("openrouter", "anthropic/claude-sonnet-5.5", wire.Router),
		like("groq", "x", 0), like("vllm", "x", 0), like("lmstudio", "x", 0), like("llamacpp", "x", 0),
	}

	picture = llm.Image{MediaType: "image/gif", Data: []byte("GIF89a\x01\x00\x01\x00\x00\x00\x00;")}
	tools   = []llm.ToolSpec{{Name: "look", Description: "Looks <closely>.", Schema: json.RawMessage(`{"properties":{},"type":"object"}`)}}
)

func like(provider, model string, quirks wire.Quirk) dialect {
	return dialect{provider, llmtest.Like(provider), openai.New, []string{model}, quirks}
}

// A client is a back end, and what it has emitted.
type client struct {
	*llmtest.Server
	endpoint wire.Endpoint
	dialect  dialect
	emitted  llm.Delta
}

func (d dialect) start(t testing.TB, script llmtest.Script) *client {
	server := d.fake(t, script)
	return &client{Server: server, dialect: d, endpoint: wire.Endpoint{Provider: d.provider, BaseURL: server.URL, Key: llmtest.Key, Client: http.DefaultClient, Quirks: d.quirks, Window: 32768}}
}

func (c *client) generate(ctx context.Context, req llm.Request) (*llm.Reply, error) {
	req.Model = cmp.Or(req.Model, c.dialect.models[0])
	c.emitted = llm.Delta{}
	return c.dialect.backEnd(c.endpoint).Generate(ctx, &req, func(d llm.Delta) {
		c.emitted.Text += d.Text
		c.emitted.Thinking += d.Thinking
	})
}

func (c *client) ask(history ...llm.Message) (*llm.Reply, error) {
	return c.generate(context.Background(), llm.Request{System: "Be brief.", Tools: tools, Messages: history})
}

func user(text string) llm.Message { return llm.Message{Role: llm.User, Text: text} }

func always(response llmtest.Response) llmtest.Script {
	return func(llmtest.Request) llmtest.Response { return response }
}

func eachDialect(t *testing.T, test func(*testing.T, dialect)) {
	for _, d := range dialects {
		t.Run(d.provider, func(t *testing.T) { test(t, d) })
	}
}

func TestAReplyArrivesWhole(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		want := llmtest.Response{
			Text: "Héllo\n\n世界 <b>", Thinking: "hmm, well",
			Calls: []llm.ToolCall{{ID: "a", Name: "look", Arguments: `{"at":"x"}`}, {ID: "b", Name: "look", Arguments: `{}`}},
			Usage: llm.Usage{Input: 100, Output: 9, CacheRead: 60, CacheWrite: 30},
		}
		c := d.start(t, always(want))
		reply, err := c.ask(user("hi"))
		if err != nil {
			t.Fatal(err)
		}
		if d.provider == "ollama" { // it does not count its cache
			want.Usage.CacheRead, want.Usage.CacheWrite = 0, 0
		}
		m := reply.Message
		if m.Role != llm.Assistant || m.Text != want.Text || !slices.Equal(m.Calls, want.Calls) || reply.Usage != want.Usage || reply.Stop != llm.StopEnd {
			t.Errorf("reply: %+v", reply)
		}
		if c.emitted != (llm.Delta{Text: want.Text, Thinking: want.Thinking}) {
			t.Errorf("emitted %+v", c.emitted)
		}
	})
}

func TestTheHistoryArrivesWhole(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		history := []llm.Message{
			{Role: llm.User, Text: "what is this?", Images: []llm.Image{picture}},
			{Role: llm.Assistant, Text: "Looking.", Calls: []llm.ToolCall{{ID: "a", Name: "look", Arguments: `{"n":1}`}, {ID: "b", Name: "look", Arguments: `{}`}}},
			{Role: llm.Tool, CallID: "a", Text: "a picture", Images: []llm.Image{picture}},
			{Role: llm.Tool, CallID: "b", Text: "nothing"},
			user("and?"),
		}
		c := d.start(t, always(llmtest.Say("ok")))
		if _, err := c.ask(history...); err != nil {
			t.Fatal(err)
		}
		if d.provider != messages.provider {
			history[2].Images = nil
			history = slices.Insert(history, 4, llm.Message{Role: llm.User, Text: "Images returned by tool call a:", Images: []llm.Image{picture}})
		}
		got := c.Requests()[0]
		if d.provider == "mistral" {
			history = slices.Insert(history, 4, llm.Message{Role: llm.Assistant, Text: "(empty)"})
			for i, call := range got.Messages[1].Calls {
				history[1].Calls[i].ID, history[2+i].CallID = call.ID, call.ID
			}
		}
		if got.System != "Be brief." || !reflect.DeepEqual(got.Tools, tools) || !reflect.DeepEqual(got.Messages, history) {
			t.Errorf("the model saw %s", got.Body)
		}
	})
}

func TestAnyConversationIsAcceptedAndOnlyGrows(t *testing.T) {
	text := rapid.OneOf(rapid.SampledFrom([]string{"", " \n", "hello", "\xff"}), rapid.String())
	images := rapid.SliceOfN(rapid.Just(picture), 0, 1)
	call := rapid.Custom(func(t *rapid.T) llm.ToolCall {
		return llm.ToolCall{
			ID:        rapid.SampledFrom([]string{"", "call_0", "call_1", "functions.look:0", strings.Repeat("x", 70)}).Draw(t, "id"),
			Name:      rapid.SampledFrom([]string{"look", "", "a.b c", strings.Repeat("n", 200)}).Draw(t, "name"),
			Arguments: rapid.OneOf(rapid.SampledFrom([]string{`{"a": 1}`, `{"a":`, `[1]`, `null`}), text).Draw(t, "arguments"),
		}
	})
	eachDialect(t, func(t *testing.T, d dialect) {
		var next llmtest.Response
		c := d.start(t, func(llmtest.Request) llmtest.Response { return next })
		rapid.Check(t, func(t *rapid.T) {
			var history []llm.Message
			for step := range 4 {
				if step == 0 || history[len(history)-1].Role == llm.Assistant || rapid.Bool().Draw(t, "interrupt") {
					history = append(history, llm.Message{Role: llm.User, Text: text.Draw(t, "said"), Images: images.Draw(t, "images")})
				}
				next = llmtest.Response{Text: text.Draw(t, "text"), Thinking: rapid.String().Draw(t, "thinking"), Calls: rapid.SliceOfN(call, 0, 3).Draw(t, "calls")}
				reply, err := c.ask(history...)
				if err != nil {
					t.Fatal(err)
				}
				if sent := c.Requests(); step > 0 {
					if err := llmtest.Extends(sent[len(sent)-2], sent[len(sent)-1]); err != nil {
						t.Fatal(err)
					}
				}
				history = append(history, reply.Message)
				for _, call := range reply.Message.Calls {
					history = append(history, llm.Message{Role: llm.Tool, CallID: call.ID, Text: text.Draw(t, "result"), Images: images.Draw(t, "images"), Failed: step == 1})
				}
			}
		})
	})
}

func TestEveryTuningIsAcceptedByEveryModel(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		c := d.start(t, always(llmtest.Say("ok")))
		for _, model := range d.models {
			for _, effort := range []string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"} {
				for _, limit := range []int{0, 16, 2000} {
					tuning := llm.Tuning{Effort: effort, MaxTokens: limit, Temperature: new(1.5)}
					if _, err := c.generate(t.Context(), llm.Request{Model: model, Tools: tools, Messages: []llm.Message{user("hi")}, Tuning: tuning}); err != nil {
						t.Errorf("%s with %+v: %v", model, tuning, err)
					}
				}
			}
		}
	})
}

func TestTuningReachesTheModelsThatTakeIt(t *testing.T) {
	custom := chat
	custom.provider, custom.quirks = "custom", 0
	for _, c := range []struct {
		dialect             dialect
		model, effort, want string
	}{
		{messages, "claude-sonnet-5-5", "high", `"max_tokens":4000,"thinking":{"type":"adaptive"},"output_config":{"effort":"high"},"stream":true,"cache_control":{"type":"ephemeral"}`},
		{messages, "claude-haiku-4-5", "low", `"max_tokens":4000,"thinking":{"type":"enabled","budget_tokens":2048},"stream"`},
		{messages, "claude-haiku-4-5", "", `"max_tokens":4000,"temperature":0,"stream"`},
		{chat, "gpt-6-sol", "high", `"max_completion_tokens":4000,"reasoning_effort":"high","stream"`},
		{custom, "qwen", "low", `"max_tokens":4000,"temperature":0,"reasoning_effort":"low","stream"`},
	} {
		client := c.dialect.start(t, always(llmtest.Say("ok")))
		tuning := llm.Tuning{Effort: c.effort, MaxTokens: 4000, Temperature: new(0.0)}
		if _, err := client.generate(t.Context(), llm.Request{Model: c.model, Messages: []llm.Message{user("hi")}, Tuning: tuning}); err != nil {
			t.Fatal(err)
		}
		if body := string(client.Requests()[0].Body); !strings.Contains(body, c.want) {
			t.Errorf("%s lacks %s", body, c.want)
		}
	}
}

func TestAReplyThatStoppedEarlyHoldsNoCalls(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		for _, stop := range []llm.Stop{llm.StopLength, llm.StopRefusal} {
			if d.provider == "ollama" && stop == llm.StopRefusal {
				continue // it has no such reason
			}
			response := llmtest.Call("look", `{"path":"old/bui`)
			response.Text, response.Stop = "Removing", stop
			reply, err := d.start(t, always(response)).ask(user("hi"))
			if err != nil || reply.Stop != stop || reply.Message.Calls != nil || reply.Message.Text != "Removing" {
				t.Errorf("%s: %+v, %v", stop, reply, err)
			}
		}
	})
}

func TestFailuresHaveKindsAndTheProvidersWords(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		for _, c := range []struct {
			response llmtest.Response
			kind     error
		}{
			{llmtest.Response{Text: "half", Cut: true}, llm.ErrCut},
			{llmtest.Response{Calls: llmtest.Call("look", `{"a":"b"}`).Calls, Cut: true}, llm.ErrCut},
			{llmtest.Response{Text: "half", Error: "Overloaded"}, llm.ErrBusy},
			{llmtest.Response{Status: 429, Error: "slow down", RetryAfter: 1500 * time.Millisecond}, llm.ErrBusy},
			{llmtest.Response{Status: 529, Error: "Overloaded"}, llm.ErrBusy},
			{llmtest.Response{Status: 402, Error: "no credit"}, llm.ErrSpend},
			{llmtest.Response{Status: 404, Error: "model: x"}, llm.ErrNoModel},
			{llmtest.Response{Status: 400, Error: "no"}, llm.ErrRequest},
		} {
			reply, err := d.start(t, always(c.response)).ask(user("hi"))
			failure, ok := errors.AsType[*llm.Error](err)
			if reply != nil || !ok || !errors.Is(err, c.kind) || !strings.HasSuffix(failure.Detail, c.response.Error) || failure.RetryAfter != c.response.RetryAfter {
				t.Errorf("%+v: %+v, %v", c.response, reply, err)
			}
		}
		c := d.start(t, always(llmtest.Say("ok")))
		c.SetWindow(500)
		if _, err := c.ask(user(strings.Repeat("long ", 500))); !errors.Is(err, llm.ErrOverflow) {
			t.Errorf("overflow: %v", err)
		}
		c.endpoint.Key = "sk-wrong-secret"
		if _, err := c.ask(user("hi")); !errors.Is(err, llm.ErrAuth) || strings.Contains(err.Error(), "wrong-secret") {
			t.Errorf("wrong key: %v", err)
		}
	})
}

func TestCancellingEndsASilentStream(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		c := d.start(t, always(llmtest.Response{Text: "so", Hang: true}))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := d.backEnd(c.endpoint).Generate(ctx, &llm.Request{Model: d.models[0], Messages: []llm.Message{user("hi")}}, func(d llm.Delta) {
			if d.Text != "" {
				cancel()
			}
		})
		if !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

func TestOneConnectionServesEveryRequest(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		c := d.start(t, llmtest.Steps(llmtest.Say(strings.Repeat("long ", 5000)), llmtest.Response{Status: 500}, llmtest.Say("ok")))
		var reused []bool
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused = append(reused, info.Reused) }})
		for range 3 {
			_, _ = c.generate(ctx, llm.Request{Messages: []llm.Message{user("hi")}})
		}
		if !slices.Equal(reused, []bool{false, true, true}) {
			t.Errorf("reused: %v", reused)
		}
	})
}

func TestThinkingIsBoundToItsConversation(t *testing.T) {
	c := messages.start(t, always(llmtest.Response{Thinking: "hmm", Text: "ok"}))
	history := []llm.Message{user("start")}
	for i := range 3 {
		reply, err := c.ask(history...)
		if err != nil {
			t.Fatal(err)
		}
		history = append(history, reply.Message, user(fmt.Sprint(i)))
	}
	if sent := c.Requests()[2].Messages; sent[1].Opaque == nil || sent[3].Opaque == nil {
		t.Errorf("thinking was not replayed: %+v", sent)
	}
	for name, edit := range map[string]struct {
		apply func([]llm.Message)
		want  error
	}{
		"an earlier message edited": {func(h []llm.Message) { h[0].Text = "other" }, llm.ErrThinking},
		"middle thinking removed":   {func(h []llm.Message) { h[3].Opaque = nil }, llm.ErrThinking},
		"a signature cut": {func(h []llm.Message) {
			h[5].Opaque = &llm.Opaque{Provider: "anthropic", Data: []byte(strings.Replace(string(h[5].Opaque.Data), `"signature":"c`, `"signature":"`, 1))}
		}, llm.ErrThinking},
		"leading thinking removed":    {func(h []llm.Message) { h[1].Opaque = nil }, nil},
		"another provider's thinking": {func(h []llm.Message) { h[5].Opaque = &llm.Opaque{Provider: "other", Data: h[1].Opaque.Data} }, nil},
	} {
		edited := slices.Clone(history)
		edit.apply(edited)
		if _, err := c.ask(edited...); !errors.Is(err, edit.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAProviderGetsItsOwnThinkingBack(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		step := llmtest.Call("look", `{}`)
		step.Thinking, step.Text = "let me see", "Looking."
		c := d.start(t, always(step))
		reply, err := c.ask(user("hi"))
		if err == nil {
			_, err = c.ask(user("hi"), reply.Message, llm.Message{Role: llm.Tool, CallID: reply.Message.Calls[0].ID, Text: "seen"})
		}
		if err != nil {
			t.Fatal(err)
		}
		got, want := "", ""
		if opaque := c.Requests()[1].Messages[1].Opaque; opaque != nil {
			got = string(opaque.Data)
		}
		switch d.provider {
		case "anthropic", "responses", "deepseek", "moonshot", "openrouter":
			want = `"let me see"`
		case "gemini":
			want = `""` // a signature with no text
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestNoToolsSchemaFailsTheRequest(t *testing.T) {
	odd := []string{
		`{"$schema":"x","type":"object","additionalProperties":false,"required":["mode","gone"],"properties":{"mode":{"const":"fast","examples":["fast"]},"const":{"type":["integer","null"],"enum":[1,2]}}}`,
		`{"type":"object","properties":{"tree":{"$ref":"#/$defs/node"}},"$defs":{"node":{"type":"object","properties":{"leaf":{"type":"string"},"children":{"type":"array","items":{"$ref":"#/$defs/node"}}}}}}`,
		`{"oneOf":[{"properties":{"left":{"type":"array"}}},{"allOf":[{"properties":{"right":true}},{"$ref":"#"}]}]}`,
		`{"type":"object","properties":{"p":{"anyOf":[{"type":"string"},{"type":"null"}]},"q":{"$ref":"https://example.com/q"}}}`,
		``, `null`, `[1]`, `{"type":"string"}`,
	}
	var specs []llm.ToolSpec
	for i, schema := range odd {
		specs = append(specs, llm.ToolSpec{Name: fmt.Sprint("t", i), Schema: json.RawMessage(schema)})
	}
	eachDialect(t, func(t *testing.T, d dialect) {
		c := d.start(t, always(llmtest.Say("ok")))
		if _, err := c.generate(t.Context(), llm.Request{Tools: specs, Messages: []llm.Message{user("hi")}}); err != nil {
			t.Fatal(err)
		}
		for i, kept := range [][]string{{`"fast"`, `"const":{"type"`}, {`"leaf"`, `"children"`}, {`"left"`, `"right"`}, {`"p"`, `"q"`}} {
			for _, part := range kept {
				if schema := c.Requests()[0].Tools[i].Schema; !strings.Contains(string(schema), part) {
					t.Errorf("%s lacks %s", schema, part)
				}
			}
		}
	})
}

func FuzzAnySchemaBecomesAnObject(f *testing.F) {
	f.Add(`{"allOf":[{"$ref":"#/a"},{"$ref":"#/a"}],"a":{"properties":{"x":{"$ref":"#/a"},"y":{"type":"array"}}}}`)
	f.Fuzz(func(t *testing.T, schema string) {
		var top struct{ Type string }
		got := wire.Tools([]llm.ToolSpec{{Schema: json.RawMessage(schema)}}, true)[0].Schema
		if err := json.Unmarshal(got, &top); err != nil || top.Type != "object" {
			t.Errorf("%s: %v", got, err)
		}
	})
}
