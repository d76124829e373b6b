package openai

import (
	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// A family holds what some of OpenAI's own models accept. The zero value
// suits a model that reasons unless told not to.
type family struct {
	// plain models do not reason, and refuse an effort.
	plain bool
	// toolsForbidEffort models take tools only with toolEffort, which may be none given.
	toolsForbidEffort bool
	toolEffort        string
}

var families = llm.ByPrefix[family]{
	{Prefixes: []string{"gpt-3", "gpt-4", "chatgpt-"}, Value: family{plain: true}},
	{Prefixes: []string{"gpt-5.4"}, Value: family{toolsForbidEffort: true}},
	{Prefixes: []string{"gpt-5.6", "gpt-6-sol", "gpt-6-luna"}, Value: family{toolsForbidEffort: true, toolEffort: "none"}},
}

type tuning struct {
	MaxTokens           int      `json:"max_tokens,omitempty"`
	MaxCompletionTokens int      `json:"max_completion_tokens,omitempty"`
	Temperature         *float64 `json:"temperature,omitempty"`
	Effort              string   `json:"reasoning_effort,omitempty"`
}

// tune returns the nearest settings that the model accepts. Providers other
// than OpenAI get them as the owner gave them.
func tune(e wire.Endpoint, req *llm.Request) tuning {
	if e.Has(wire.FixedTemperature) {
		return tuning{MaxTokens: req.MaxTokens, Effort: req.Effort}
	}
	if !e.Has(wire.OpenAIModels) {
		return tuning{MaxTokens: req.MaxTokens, Temperature: req.Temperature, Effort: req.Effort}
	}
	f := families.For(req.Model)
	t := tuning{MaxCompletionTokens: req.MaxTokens, Effort: req.Effort}
	switch {
	case f.plain:
		t.Effort = ""
	case f.toolsForbidEffort && len(req.Tools) > 0:
		t.Effort = f.toolEffort
	}
	if f.plain || t.Effort == "none" {
		t.Temperature = req.Temperature
	}
	return t
}
