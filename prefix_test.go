package weft_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiktoken-go/tokenizer/codec"

	"example.com/weft"
	"example.com/weft/internal/llm/llmtest"
)

// A clock moves only when told to.
type clock struct{ offset atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC).Add(time.Duration(c.offset.Load()))
}
func (c *clock) pass(d time.Duration) { c.offset.Add(int64(d)) }

// thoughtful thinks before each reply, and obeys a message that names a tool.
func thoughtful(req llmtest.Request) llmtest.Response {
	response := llmtest.Say("noted <ok> & é")
	if strings.Contains(said(req.Last()), "{") {
		response = obey(req)
	}
	response.Thinking = fmt.Sprint("thought ", len(req.Messages))
	return response
}

func TestEachRequestExtendsThePreviousOne(t *testing.T) {
	for _, start := range []func(testing.TB, llmtest.Script) *llmtest.Server{llmtest.Anthropic, llmtest.Chat} {
		var clock clock
		r := newRigOn(t, start(t, thoughtful), weft.Options{Now: clock.now})
		_, err := r.Ask(r.ctx(), &weft.Session{}, "My sister Ingrid keeps bees in Tromsø.")
		must(t, err)
		for turn := range 10 {
			clock.pass(17 * time.Minute)
			switch turn {
			case 2:
				r.ask(`memory_write {"target": "MEMORY.md", "content": "Likes rooibos"}`)
			case 4:
				r.ask("What does my sister Ingrid keep?")
				contains(t, r.lastRequest().Last().Text, "keeps bees")
			case 6:
				r.restart()
				fallthrough
			default:
				r.ask(fmt.Sprint("turn ", turn, " <b>\xff"))
			}
		}
		contains(t, r.read("memory/owner/MEMORY.md"), "Likes rooibos")
		requests := r.model.Requests()[1:]
		equal(t, len(requests), 11)
		for i := 1; i < len(requests); i++ {
			must(t, llmtest.Extends(requests[i-1], requests[i]))
		}
		contains(t, requests[10].Last().Text, "Now: Mon 2027-03-01")
	}
}

func TestPrefixIsRenewedAfterSilenceOrTheOwnersEdit(t *testing.T) {
	var clock clock
	r := newRig(t, thoughtful, weft.Options{Now: clock.now})
	r.ask(`memory_write {"target": "MEMORY.md", "content": "Likes rooibos"}`)
	r.ask("hi")
	equal(t, strings.Contains(r.lastRequest().System, "rooibos"), false)
	clock.pass(61 * time.Minute)
	r.ask("hi")
	contains(t, r.lastRequest().System, "rooibos")

	r.write("system.md", "\xef\xbb\xbfAnswer in French.\r\n")
	r.ask("hi")
	contains(t, r.lastRequest().System, "\n\nAnswer in French.")

	r.write("memory/owner/MEMORY.md", "- Likes rooibos\n- Never book flights\n")
	r.ask("hi")
	contains(t, r.lastRequest().System, "Never book flights")
	equal(t, len(r.lastRequest().Messages), 11)
}

func TestFixedPromptIsSmall(t *testing.T) {
	r := newRigOn(t, llmtest.Chat(t, echo), weft.Options{})
	r.ask("hi")
	var body struct{ Tools json.RawMessage }
	must(t, json.Unmarshal(r.lastRequest().Body, &body))
	tokens, err := codec.NewO200kBase().Count(r.lastRequest().System + string(body.Tools))
	must(t, err)
	t.Log(tokens, "o200k tokens")
	if tokens > 1480 || len(body.Tools) == 0 {
		t.Errorf("the system prompt and tools take %d tokens", tokens)
	}
}

func TestNamedAgentHasItsOwnModelPromptToolsAndLimits(t *testing.T) {
	r := newRigOn(t, llmtest.Chat(t, obey), weft.Options{})
	r.write("config.json", `{"temperature": 0.3, "agents": {"sums": {"model": "custom/small", "prompt": "Only sums.", "tools": ["calculator"], "max_steps": 2, "maxTokens": 99}}}`)
	r.restart()
	r.session.Agent = "sums"
	contains(t, r.ask(`read_file {"path": "x"}`), "not available")
	contains(t, r.ask(`use_tool {"name": "read_file", "arguments": {"path": "x"}}`), "not available")
	r.session.Agent = "" // the conversation keeps its agent
	equal(t, r.ask(`calculator {"a": 1, "b": 3, "operation": "divide"}`), "0.3333333333333333")
	request := r.lastRequest()
	equal(t, request.Model, "small")
	contains(t, request.System, "Only sums.")
	contains(t, string(request.Body), `"temperature":0.3`, `"max_tokens":99`)
	equal(t, request.Tools[0].Name, "calculator")

	_, err := r.Ask(r.ctx(), &weft.Session{Agent: "summs"}, "hi")
	contains(t, err, `no agent is named "summs"`, "weft, sums")
}
