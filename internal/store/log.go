package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"example.com/weft/internal/event"
)

// Append adds events to c, all or none, creating c if its Version is zero. It
// numbers them from c.Last+1 and brings c up to date. The
// caller holds the conversation's lock.
func (s *Store) Append(c *Conversation, durability Durability, events []event.Event) error {
	bodies := make([][]byte, len(events))
	for i := range events {
		e := &events[i]
		e.Conversation, e.Seq = c.ID, c.Last+int64(i)+1
		var err error
		if bodies[i], err = json.Marshal(e.Body); err != nil {
			return err
		}
	}
	var num int64
	err := s.write(durability, func(t *tx) (err error) {
		if num = c.Version.num; num == 0 {
			num, err = t.create(*c)
		}
		if c.Version.num != 0 && c.Last == 0 { // it was created empty, with no title
			_, err = t.exec("UPDATE conversations SET title = ? WHERE num = ?", c.Title, num)
		}
		for i := 0; i < len(events) && err == nil; i++ {
			_, err = t.insert(num, events[i], bodies[i])
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("store conversation %s: %w", c.ID, err)
	}
	c.Version.num = num
	c.Last += int64(len(events))
	return nil
}

func (t *tx) insert(conversation int64, e event.Event, body []byte) (sql.Result, error) {
	ref := sql.NullString{String: messageID(e.Body)}
	ref.Valid = ref.String != ""
	return t.exec("INSERT INTO events (conversation, seq, turn, time, kind, ref, body) VALUES (?, ?, ?, ?, ?, ?, ?)",
		conversation, e.Seq, e.Turn, e.Time.UnixMilli(), e.Body.Kind(), ref, string(body))
}

func messageID(body event.Body) string {
	switch body := body.(type) {
	case event.Input:
		return body.ID
	case event.Reply:
		return body.ID
	}
	return ""
}

const selectSeqOf = "SELECT seq FROM events WHERE conversation = ? AND ref = ?"

// SeqOf returns the Seq of the message with the given id, or 0 if c has none.
func (s *Store) SeqOf(c *Conversation, id string) (seq int64, err error) {
	if err = s.row(selectSeqOf, []any{c.Version.num, id}, &seq); errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return seq, err
}

// Events yields a conversation's events that follow after, in order. It holds
// no connection while the caller works.
func (s *Store) Events(conversation string, after int64) iter.Seq2[event.Event, error] {
	const page = 256
	return func(yield func(event.Event, error) bool) {
		for {
			events, err := s.events(conversation, "AND seq > ? ORDER BY seq LIMIT ? + 0", after, page)
			if err != nil {
				yield(event.Event{}, err)
				return
			}
			for _, e := range events {
				if after = e.Seq; !yield(e, nil) {
					return
				}
			}
			if len(events) < page {
				return
			}
		}
	}
}

// Latest returns the conversation's latest event of the same kind as like, or ErrNotFound.
func (s *Store) Latest(conversation string, like event.Body) (event.Event, error) {
	events, err := s.events(conversation, "AND kind = ? ORDER BY seq DESC LIMIT 1", like.Kind())
	if err != nil {
		return event.Event{}, err
	}
	if len(events) == 0 {
		return event.Event{}, ErrNotFound
	}
	return events[0], nil
}

func (s *Store) events(conversation, clause string, args ...any) ([]event.Event, error) {
	var events []event.Event
	err := s.db.Each(func(rows *sql.Rows) (err error) {
		e := event.Event{Conversation: conversation}
		var at int64
		var kind string
		var body sql.RawBytes
		if err := rows.Scan(&e.Seq, &e.Turn, &at, &kind, &body); err != nil {
			return err
		}
		e.Time = time.UnixMilli(at)
		e.Body, err = event.Decode(kind, body)
		events = append(events, e)
		return err
	}, "SELECT seq, turn, time, kind, body FROM events WHERE conversation = (SELECT num FROM conversations WHERE id = ?) "+clause,
		append([]any{conversation}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("read conversation %s: %w", conversation, err)
	}
	return events, nil
}
