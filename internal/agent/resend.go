package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

// Resend is Send for a client that keeps the history itself, and sends it all
// each time. If the earlier messages are a conversation of Weft's as it stands,
// that one goes on, with its cache, its tool calls and its marks. Otherwise a
// new one starts from them, and remembers only those that it has not seen.
func (a *Agent) Resend(ctx context.Context, s *Session, earlier []llm.Message, input event.Input) (Receipt, error) {
	space, chain := cmp.Or(s.Space, memory.Owner), sha256.New()
	// An ID starts with a digest of the message, and ends with one of all that its sender said before.
	idOf := func(text string, images []llm.Image) (id, start string) {
		text = a.clean(text)
		fmt.Fprintf(chain, "%d %s", len(text), text)
		for _, image := range images {
			chain.Write(image.Data)
		}
		start = fmt.Sprintf("%s%.8x", store.ResentPrefix, sha256.Sum256([]byte(text)))
		return fmt.Sprintf("%s%.8x", start, chain.Sum(nil)), start
	}
	ids, starts, last := make([]string, len(earlier)), make([]string, len(earlier)), ""
	for i, m := range earlier {
		if m.Role == llm.User {
			ids[i], starts[i] = idOf(m.Text, m.Images)
			last = ids[i]
		}
	}
	input.ID, _ = idOf(input.Text, input.Images)
	var err error
	if s.Conversation, err = a.standing(space, last, earlier); err != nil || s.Conversation != "" {
		if err != nil {
			return Receipt{}, err
		}
		return a.Send(ctx, s, input)
	}
	var seed []event.Body
	seen := true
	for i, m := range earlier {
		if m.Text = a.clean(m.Text); m.Role == llm.User {
			found, err := a.Log.Resent(space, starts[i], 1)
			if seen = len(found) > 0; err != nil {
				return Receipt{}, err
			}
		}
		// Nothing tells what the assistant had in view when it wrote its part.
		switch {
		case seen || m.Role == llm.Tool || len(m.Calls) > 0:
			seed = append(seed, event.Earlier{Message: m})
		case m.Role == llm.User:
			seed = append(seed, event.Input{ID: ids[i], Text: m.Text, Images: m.Images})
		default:
			seed = append(seed, event.Reply{Message: m, Outside: true})
		}
	}
	return a.send(ctx, s, seed, input)
}

// standing finds the conversation whose last turn is the input with that ID, and was answered as earlier ends.
func (a *Agent) standing(space, id string, earlier []llm.Message) (string, error) {
	if id == "" || earlier[len(earlier)-1].Role != llm.Assistant {
		return "", nil
	}
	places, err := a.Log.Resent(space, id, 16)
	for _, place := range slices.DeleteFunc(places, func(p store.Place) bool { return p.Turn == 0 }) {
		var outcome Outcome
		var latest event.Event
		for latest, err = range a.Log.Events(place.Conversation, place.Turn) {
			if err != nil || latest.Turn != place.Turn {
				break
			}
			outcome.Add(latest.Body)
		}
		if latest.Turn == place.Turn && outcome.Text != "" && strings.Contains(earlier[len(earlier)-1].Text, strings.TrimSpace(outcome.Text)) {
			return place.Conversation, nil
		}
	}
	return "", err
}
