package agent

import (
	"strings"

	"example.com/weft/internal/event"
)

// Prose turns a turn's events into text that only grows, for a front that
// cannot take back what it has sent. After a retry it sends nothing twice.
type Prose struct {
	// sent is what has gone out of the reply being written, and draft what the latest attempt has of it.
	sent, draft strings.Builder
	started     bool
	// cut says that the last attempt failed, and was not only reasoning that is withdrawn.
	cut bool
}

// Add returns the text that an event adds.
func (p *Prose) Add(body event.Body) string {
	switch e := body.(type) {
	case event.Delta:
		p.draft.WriteString(e.Text)
		return p.advance(false)
	case event.Retry:
		p.draft.Reset()
		p.cut = e.Reason != ""
	case event.Reply:
		p.draft.Reset()
		p.draft.WriteString(e.Message.Text)
		defer func() { p.sent.Reset(); p.draft.Reset() }()
		return p.advance(true)
	case event.Done:
		if e.Status == event.Answered && e.Note != "" {
			return "\n\n" + e.Note
		}
	}
	return ""
}

func (p *Prose) advance(whole bool) (more string) {
	sent, draft := p.sent.String(), p.draft.String()
	switch {
	case strings.TrimSpace(draft) == "" || strings.HasPrefix(sent, draft) && (!whole || strings.TrimSpace(sent[len(draft):]) == ""):
		return ""
	case !strings.HasPrefix(draft, sent):
		if more, sent = "\n\n", ""; p.cut {
			more += "[The connection to the model was cut. It starts again.]\n\n"
		}
		p.sent.Reset()
	case sent == "" && p.started:
		more = "\n\n"
	}
	p.started = true
	p.sent.WriteString(draft[len(sent):])
	return more + draft[len(sent):]
}
