package chat

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/front/chat/markup"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// The pace of a preview keeps within one message a second in a chat, and twenty a minute in a group.
const (
	directPace   = 1200 * time.Millisecond
	groupPace    = 3500 * time.Millisecond
	typingPace   = 4 * time.Second
	livePatience = 10 * time.Second
)

// A live shows that an answer is on its way, and how far it is. None of that
// is needed for the reply, so what fails is left out.
type live struct {
	x        *exchange
	ended    chan struct{}
	answered bool
	drawing  sync.WaitGroup

	mu       sync.Mutex
	written  strings.Builder
	progress string
	// settled says that written is a whole reply, which the next text replaces.
	settled bool

	// These belong to the drawing goroutine.
	draft, shown string
	noDrafts     bool
}

func (x *exchange) show() *live {
	l := &live{x: x, ended: make(chan struct{}), draft: x.arrival.Draft}
	x.working.Go(func() {
		for l.signal(Began); l.pause(typingPace); {
			l.signal(Busy)
		}
		if l.answered {
			l.signal(Ended)
		}
	})
	if pace := map[bool]time.Duration{true: directPace, false: groupPace}[x.to.Direct()]; x.settings().Streaming {
		l.drawing.Go(func() {
			for l.pause(pace) {
				_ = guarded(l.draw)
			}
		})
	}
	return l
}

func (l *live) pause(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-l.ended:
		return false
	}
}

func (l *live) signal(stage Stage) {
	if x := l.x; stage == Ended || !x.flooded() {
		_ = x.call(livePatience, func(ctx context.Context) error { return x.service.Signal(ctx, x.to, x.ID, stage) })
	}
}

// end returns the id of the message that the reply should replace, if there is one.
func (l *live) end(answered bool) string {
	l.answered = answered
	close(l.ended)
	l.drawing.Wait()
	return l.draft
}

func (l *live) add(body event.Body) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch e := body.(type) {
	case event.Delta:
		if e.Text != "" && l.settled {
			l.written.Reset()
			l.settled = false
		}
		l.written.WriteString(e.Text)
		l.progress = ""
	case event.Retry:
		if l.written.Reset(); e.Reason != "" {
			l.progress = "Trying the model again"
		}
	case event.Reply:
		l.settled = true
	case event.ToolStart:
		l.progress = strings.TrimSuffix(e.Tool+": "+text.Line(e.Summary, 80), ": ")
	}
}

// preview is the end of what is written, or as much as one message holds.
func (l *live) preview() string {
	l.mu.Lock()
	written, progress := l.written.String(), l.progress
	l.mu.Unlock()
	if written+progress == "" {
		return ""
	}
	chunks := l.x.dialect.Split(text.Tail(written, 16<<10) + "\n\n" + markup.Literal(progress) + "…")
	return chunks[len(chunks)-1].Text
}

func (l *live) draw() error {
	x, preview := l.x, l.preview()
	if _, err := x.Agent.Log.NextPost(x.to.String()); preview == "" || preview == l.shown || x.flooded() || !errors.Is(err, store.ErrNotFound) {
		return nil // a preview must not overtake a reply
	}
	return x.call(livePatience, func(ctx context.Context) (err error) {
		switch drafter, ok := x.service.(Drafter); {
		case l.draft != "":
			err = x.service.Edit(ctx, x.to, l.draft, Part{Text: preview})
		case ok && !l.noDrafts:
			err = drafter.Draft(ctx, x.to, x.arrival.ID, preview)
			l.noDrafts = refused(err)
		default:
			part := Part{Key: x.key("draft"), Text: preview}
			if !x.to.Direct() {
				part.Answers = x.ID
			}
			if l.draft, err = x.service.Send(ctx, x.to, part); err == nil {
				x.newest.Store(x.to, l.draft)
				err = x.Agent.Log.SetDraft(x.arrival.ID, l.draft)
			}
		}
		if err == nil {
			l.shown = preview
		}
		return err
	})
}
