package spoken_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/spoken"
)

// A parrot writes its text in pieces of one size.
type parrot struct {
	text string
	size int
}

func (p parrot) Generate(_ context.Context, _ *llm.Request, emit func(llm.Delta)) (*llm.Reply, error) {
	for piece := range slices.Chunk([]byte(p.text), p.size) {
		emit(llm.Delta{Text: string(piece)})
	}
	return &llm.Reply{Message: llm.Message{Text: p.text}, Stop: llm.StopEnd}, nil
}

// hear returns the reply as text and calls, what a front is left showing, and how often that was withdrawn.
func hear(t *testing.T, p parrot, habits *spoken.Habits) (reply llm.Message, shown string, withdrawn int) {
	tools := []llm.ToolSpec{{Name: "look", Schema: json.RawMessage(`{"properties":{"at":{"type":"string"},"n":{"type":"integer"}}}`)}}
	model := spoken.Model{Model: p, Habits: habits, Withdraw: func() { shown, withdrawn = "", withdrawn+1 }}
	got, err := model.Generate(t.Context(), &llm.Request{Tools: tools}, func(d llm.Delta) { shown += d.Text })
	if err != nil {
		t.Fatal(err)
	}
	return got.Message, shown, withdrawn
}

const call = `{"name": "look", "arguments": {"at":"1"}}`

var cases = map[string]string{
	call:                          `|look {"at":"1"}`,
	"```json\n" + call + "\n```":  `|look {"at":"1"}`,
	"[" + call + "," + call + "]": `|look {"at":"1"}|look {"at":"1"}`,
	"Let me see.\n<tool_call>\n" + call + "\n</tool_call>":                                  `Let me see.|look {"at":"1"}`,
	"<tool_call>" + call + "</tool_call>\n<tool_response>made up":                           `|look {"at":"1"}`,
	"<think>\nhmm < " + call + "</think>\n\n<tool_call>" + call:                             `|look {"at":"1"}`,
	"[TOOL_CALLS][" + call + "]":                                                            `|look {"at":"1"}`,
	`[TOOL_CALLS]look[ARGS]{"at":"1"}`:                                                      `|look {"at":"1"}`,
	`<|python_tag|>{"name":"look","parameters":{"at":"1"}}`:                                 `|look {"at":"1"}`,
	`{"type":"function","function":{"name":"look","arguments":"{\"at\":\"1\"}"}}`:           `|look {"at":"1"}`,
	`<function=look>{"at":"1"}</function>`:                                                  `|look {"at":"1"}`,
	"<function=look>\n<parameter=at>\n1\n</parameter><parameter=n>2</parameter></function>": `|look {"at":"1","n":2}`,
	"<think>secret</think>\n\nThe answer.\nMore.":                                           "The answer.\nMore.",
	`<tool_call>{"name": "look", at}</tool_call>`:                                           `|look {"name": "look", at}`,
	"<think>secret that never ends":                                                         "",
}

func TestCallsAndReasoningLeaveTheAnswerHoweverItIsSplit(t *testing.T) {
	for text, want := range cases {
		for size := 1; size <= len(text); size++ {
			reply, shown, withdrawn := hear(t, parrot{text, size}, &spoken.Habits{})
			got := reply.Text
			for _, c := range reply.Calls {
				got += fmt.Sprintf("|%s %s", c.Name, c.Arguments)
			}
			if got != want || shown != reply.Text || withdrawn > 0 {
				t.Fatalf("%q in pieces of %d: got %q, showed %q, withdrew %d times", text, size, got, shown, withdrawn)
			}
		}
	}
}

func TestWhatIsOnlyQuotedStaysText(t *testing.T) {
	for _, text := range []string{
		"A call looks like " + call + ".",
		"Like this:\n```json\n" + call + "\n```",
		call + "\nis how a call looks.",
		"Write <tool_call>" + call + "</tool_call>",
		"Like this:\n```\n<tool_call>" + call + "</tool_call>",
		"<tool_call>" + call + "</tool_call>\nis the format.",
		`{"name": "Ada", "arguments": {}}`,
		`{"name": "look", "description": "a tool", "parameters": {}}`,
		"Reasoning ends with `</think>`.", "The tag </think> ends it.", "Use <think>these</think>\ntags.",
	} {
		if reply, shown, _ := hear(t, parrot{text, 3}, &spoken.Habits{}); reply.Text != text || shown != text || reply.Calls != nil {
			t.Errorf("%q became %+v, and showed %q", text, reply, shown)
		}
	}
}

func TestReasoningWithOnlyAClosingTagIsWithdrawnOnceAndThenExpected(t *testing.T) {
	var habits spoken.Habits
	for _, want := range []int{1, 0} {
		if reply, shown, withdrawn := hear(t, parrot{"So, hmm.\n</think>\n\nYes.", 2}, &habits); reply.Text != "Yes." || shown != "Yes." || withdrawn != want {
			t.Errorf("%+v, showed %q, withdrew %d times", reply, shown, withdrawn)
		}
	}
	if _, shown, _ := hear(t, parrot{"No thought.", 2}, &habits); shown != "No thought." {
		t.Errorf("showed %q", shown)
	}
}

func FuzzWhatIsShownIsTheAnswer(f *testing.F) {
	for text := range cases {
		f.Add(text, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		if reply, shown, _ := hear(t, parrot{text, int(size) + 1}, &spoken.Habits{}); strings.TrimSpace(shown) != strings.TrimSpace(reply.Text) {
			t.Errorf("showed %q of %q", shown, reply.Text)
		}
	})
}
