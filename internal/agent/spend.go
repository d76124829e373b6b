package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/store"
)

// compress lets a conversation that has spent its budget go on: a summary
// takes the place of its history, and the budget starts afresh. The summary
// is paid for like any call, but not out of either budget of the conversation.
func (t *turn) compress() error {
	models, allowance := t.agent.Models, t.agent.Settings.Now().Budget.ConversationTokens
	if err := models.Renew(t.account()); err != nil {
		return err
	}
	window := min(t.window(), allowance)
	if _, err := t.compact(window/10, window, true); err != nil {
		return err
	}
	t.notice("This conversation reached budget.conversationTokens, so it goes on from a summary")
	return models.Renew(t.account())
}

// notice adds to what the user is told when the turn ends.
func (t *turn) notice(text string) {
	if text = t.agent.Redact(text); text != "" && !slices.Contains(t.notices, text) {
		t.notices = append(t.notices, text)
	}
}

// note is a turn's last word to the user, after its notices.
func (t *turn) note(last string) string {
	t.notice(last)
	return strings.Join(t.notices, ". ")
}

// causes names the failures that a front may want to tell apart.
var causes = []struct {
	name event.Cause
	err  error
}{
	{event.DayBudget, infer.ErrDayBudget},
	{event.MonthBudget, infer.ErrMonthBudget},
	{event.ConversationBudget, infer.ErrConversationBudget},
	{event.TaskBudget, infer.ErrTaskBudget},
	{event.KeyRefused, llm.ErrAuth},
}

func causeOf(err error) event.Cause {
	for _, cause := range causes {
		if errors.Is(err, cause.err) {
			return cause.name
		}
	}
	return ""
}

// A failure is the end of a turn as an error, which wraps that of its cause.
type failure event.Done

func (f failure) Error() string { return f.Note }

func (f failure) Unwrap() error {
	for _, cause := range causes {
		if cause.name == f.Cause {
			return cause.err
		}
	}
	return nil
}

// usage shows a guest nothing but their own conversation.
func (a *Agent) usage(_ context.Context, s *Session, _ string) (string, error) {
	var own store.UsageReport
	if s.Conversation != "" {
		var err error
		if own, err = a.Models.Ledger.Usage(time.Time{}, a.Models.Account(s.Conversation)); err != nil {
			return "", err
		}
	}
	lines := []string{"This conversation: " + usageLine(own.Total)}
	if !s.From.IsOwner() {
		return lines[0], nil
	}
	week, err := a.Models.Ledger.Usage(a.Models.Today().AddDate(0, 0, -6), "")
	if err != nil {
		return "", err
	}
	for i, totals := range [][]store.Total{week.Days, week.Models} {
		lines = append(lines, []string{"Last 7 days:", "By model:"}[i])
		for _, total := range totals {
			lines = append(lines, "  "+total.Name+": "+usageLine(total))
		}
	}
	caps, err := a.Models.Budgets()
	return strings.Join(append(lines, caps...), "\n"), err
}

func usageLine(t store.Total) string {
	return fmt.Sprintf("%d calls, %d tokens in (%d%% from the cache), %d out, %s", t.Calls, t.Input, t.CacheShare(), t.Output, infer.Cost(t))
}
