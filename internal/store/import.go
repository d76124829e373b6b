package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/text"
)

// ErrOtherSpace reports an import into a conversation of another space.
var ErrOtherSpace = errors.New("belongs to another space")

// Imported is a batch of messages from elsewhere.
type Imported struct {
	Space, Origin string
	Messages      []Message
	// Titles names new conversations, by their ids. The others are named after their first message.
	Titles map[string]string
	// DryRun only counts.
	DryRun bool
}

var errDryRun = errors.New("dry run")

// Import adds messages to their conversations in one commit, creating those
// as needed. A message whose conversation already holds its ID is left
// out. It returns how many were added.
func (s *Store) Import(ctx context.Context, batch Imported) (added int, err error) {
	space, origin, messages := batch.Space, batch.Origin, batch.Messages
	open := map[string]*Conversation{}
	for _, m := range messages {
		if open[m.Conversation] != nil {
			continue
		}
		unlock, err := s.Lock(ctx, m.Conversation)
		if err != nil {
			return 0, err
		}
		defer unlock()
		c, err := s.Conversation(m.Conversation)
		if errors.Is(err, ErrNotFound) {
			c = Conversation{ID: m.Conversation, Space: space, Origin: origin, Title: Title(cmp.Or(batch.Titles[m.Conversation], m.Text, m.Quoted)), Created: m.Time}
		} else if err != nil {
			return 0, err
		}
		if c.Space != space {
			return 0, fmt.Errorf("conversation %s %w", c.ID, ErrOtherSpace)
		}
		open[c.ID] = &c
	}
	err = s.write(Synced, func(t *tx) error {
		added = 0
		logs := map[string]*importLog{}
		for _, m := range messages {
			if logs[m.Conversation] == nil {
				logs[m.Conversation] = &importLog{Conversation: *open[m.Conversation]}
			}
			ok, err := logs[m.Conversation].add(t, m)
			if err != nil {
				return err
			}
			if ok {
				added++
			}
		}
		if batch.DryRun {
			return errDryRun
		}
		return nil
	})
	if errors.Is(err, errDryRun) {
		err = nil
	}
	return added, err
}

// Title makes a conversation's title of its first message.
func Title(first string) string { return text.Line(first, 60) }

// An importLog is a conversation that is being imported into. Imported
// messages belong to no turn: nothing is waiting to answer them.
type importLog struct{ Conversation }

func (l *importLog) add(t *tx, m Message) (added bool, err error) {
	if l.Version.num == 0 {
		if l.Version.num, err = t.create(l.Conversation); err != nil {
			return false, err
		}
	}
	// The second test finds a reply that was exported from this very conversation.
	known, err := t.number(`SELECT EXISTS (SELECT 1 FROM events WHERE conversation = ?1 AND ref = ?2)
		OR ?2 LIKE '#%' AND EXISTS (SELECT 1 FROM events WHERE conversation = ?1 AND seq = CAST(substr(?2, 2) AS INTEGER) AND body ->> '$.message.text' = ?3)`,
		l.Version.num, m.ID, m.Text)
	if err != nil || known != 0 {
		return false, err
	}
	l.Last++
	e := event.Event{Seq: l.Last, Time: m.Time, Body: event.Input{ID: m.ID, Speaker: m.Speaker, Text: m.Text, Quoted: m.Quoted}}
	if m.Role == llm.Assistant {
		e.Body = event.Reply{ID: m.ID, Speaker: m.Speaker, Message: llm.Message{Role: llm.Assistant, Text: m.Text}, Outside: m.Outside}
	}
	body, err := json.Marshal(e.Body)
	if err == nil {
		_, err = t.insert(l.Version.num, e, body)
	}
	return err == nil, err
}
