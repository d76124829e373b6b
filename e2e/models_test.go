package e2e

import (
	"strings"
	"testing"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
)

func TestCallsWrittenAsTextPassTheGateAndQuotedOnesDoNotRun(t *testing.T) {
	const call = `{"name": "read_file", "arguments": {"path": "answer.txt"}}`
	h := newHome(t).use(llmtest.Chat(t, func(r llmtest.Request) llmtest.Response {
		if r.Last().Role == llm.Tool {
			return llmtest.Say("<think>hush</think>Result: " + r.Last().Text)
		}
		_, said, _ := strings.Cut(r.Last().Text, "</context>\n")
		return llmtest.Say(said)
	}))
	h.write("workspace/answer.txt", "42")
	for _, written := range []string{call, "```json\n" + call + "\n```", "<tool_call>" + call + "</tool_call>"} {
		answer := h.ok("-m", written)
		contains(t, answer, "Result: ", "42")
		lacks(t, answer, "hush")
	}
	lacks(t, h.ok("-m", "It looks like "+call), "42")
	h.write(".env", "SOME_KEY=kept-private\n")
	lacks(t, h.ok("-m", `{"name": "read_file", "arguments": {"path": "../.env"}}`), "SOME_KEY")
}

func TestAClaimWithNoToolCallIsPointedOut(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, llmtest.Steps(
		llmtest.Say("Reminder set for 9."), llmtest.Say("Paris."), llmtest.Call("list_dir", `{}`), llmtest.Say("Done."),
	)))
	contains(t, h.pipe("", "-m", "remind me").stderr, "No tool ran")
	lacks(t, h.pipe("", "-m", "capital?").stderr+h.pipe("", "-m", "add").stderr, "No tool ran")
}

func TestFirstRunFindsOllamaAndALongToolTaskFitsItsWindow(t *testing.T) {
	steps := 0
	model := llmtest.Ollama(t, func(r llmtest.Request) llmtest.Response {
		switch {
		case r.Tools == nil:
			return llmtest.Say("OK")
		case !strings.Contains(r.Messages[0].Text, "<context>") && !strings.Contains(r.Messages[0].Text, "<earlier>"):
			return llmtest.Say("The start is lost.")
		case steps == 8:
			return llmtest.Say("All read.")
		}
		steps++
		return llmtest.Call("read_file", `{"path":"part`+strings.Repeat("s", steps)+`.txt"}`)
	})
	h := newHome(t)
	h.env = append(h.env, "WEFT_DISCOVER=ollama", "OLLAMA_API_KEY="+llmtest.Key)
	h.ok("config", "set", "providers.ollama.baseUrl", model.URL)
	h.ok("setup", "--yes")
	contains(t, h.read("config.json"), model.Model)
	contains(t, h.ok("models", "ollama"), model.Model, "8192")
	for i := range 8 {
		h.write("workspace/part"+strings.Repeat("s", i+1)+".txt", strings.Repeat("some words of the text\n", 200<<(i/7*3)))
	}
	contains(t, h.ok("-m", "read them all"), "All read.")
	contains(t, string(lastRequest(t, model).Body), `"num_ctx":8192`)
}

func TestAPriceCanBeSetForAModelWithDotsInItsName(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, llmtest.Steps(llmtest.Response{Text: "ok", Usage: llm.Usage{Input: 1_000_000, Output: 1}})))
	h.ok("config", "set", "models.custom/q-3.5.inputUsd", "1.5")
	h.ok("--model", "custom/q-3.5", "-m", "hi")
	contains(t, h.ok("-c", "-m", "/usage"), "custom/q-3.5: 1 calls", "$1.50 of $10.00")
}

func TestALocalSetupInstallsNothingWithoutAYes(t *testing.T) {
	h := newHome(t)
	h.env = append(h.env, "PATH="+t.TempDir())
	contains(t, h.fails(1, "setup", "--local"), "Homebrew")
	contains(t, h.fails(1, "setup", "--local", "--model", "nothing"), "qwen3-4b")
	contains(t, h.fails(1, "--model", "local/qwen3-4b", "-m", "hi"), "weft setup --local")
}
