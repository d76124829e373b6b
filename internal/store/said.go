package store

import (
	"database/sql"
	"slices"
	"strconv"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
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

// The origins of the conversations in which Weft talks to itself. Memory holds only what they deliver.
const (
	OriginJob   = "job"
	OriginTask  = "task"
	OriginAgent = "agent"
)

const remembered = "c.origin NOT IN ('job', 'task', 'agent') AND "

// Said returns up to limit messages of a space whose Event is above after, in
// that order. It also returns how far it looked, to pass as the next after.
func (s *Store) Said(space string, after int64, limit int) (said []Message, next int64, err error) {
	if err := s.row("SELECT coalesce(max(id), 0) FROM events", nil, &next); err != nil || next <= after {
		return nil, after, err
	}
	// A space that is far behind is read through its own conversations, if they hold less than the log since.
	const near = 64
	each, clause := s.glance, "e.id > ?1 AND e.id <= ?2 AND +c.space = ?3 ORDER BY e.id"
	if next-after > near {
		var own int64
		if err := s.row(`SELECT ifnull(sum((SELECT max(seq) FROM events WHERE conversation = num)), 0)
			FROM (SELECT num FROM conversations WHERE space = ? LIMIT 1000) HAVING count(*) < 1000`, []any{space}, &own); err != nil {
			own = next
		}
		if each = s.db.Each; own < next-after {
			clause = "+e.id > ?1 AND +e.id <= ?2 AND e.conversation IN (SELECT num FROM conversations WHERE space = ?3) ORDER BY +e.id"
		}
	}
	said, err = s.messagesBy(each, remembered+clause+" LIMIT ?4 + 0", after, next, space, limit)
	if len(said) == limit {
		next = said[limit-1].Event
	}
	return said, next, err
}

// Messages returns up to limit messages of a conversation whose Seq is above after, in order.
func (s *Store) Messages(conversation string, after int64, limit int) ([]Message, error) {
	return s.messages("e.conversation = (SELECT num FROM conversations WHERE id = ?) AND e.seq > ? ORDER BY e.seq LIMIT ? + 0", conversation, after, limit)
}

func (s *Store) messages(clause string, args ...any) ([]Message, error) {
	return s.messagesBy(s.db.Each, clause, args...)
}

func (s *Store) messagesBy(each eachRow, clause string, args ...any) ([]Message, error) {
	var list []Message
	err := each(func(rows *sql.Rows) error {
		m, _, err := scanMessage(rows)
		list = append(list, m)
		return err
	}, "SELECT "+messageColumns+` FROM events e CROSS JOIN conversations c ON c.num = e.conversation
		WHERE (e.kind = 'input' OR e.kind = 'reply' AND e.body ->> '$.message.text' IS NOT NULL) AND `+clause, args...)
	return list, err
}

const messageColumns = "e.id, c.id, e.seq, e.turn, e.time, e.kind, e.body"

// scanMessage reads messageColumns, and any more into rest. An event that is
// not a message gives one without text.
func scanMessage(rows *sql.Rows, rest ...any) (m Message, body event.Body, err error) {
	var at int64
	var kind string
	var data sql.RawBytes
	if err := rows.Scan(append([]any{&m.Event, &m.Conversation, &m.Seq, &m.Turn, &at, &kind, &data}, rest...)...); err != nil {
		return m, nil, err
	}
	body, err = event.Decode(kind, data)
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
	return m, body, err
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
	err := s.glance(func(rows *sql.Rows) error {
		var r Rewrite
		err := rows.Scan(&r.ID, &r.Conversation)
		list = append(list, r)
		return err
	}, "SELECT id, conversation FROM rewrites WHERE id > ? AND space = ? ORDER BY id", after, space)
	return list, err
}

// Typed returns what the owner last sent from a front, the oldest first.
func (s *Store) Typed(origin string, limit int) (texts []string, err error) {
	// Only the end of the log is looked at, so that a large import does not slow the start.
	messages, err := s.messages("e.id > (SELECT max(id) - 20000 FROM events) AND e.kind = 'input' AND +c.origin = ? ORDER BY e.id DESC LIMIT ? + 0", origin, limit)
	for _, m := range slices.Backward(messages) {
		texts = append(texts, m.Text)
	}
	return slices.Compact(texts), err
}
