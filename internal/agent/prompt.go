package agent

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
	"example.com/weft/internal/tool"
)

//go:embed system.md
var builtIn string

// coldAfter is the silence after which no provider still caches the prefix,
// so that a new one costs nothing.
const coldAfter = time.Hour

// open stores what the model is about to be sent: a new prefix if one is due,
// and the clock and the recalled passages. A resumed turn has those already.
func (t *turn) open() error {
	t.mu.Lock()
	p := t.history.unfinished[t.number]
	t.input = p.input
	bodies, prompted, current := p.loose(), p.prompted, t.history.prefix
	cold := t.agent.Now().Sub(t.history.active) > coldAfter
	seen := memory.Seen{Conversation: t.id, FromTurn: t.history.from, Passages: t.history.recalled()}
	t.mu.Unlock()

	prefix, err := t.prefix(current)
	if err != nil {
		return err
	}
	if current == nil || prefix.Edition != current.Edition || cold && prefix.System != current.System {
		bodies, current = append(bodies, prefix), &prefix
	}
	seen.System = current.System
	if t.resumed {
		bodies = append(bodies, event.Resumed{})
	}
	if !prompted {
		recalled := t.recall(seen)
		bodies = append(bodies, event.Prompt{Context: t.agent.context(p.time, recalled), Recalled: recalled})
	}
	return t.append(store.Written, bodies...)
}

// refresh starts a new prefix in mid-turn if forgetting has rewritten the log.
func (t *turn) refresh() error {
	if err := t.load(); err != nil {
		return err
	}
	t.mu.Lock()
	current := t.history.prefix
	t.input = t.history.unfinished[t.number].input
	t.mu.Unlock()
	if current.Edition != "" {
		return nil
	}
	prefix, err := t.prefix(current)
	if err != nil {
		return err
	}
	return t.append(store.Written, prefix)
}

// prefix builds the system prompt and the tool list as they would be now. Its
// Edition covers only what the owner decides, so that Weft's own writes to
// the profile, and skills and servers that come and go, leave the cached prefix alone.
func (t *turn) prefix(current *event.Prefix) (prefix event.Prefix, err error) {
	a := t.agent
	if current != nil {
		prefix = *current
	} else {
		t.mu.Lock()
		prefix.Since = t.history.cleared
		t.mu.Unlock()
	}
	if prefix.Tools, err = a.Tools.Specs(t.caller()); err != nil {
		return prefix, err
	}
	prefix.Tools = append(slices.DeleteFunc(prefix.Tools, func(own llm.ToolSpec) bool { return t.isClients(llm.ToolCall{Name: own.Name}) }), t.session.Tools...)
	parts := []string{strings.TrimSpace(builtIn)}
	if t.input.From.IsOwner() {
		parts = append(parts, fmt.Sprintf("Workspace: %s (%s); use relative paths.", a.Tools.Policy.Workspace, runtime.GOOS))
	}
	instructions, err := a.Instructions()
	if err != nil {
		return prefix, err
	}
	for _, part := range []string{instructions, t.settings.Prompt, t.session.Instructions} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	edition := sha256.New()
	fmt.Fprintln(edition, parts)
	for _, spec := range prefix.Tools {
		fmt.Fprintf(edition, "%s %s %s\n", spec.Name, spec.Description, spec.Schema)
	}
	profile, err := a.Memory.Profile(t.space)
	if err != nil {
		return prefix, err
	}
	edits, err := a.Memory.ProfileEdits(t.ctx, t.space)
	if err != nil {
		return prefix, err
	}
	fmt.Fprintln(edition, edits)
	if hints := a.Tools.Hints(t.caller()); hints != "" {
		parts = append(parts, hints)
	}
	if profile != "" {
		parts = append(parts, "# MEMORY.md\n"+profile)
	}
	prefix.System, prefix.Edition = a.clean(strings.Join(parts, "\n\n")), hex.EncodeToString(edition.Sum(nil)[:8])
	return prefix, nil
}

// recall never fails a turn: without it the model can still search.
func (t *turn) recall(seen memory.Seen) []event.Passage {
	a := t.agent
	// On a small model, recall takes at most about a sixteenth of the window.
	budget := min(a.Settings.Now().Memory.RecallChars, a.Models.Window(t.settings.Model)/4)
	if budget == 0 {
		return nil
	}
	a.preparing.Wait()
	passages, err := a.Memory.Recall(t.ctx, memory.Query{Space: t.space, Text: t.input.Text, Budget: budget, Now: a.Now()}, seen)
	if err != nil && t.ctx.Err() == nil {
		slog.Warn("nothing was recalled", "error", err)
	}
	for i := range passages {
		passages[i].Text = a.clean(passages[i].Text)
	}
	return passages
}

// context is what precedes an input's text: the only place for what changes from turn to turn.
func (a *Agent) context(at time.Time, recalled []event.Passage) string {
	zone := a.Settings.Now().Location()
	head := "<context>Now: " + at.In(zone).Format("Mon 2006-01-02 15:04 -07:00")
	if len(recalled) > 0 {
		head += "\nRecalled:\n" + strings.TrimSpace(memory.Render(recalled, zone)) + "\n"
	}
	return head + "</context>\n"
}

// checkFits refuses an input that cannot fit the model's window: once in the
// history, it would fail every later request too.
func (a *Agent) checkFits(model string, input event.Input) error {
	window, size := a.Models.Window(model), userMessage("", input).Tokens()
	if size > window {
		return fmt.Errorf("it has about %d tokens, and %s takes %d. Put it in a file in the workspace and name the file, or set the provider's contextWindow if the model takes more", size, model, window)
	}
	return nil
}

// withoutContext takes the context off the text of an input's message.
func withoutContext(message string) string {
	if _, rest, ok := strings.Cut(message, "</context>\n"); ok && strings.HasPrefix(message, "<context>") {
		return rest
	}
	return message
}

// Prepare starts on what the owner's turn is about to need, so that it is done
// while the input is being synced.
func (a *Agent) Prepare(ctx context.Context) {
	// The turn meets any failure again, and reports it.
	a.preparing.Go(func() { _ = a.Memory.Warm(ctx, memory.Owner) })
	a.preparing.Go(func() { _, _ = a.Tools.Specs(tool.Caller{}) })
}
