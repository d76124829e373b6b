package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/weft/internal/event"
	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/rank"
	"example.com/weft/internal/store"
	"example.com/weft/internal/tool"
)

// Tools returns the memory tools. Each works in its caller's space and no other.
func (m *Memory) Tools() []tool.Tool {
	reads := func(name, description string) tool.Manifest {
		return tool.Manifest{Name: name, Description: description, ReadOnly: true, Guests: true}
	}
	return []tool.Tool{
		tool.New(reads("memory_search", "Search notes, documents and all past conversations."), m.planSearch),
		tool.New(reads("memory_get", "Read a note, or around a source that search gave."), m.planGet),
		tool.New(reads("memory_links", "List a note's links and backlinks."), m.planLinks),
		tool.New(tool.Manifest{Name: "memory_write", Description: "Add to memory.", Needs: tool.WriteMemory, Guests: true}, m.planWrite),
		tool.New(tool.Manifest{
			Name: "memory_forget", Description: "Erase or delete exact words from all of memory and history, for good.",
			Needs: tool.WriteMemory, Catalog: true, Private: true,
		}, m.planForget),
	}
}

type searchArgs struct {
	Query string `json:"query"`
}

func (m *Memory) planSearch(caller tool.Caller, a searchArgs) (tool.Plan, error) {
	return tool.Plan{Summary: a.Query, Run: func(ctx context.Context, _ tool.Grant) (tool.Result, error) {
		q := Query{Space: caller.Space, Text: a.Query, Budget: min(SearchBudget, caller.OutputLimit/2)}
		passages, err := m.search(ctx, q, rank.Request{Except: index.Turns{Conversation: caller.Conversation, From: caller.Turn}})
		if err != nil {
			return tool.Result{}, err
		}
		return tool.Result{
			Text:    cmp.Or(Render(passages, m.opts.Location), "Nothing found. Try other words."),
			Outside: slices.ContainsFunc(passages, func(p event.Passage) bool { return p.Outside }),
		}, nil
	}}, nil
}

type getArgs struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line,omitempty"`
	EndLine   int    `json:"end_line,omitempty"`
}

func (m *Memory) planGet(caller tool.Caller, a getArgs) (tool.Plan, error) {
	return tool.Plan{Summary: a.Path, Run: func(context.Context, tool.Grant) (tool.Result, error) {
		got, err := m.Get(caller.Space, a.Path, a.StartLine, a.EndLine)
		return tool.Result{Text: got.Text, Outside: got.Outside}, err
	}}, nil
}

type linksArgs struct {
	Note string `json:"note"`
}

func (m *Memory) planLinks(caller tool.Caller, a linksArgs) (tool.Plan, error) {
	return tool.Plan{Summary: a.Note, Run: func(ctx context.Context, _ tool.Grant) (tool.Result, error) {
		links, err := m.Links(ctx, caller.Space, a.Note)
		if err != nil {
			return tool.Result{}, err
		}
		return tool.Result{Text: links.String(), Outside: links.Outside}, nil
	}}, nil
}

type writeArgs struct {
	Target   string `json:"target" jsonschema:"MEMORY.md, daily or a note's name"`
	Content  string `json:"content"`
	Replaces string `json:"replaces,omitempty" jsonschema:"old text that content replaces"`
}

func (m *Memory) planWrite(caller tool.Caller, a writeArgs) (tool.Plan, error) {
	return tool.Plan{Summary: a.Target + ": " + a.Content, Run: func(ctx context.Context, _ tool.Grant) (tool.Result, error) {
		change := Change{
			Space: caller.Space, Target: a.Target, Content: a.Content, Old: a.Replaces, Outside: caller.Marked && !m.onlyQuotes(caller, a),
			Origin: store.Origin{Cause: store.ByTool, Conversation: caller.Conversation, Turn: caller.Turn},
		}
		if change.Outside && isProfile(a.Target) {
			return m.holdWrite(ctx, caller, change)
		}
		name, err := m.Write(ctx, change)
		if err != nil {
			return tool.Result{}, err
		}
		return tool.Result{Text: "Saved in " + name + "."}, nil
	}}, nil
}

// onlyQuotes reports whether a write adds the person's own words, and no name of the model's making.
func (m *Memory) onlyQuotes(caller tool.Caller, a writeArgs) bool {
	if a.Replaces != "" || !quotes(a.Content, caller.Said) {
		return false
	}
	if isProfile(a.Target) || strings.EqualFold(a.Target, Daily) || quotes(noteName(a.Target), caller.Said) {
		return true
	}
	existing, err := m.Get(caller.Space, a.Target, 0, 0)
	return err == nil && !existing.Outside
}

func (m *Memory) holdWrite(ctx context.Context, caller tool.Caller, change Change) (tool.Result, error) {
	held, err := m.hold(ctx, change)
	if err != nil {
		return tool.Result{}, err
	}
	result := tool.Result{Text: "Not in MEMORY.md yet: outside text is in view, so the owner has to confirm it. Say so."}
	if caller.From.IsOwner() {
		note := fmt.Sprintf("Held for your yes, as it was written after reading outside text. /confirm %s puts this in MEMORY.md: %q", held.ID, held.Text)
		if held.Replaces != "" {
			note += fmt.Sprintf(", in place of %q", held.Replaces)
		}
		result.Held = []event.Held{{ID: held.ID, Note: note}}
	}
	return result, nil
}

type forgetArgs struct {
	Text string `json:"text"`
}

func (m *Memory) planForget(caller tool.Caller, a forgetArgs) (tool.Plan, error) {
	found, err := m.PlanForget(m.life, caller.Space, a.Text)
	if err != nil {
		return tool.Plan{}, err
	}
	return tool.Plan{Confirm: "forgetting cannot be undone", Detail: found.Describe(), Run: func(ctx context.Context, _ tool.Grant) (tool.Result, error) {
		if err := m.Forget(context.WithoutCancel(ctx), found); err != nil {
			return tool.Result{}, err
		}
		return tool.Result{Text: "Forgotten. Do not repeat it."}, nil
	}}, nil
}
