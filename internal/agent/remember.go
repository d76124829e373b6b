package agent

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

// The slash commands about memory.

func (a *Agent) showMemory(ctx context.Context, s *Session, query string) (string, error) {
	status, err := a.Status(*s)
	if err != nil {
		return "", err
	}
	if query == "" {
		profile, err := a.Memory.Profile(status.Space)
		return cmp.Or(profile, "The profile is empty. /memory QUERY searches everything else."), err
	}
	passages, err := a.Memory.Search(ctx, memory.Query{Space: status.Space, Text: query, Budget: 2000, Now: a.Now()})
	return cmp.Or(memory.Render(passages, a.Settings.Now().Location()), "Nothing found."), err
}

var errEphemeral = errors.New("an ephemeral conversation changes no memory")

func (a *Agent) forget(ctx context.Context, s *Session, words string) (string, error) {
	if a.Ephemeral {
		return "", errEphemeral
	}
	waiting, _ := a.forgetting.LoadAndDelete(s.Conversation)
	planned, _ := waiting.(*memory.Forgetting)
	if strings.EqualFold(words, "yes") {
		if planned == nil {
			return "", errors.New("first say what to forget: /forget WORDS")
		}
		return "Forgotten.", a.Memory.Forget(context.WithoutCancel(ctx), planned)
	}
	status, err := a.Status(*s)
	if err != nil {
		return "", err
	}
	if planned, err = a.Memory.PlanForget(ctx, status.Space, words); err != nil {
		return "", err
	}
	if planned.Empty() {
		return planned.Describe(), nil
	}
	a.forgetting.Store(s.Conversation, planned)
	return planned.Describe() + "\nTo go ahead: /forget yes", nil
}

func (a *Agent) undo(ctx context.Context, s *Session, change string) (string, error) {
	if a.Ephemeral {
		return "", errEphemeral
	}
	status, err := a.Status(*s)
	if err != nil {
		return "", err
	}
	filter := store.ChangeFilter{Space: status.Space, Conversation: s.Conversation}
	if change != "" {
		if filter.With, err = strconv.ParseInt(change, 10, 64); err != nil || filter.With < 1 {
			return "", errors.New("a change is named by its number, which `weft memory history` shows")
		}
		filter.Conversation = ""
	}
	undone, err := a.Memory.Undo(ctx, filter)
	return "Undid:\n" + memory.DescribeChanges(undone, a.Settings.Now().Location()), err
}

func (a *Agent) confirm(ctx context.Context, s *Session, id string) (string, error) {
	return a.settle(ctx, s, id, true)
}

func (a *Agent) reject(ctx context.Context, s *Session, id string) (string, error) {
	return a.settle(ctx, s, id, false)
}

func (a *Agent) settle(ctx context.Context, s *Session, id string, confirm bool) (string, error) {
	status, err := a.Status(*s)
	switch {
	case err != nil:
		return "", err
	case id == "":
		entries, err := a.Memory.Review(ctx, status.Space)
		var shown []string
		for _, entry := range entries[:min(len(entries), 10)] {
			shown = append(shown, entry.String())
		}
		return cmp.Or(strings.Join(shown, "\n\n"), "Nothing waits for review."), err
	case a.Ephemeral:
		return "", errEphemeral
	}
	if a.SettleDraft != nil {
		if reply, err := a.SettleDraft(id, confirm); reply != "" {
			return reply, err
		}
	}
	entry, err := a.Memory.Settle(ctx, status.Space, id, confirm)
	if !confirm {
		return "Removed: " + entry.Text, err
	}
	return "Confirmed: " + entry.Text, err
}
