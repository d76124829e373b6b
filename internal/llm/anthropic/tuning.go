package anthropic

import (
	"cmp"

	"example.com/weft/internal/llm"
)

// defaultMaxTokens is the most that every Claude 4 or later model can write. Thinking counts towards it.
const defaultMaxTokens = 32000

// A family holds what some models accept. The zero value suits the newest
// ones: they always think adaptively, take an effort and refuse a temperature.
type family struct {
	// off is the thinking type that stands for no effort, if there is one.
	off string
	// budget models take a count of thinking tokens in place of an effort.
	budget bool
	// temperature is accepted while the model does not think.
	temperature bool
	noXHigh     bool
}

var families = llm.ByPrefix[family]{
	{Prefixes: []string{"claude-sonnet-5-5"}, Value: family{off: "between_tools"}},
	{Prefixes: []string{"claude-haiku-5-5"}, Value: family{off: "disabled"}},
	{Prefixes: []string{"claude-opus-4-6", "claude-sonnet-4-6"}, Value: family{off: "disabled", temperature: true, noXHigh: true}},
	{
		Prefixes: []string{"claude-3", "claude-haiku-4", "claude-sonnet-4", "claude-opus-4-0", "claude-opus-4-1", "claude-opus-4-2025", "claude-opus-4-5"},
		Value:    family{off: "disabled", budget: true, temperature: true},
	},
}

const minBudget = 1024

var budgets = map[string]int{"minimal": minBudget, "low": 2048, "medium": 8192, "high": 16000, "xhigh": 24000, "max": 48000}

type tuning struct {
	MaxTokens   int      `json:"max_tokens"`
	Temperature *float64 `json:"temperature,omitempty"`
	Thinking    struct {
		Type   string `json:"type"`
		Budget int    `json:"budget_tokens,omitempty"`
	} `json:"thinking,omitzero"`
	Output struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`
}

// tune returns the nearest settings that the model accepts.
func tune(model string, want llm.Tuning) tuning {
	f := families.For(model)
	t := tuning{MaxTokens: cmp.Or(want.MaxTokens, defaultMaxTokens)}
	thinks := false
	switch {
	case want.Effort == "":
	case want.Effort == "none" && f.off != "":
		t.Thinking.Type = f.off
	case f.budget:
		// A quarter of the output is kept for the answer.
		if budget := min(budgets[want.Effort], t.MaxTokens*3/4); budget >= minBudget {
			t.Thinking.Type, t.Thinking.Budget, thinks = "enabled", budget, true
		}
	default:
		t.Thinking.Type, t.Output.Effort, thinks = "adaptive", want.Effort, true
		if want.Effort == "none" || want.Effort == "minimal" {
			t.Output.Effort = "low"
		} else if want.Effort == "xhigh" && f.noXHigh {
			t.Output.Effort = "high"
		}
	}
	if want.Temperature != nil && f.temperature && !thinks {
		t.Temperature = new(min(*want.Temperature, 1))
	}
	return t
}
