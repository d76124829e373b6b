package store

import (
	"database/sql"
	"errors"
	"time"
)

// An Arrival is a message that a chat service delivered.
type Arrival struct {
	ID int64
	// Key is unique within the conversation.
	Conversation, Key string
	// Urgent arrivals have a queue of their own.
	Urgent bool
	Time   time.Time
	// Body is JSON.
	Body  string
	Draft string
}

// Arrive stores an arrival durably, unless its key is known.
func (s *Store) Arrive(a Arrival) error {
	return s.change(Synced, "INSERT OR IGNORE INTO inbox (conversation, key, urgent, time, body) VALUES (?, ?, ?, ?, ?)",
		a.Conversation, a.Key, a.Urgent, time.Now().UnixMilli(), a.Body)
}

func (s *Store) arrivals(clause string, args ...any) (list []Arrival, err error) {
	err = s.db.Each(func(rows *sql.Rows) error {
		var a Arrival
		var at int64
		err := rows.Scan(&a.ID, &a.Conversation, &a.Key, &a.Urgent, &at, &a.Body, &a.Draft)
		a.Time = time.UnixMilli(at)
		list = append(list, a)
		return err
	}, "SELECT id, conversation, key, urgent, time, body, draft FROM inbox "+clause, args...)
	return list, err
}

// Arrivals lists the first unfinished arrivals of one queue, the oldest first.
func (s *Store) Arrivals(conversation string, urgent bool, limit int) ([]Arrival, error) {
	return s.arrivals("WHERE conversation = ? AND urgent = ? AND NOT done ORDER BY id LIMIT ?", conversation, urgent, limit)
}

// Unanswered gives one unfinished arrival of each queue whose conversation's id starts with prefix.
func (s *Store) Unanswered(prefix string) ([]Arrival, error) {
	return s.arrivals("WHERE NOT done AND instr(conversation, ?) = 1 GROUP BY conversation, urgent", prefix)
}

// LastArrivals gives the newest arrival that is not urgent of each such conversation, the newest first.
func (s *Store) LastArrivals(prefix string, limit int) ([]Arrival, error) {
	return s.arrivals("WHERE id IN (SELECT max(id) FROM inbox WHERE NOT urgent AND instr(conversation, ?) = 1 GROUP BY conversation) ORDER BY id DESC LIMIT ?", prefix, limit)
}

// SetDraft records the message that shows an arrival's answer growing.
func (s *Store) SetDraft(arrival int64, draft string) error {
	return s.change(Written, "UPDATE inbox SET draft = ? WHERE id = ?", draft, arrival)
}

// Answer finishes arrivals and queues their replies, all or nothing. The caller sees to the delivery.
func (s *Store) Answer(arrivals []Arrival, replies ...Post) error {
	return s.write(Synced, func(t *tx) error {
		for _, a := range arrivals {
			if _, err := t.exec("UPDATE inbox SET done = 1, body = '{}' WHERE id = ?", a.ID); err != nil {
				return err
			}
		}
		return t.queue(replies)
	})
}

// PruneChats drops the finished rows older than KeepKeys, but for each conversation's last arrivals.
func (s *Store) PruneChats(now time.Time) error {
	before := now.Add(-KeepKeys).UnixMilli()
	return errors.Join(
		s.change(Written, `DELETE FROM inbox AS old WHERE done AND time < ?
			AND id < (SELECT max(id) FROM inbox WHERE conversation = old.conversation AND NOT urgent)`, before),
		s.change(Written, "DELETE FROM outbox WHERE done AND time < ?", before),
	)
}
