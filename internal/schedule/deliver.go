package schedule

import (
	"context"
	"errors"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

// dispatch sends each new notice on its way. Every step can be repeated, so a crash loses and doubles nothing.
func (s *Scheduler) dispatch(ctx context.Context) error {
	notices, err := s.Store.Notices(store.NoticeNew, 256)
	if len(notices) == 0 {
		return err
	}
	states := map[string]store.NoticeState{}
	var posts []store.Post
	for _, n := range notices {
		to, state := n.Conversation, store.NoticeWaiting
		if !s.IsChat(to) {
			to = s.MainChat()
		}
		if to != "" {
			posts, state = append(posts, store.Post{Conversation: to, Key: n.Key, Text: n.Text}), store.NoticePosted
		}
		// It joins the chat where it is read. What belongs to another space stays in the conversation that asked for it.
		if to == "" || n.Space != memory.Owner {
			to = n.Conversation
		}
		s.record(ctx, n, to)
		states[n.Key] = state
	}
	if len(posts) > 0 {
		err = s.Store.Queue(posts...)
	}
	if err != nil {
		return err
	}
	return s.Store.Plan(func(a store.Agenda) (err error) {
		for key, state := range states {
			err = errors.Join(err, a.MoveNotice(key, state))
		}
		return err
	})
}

// record adds a notice to a conversation. If another process is answering
// there, it waits for that in the background, so as not to hold up the delivery.
func (s *Scheduler) record(ctx context.Context, n store.Notice, conversation string) {
	if _, err := s.Store.Conversation(conversation); conversation == "" || errors.Is(err, store.ErrNotFound) && !s.IsChat(conversation) {
		return
	}
	tell := func(ctx context.Context) error {
		err := s.Agent.Tell(ctx, &agent.Session{Conversation: conversation, Space: n.Space, Origin: "schedule"}, n.Key, n.Text, n.Outside)
		if errors.Is(err, store.ErrOtherSpace) {
			return nil
		}
		return err
	}
	impatient, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if tell(impatient) != nil {
		s.start(ctx, "notice "+n.Key, tell)
	}
}

// Show hands each waiting notice to a front that has the owner's eye, and makes
// it a part of the session's conversation, so that the owner can reply to it.
func (s *Scheduler) Show(ctx context.Context, session *agent.Session, show func(store.Notice)) error {
	notices, err := s.Store.Notices(store.NoticeWaiting, 1000)
	if len(notices) == 0 || s.Agent.Ephemeral {
		return err
	}
	for _, n := range notices {
		if show(n); session != nil && n.Space == memory.Owner {
			reader := agent.Session{Conversation: session.Conversation, Origin: session.Origin, Agent: session.Agent, Space: n.Space}
			if failure := s.Agent.Tell(ctx, &reader, n.Key, n.Text, n.Outside); !errors.Is(failure, store.ErrOtherSpace) {
				err, session.Conversation = errors.Join(err, failure), reader.Conversation
			}
		}
	}
	return errors.Join(err, s.Store.Plan(func(a store.Agenda) (err error) {
		for _, n := range notices {
			err = errors.Join(err, a.MoveNotice(n.Key, store.NoticeShown))
		}
		return err
	}))
}

// delivery says truthfully what has become of a notice.
func (s *Scheduler) delivery(key string) (string, error) {
	n, err := s.Store.Notice(key)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return "none", nil
	case n.State == store.NoticeShown:
		return "shown", nil
	case n.State != store.NoticePosted:
		return "waiting", err
	}
	post, err := s.Store.Delivery(key)
	switch {
	case post.Delivered || errors.Is(err, store.ErrNotFound): // only a finished post is ever dropped
		return "delivered", nil
	case post.Failed:
		return "refused: " + post.Error, nil
	case post.Error != "":
		return "retrying: " + post.Error, nil
	}
	return "sending", err
}
