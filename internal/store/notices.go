package store

import (
	"database/sql"
	"errors"
	"time"
)

// A Notice is something to tell the owner unasked.
type Notice struct {
	// Key is unique: adding it again changes nothing.
	Key          string    `json:"key"`
	Time         time.Time `json:"time"`
	Space        string    `json:"space"`
	Conversation string    `json:"conversation,omitempty"`
	Text         string    `json:"text"`
	Outside      bool      `json:"outside"`
	// Topic is set where Weft itself took the initiative, and says about what.
	Topic string      `json:"-"`
	State NoticeState `json:"state"`
}

// NoticeState is how far a notice has come.
type NoticeState string

// A new notice is either posted to a chat, or waits until a terminal, an app or a page has shown it.
const (
	NoticeNew     NoticeState = "new"
	NoticePosted  NoticeState = "posted"
	NoticeWaiting NoticeState = "waiting"
	NoticeShown   NoticeState = "shown"
)

// Notify adds a notice.
func (a Agenda) Notify(n Notice) error {
	_, err := a.t.exec("INSERT OR IGNORE INTO notices VALUES (?, ?, ?, ?, ?, ?, ?, ?)", n.Key, n.Time.UnixMilli(), n.Space, n.Conversation, n.Text, n.Outside, n.Topic, string(NoticeNew))
	return err
}

// MoveNotice changes a notice's state.
func (a Agenda) MoveNotice(key string, to NoticeState) error {
	_, err := a.t.exec("UPDATE notices SET state = ? WHERE key = ?", string(to), key)
	return err
}

func (s *Store) notices(clause string, args ...any) ([]Notice, error) {
	found := []Notice{}
	err := s.db.Each(func(rows *sql.Rows) error {
		var n Notice
		var at int64
		err := rows.Scan(&n.Key, &at, &n.Space, &n.Conversation, &n.Text, &n.Outside, &n.Topic, &n.State)
		n.Time = time.UnixMilli(at)
		found = append(found, n)
		return err
	}, "SELECT key, time, space, conversation, text, outside, topic, state FROM notices "+clause, args...)
	return found, err
}

// Notices lists up to limit notices in a state, the oldest first.
func (s *Store) Notices(state NoticeState, limit int) ([]Notice, error) {
	return s.notices("WHERE state = ? ORDER BY time LIMIT ? + 0", string(state), limit)
}

// Notice returns a notice, or ErrNotFound.
func (s *Store) Notice(key string) (Notice, error) {
	found, err := s.notices("WHERE key = ?", key)
	return one(found, err, "notice "+key)
}

// Initiatives lists the notices with a topic from a time on, the oldest first.
func (s *Store) Initiatives(since time.Time) ([]Notice, error) {
	return s.notices("WHERE topic != '' AND time >= ? ORDER BY time", since.UnixMilli())
}

// Retire removes the notices that were delivered before a time, and the one-shot jobs that were due by then and have run.
func (s *Store) Retire(before time.Time) error {
	return s.write(Written, func(t *tx) error {
		_, notices := t.exec("DELETE FROM notices WHERE state IN ('posted', 'shown') AND time < ?", before.UnixMilli())
		_, jobs := t.exec(`DELETE FROM jobs WHERE next IS NULL AND body ->> 'paused' IS NULL AND (SELECT max(due) FROM runs WHERE job = jobs.id) < ?`, before.UnixMilli())
		_, runs := t.exec("DELETE FROM runs WHERE job NOT IN (SELECT id FROM jobs)")
		return errors.Join(notices, jobs, runs)
	})
}

// Check looks for damage in the store's file.
func (s *Store) Check() error {
	var result string
	if err := s.db.QueryRow("PRAGMA quick_check(3)").Scan(&result); err != nil || result == "ok" {
		return err
	}
	return errors.New(result)
}
