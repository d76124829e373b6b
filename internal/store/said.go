package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/text"
)

// A Message is something that a person or the assistant said. Its JSON form
// is one line of the chat format that Weft imports and exports.
type Message struct {
	// ID is the message's own id, or "#" and its Seq for a reply that has none.
	ID           string    `json:"id"`
	Conversation string    `json:"conversation"`
	Time         time.Time `json:"time"`
	Role         llm.Role  `json:"role"`
	Speaker      string    `json:"speaker,omitempty"`
	Text         string    `json:"text"`
	// Quoted is the outside text that came with a user's message.
	Quoted string `json:"quoted,omitempty"`
	// Outside says that the assistant wrote Text with outside text in view.
	Outside bool `json:"outside,omitempty"`

	// Event orders all messages of the store by arrival, and is never reused.
	Event int64 `json:"-"`
	Seq   int64 `json:"-"`
	Turn  int64 `json:"-"`
}

// Said returns up to limit messages of a space whose Event is above after, in
// that order. It also returns how far it looked, to pass as the next after.
func (s *Store) Said(space string, after int64, limit int) (said []Message, next int64, err error) {
	if err := s.row("SELECT coalesce(max(id), 0) FROM events", nil, &next); err != nil || next <= after {
		return nil, after, err
	}
	said, err = s.messages("e.id > ? AND e.id <= ? AND +c.space = ? ORDER BY e.id LIMIT ?", after, next, space, limit)
	if len(said) == limit {
		next = said[limit-1].Event
	}
	return said, next, err
}

// Messages returns up to limit messages of a conversation whose Seq is above after, in order.
func (s *Store) Messages(conversation string, after int64, limit int) ([]Message, error) {
	return s.messages("e.conversation = (SELECT num FROM conversations WHERE id = ?) AND e.seq > ? ORDER BY e.seq LIMIT ?", conversation, after, limit)
}

func (s *Store) messages(clause string, args ...any) ([]Message, error) {
	var list []Message
	err := s.db.Each(func(rows *sql.Rows) error {
		var m Message
		var at int64
		var kind string
		var data sql.RawBytes
		if err := rows.Scan(&m.Event, &m.Conversation, &m.Seq, &m.Turn, &at, &kind, &data); err != nil {
			return err
		}
		body, err := event.Decode(kind, data)
		switch body := body.(type) {
		case event.Input:
			m.ID, m.Role, m.Speaker, m.Text, m.Quoted = body.ID, llm.User, body.Speaker, body.Text, body.Quoted
		case event.Reply:
			m.ID, m.Role, m.Speaker, m.Text, m.Outside = body.ID, llm.Assistant, body.Speaker, body.Message.Text, body.Outside
		}
		if m.ID == "" {
			m.ID = "#" + strconv.FormatInt(m.Seq, 10)
		}
		m.Time = time.UnixMilli(at).UTC()
		list = append(list, m)
		return err
	}, `SELECT e.id, c.id, e.seq, e.turn, e.time, e.kind, e.body FROM events e CROSS JOIN conversations c ON c.num = e.conversation
		WHERE (e.kind = 'input' OR e.kind = 'reply' AND e.body ->> '$.message.text' IS NOT NULL) AND `+clause, args...)
	return list, err
}

// A Rewrite says that what was read of a conversation no longer holds: it was
// deleted, or some of its messages were changed.
type Rewrite struct {
	ID           int64
	Conversation string
}

// Rewrites lists a space's rewrites whose ID is above after, in order.
func (s *Store) Rewrites(space string, after int64) ([]Rewrite, error) {
	var list []Rewrite
	err := s.db.Each(func(rows *sql.Rows) error {
		var r Rewrite
		err := rows.Scan(&r.ID, &r.Conversation)
		list = append(list, r)
		return err
	}, "SELECT id, conversation FROM rewrites WHERE id > ? AND space = ? ORDER BY id", after, space)
	return list, err
}

// ErrOtherSpace reports an import into a conversation of another space.
var ErrOtherSpace = errors.New("belongs to another space")

// Import adds messages to their conversations in one commit, creating those in
// space as needed. A message whose conversation already holds its ID is left
// out. It returns how many were added.
func (s *Store) Import(ctx context.Context, space, origin string, messages []Message) (added int, err error) {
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
			c = Conversation{ID: m.Conversation, Space: space, Origin: origin, Title: Title(m.Text), Created: m.Time}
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
		return nil
	})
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
