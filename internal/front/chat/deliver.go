package chat

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"example.com/weft/internal/front/chat/markup"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

const (
	sendPatience = 30 * time.Second
	filePatience = 3 * time.Minute
)

// deliverNext sends what is left of a lane's oldest post, or returns store.ErrNotFound.
func (c *channel) deliverNext(l lane) error {
	log := c.Agent.Log
	post, err := log.NextPost(l.to.String())
	if err != nil {
		return err
	}
	if l.to.Kind == Owner && l.to.ID != plainID(c.settings().Owner) {
		err = Refuse(errors.New("that chat is no longer the owner's"))
	} else {
		err = c.deliver(l.to, &post)
	}
	problem := ""
	if err != nil {
		problem = text.Line(c.Agent.Redact(err.Error()), 300)
	}
	if err != nil && !refused(err) {
		if c.alive.Err() != nil {
			return err
		}
		return errors.Join(err, log.Advance(post.Key, post.Sent, problem))
	}
	if err != nil {
		slog.Warn("a message was refused", "conversation", l.to, "error", problem)
	}
	c.mu.Lock()
	c.refusal = problem
	c.mu.Unlock()
	if err != nil && post.FileName != "" { // the model has said that it is on its way
		notice := markup.Literal(fmt.Sprintf("%s could not be sent: %s", post.FileName, problem))
		if err := log.Post(post.Conversation, post.Key+" refused", notice); err != nil {
			return err
		}
	}
	return log.ClosePost(post.Key, problem)
}

func (c *channel) deliver(to Address, post *store.Post) error {
	chunks := c.dialect.Split(post.Text)
	for post.Sent < len(chunks) {
		part, draft := Part{Key: fmt.Sprint(post.Key, " ", post.Sent), Text: chunks[post.Sent].Text}, ""
		if post.Sent == 0 {
			part.Answers, draft = post.Answers, post.Draft
		}
		if post.Sent == len(chunks)-1 {
			part.Buttons = post.Buttons
		}
		err := c.send(to, part, draft)
		if refused(err) {
			part.Text, part.Answers = chunks[post.Sent].Plain, ""
			err = c.send(to, part, "")
		}
		if err != nil {
			return err
		}
		post.Sent++
		if err := c.Agent.Log.Advance(post.Key, post.Sent, ""); err != nil {
			return err
		}
	}
	if post.FileName == "" {
		return nil
	}
	c.newest.Store(to, "")
	return c.call(filePatience, func(ctx context.Context) error { return c.service.Upload(ctx, to, post.Key, post.FileName, post.File) })
}

// send puts a part in the place of a draft, unless that would put it above later messages.
func (c *channel) send(to Address, part Part, draft string) error {
	return c.call(sendPatience, func(ctx context.Context) error {
		if newest, known := c.newest.Load(to); draft != "" && (!known || newest == draft) {
			if err := c.service.Edit(ctx, to, draft, part); !refused(err) {
				return err
			}
		}
		id, err := c.service.Send(ctx, to, part)
		if err == nil {
			c.newest.Store(to, id)
		}
		if draft != "" && (err == nil || refused(err)) {
			_ = c.service.Delete(ctx, to, draft) // a draft that stays does no harm
		}
		return err
	})
}
