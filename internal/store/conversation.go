package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// A Conversation describes one log.
type Conversation struct {
	ID string `json:"id"`
	// Space is the memory that the conversation reads and feeds. It never changes.
	Space string `json:"space"`
	Agent string `json:"agent,omitempty"`
	// Origin is the front or the import that started the conversation.
	Origin  string    `json:"origin"`
	Title   string    `json:"title"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`

	// Last is the Seq of the latest event.
	Last int64 `json:"-"`
	// Version differs once the history was rewritten, or deleted and begun again.
	Version Version `json:"-"`
}

// A Version identifies one unbroken history. It is zero until the conversation is stored.
type Version struct{ num, revision int64 }

const selectConversation = `
	SELECT c.num, c.revision, c.id, c.space, c.agent, c.origin, c.title, c.created, coalesce(e.time, c.created), coalesce(e.seq, 0)
	FROM conversations c LEFT JOIN events e
	ON e.conversation = c.num AND e.seq = (SELECT max(seq) FROM events WHERE conversation = c.num) `

func (s *Store) conversations(each eachRow, clause string, args ...any) ([]Conversation, error) {
	list := []Conversation{}
	err := each(func(rows *sql.Rows) error {
		var c Conversation
		var created, updated int64
		err := rows.Scan(&c.Version.num, &c.Version.revision, &c.ID, &c.Space, &c.Agent, &c.Origin, &c.Title, &created, &updated, &c.Last)
		c.Created, c.Updated = time.UnixMilli(created), time.UnixMilli(updated)
		list = append(list, c)
		return err
	}, selectConversation+clause, args...)
	return list, err
}

// Conversation returns the conversation with the given id, or ErrNotFound.
func (s *Store) Conversation(id string) (Conversation, error) {
	list, err := s.conversations(s.glance, "WHERE c.id = ?", id)
	if err != nil {
		return Conversation{}, err
	}
	if len(list) == 0 {
		return Conversation{}, fmt.Errorf("conversation %s: %w", id, ErrNotFound)
	}
	return list[0], nil
}

// A Filter narrows a list of conversations. Zero fields do not narrow it.
type Filter struct {
	Space  string
	Origin string
	Limit  int
}

// Conversations lists conversations, the most recently active first.
func (s *Store) Conversations(f Filter) ([]Conversation, error) {
	if f.Limit == 0 {
		f.Limit = -1
	}
	return s.conversations(s.db.Each, `WHERE ?1 IN ('', c.space) AND ?2 IN ('', c.origin)
		ORDER BY coalesce(e.time, c.created) DESC, e.id DESC LIMIT ?3 + 0`, f.Space, f.Origin, f.Limit)
}

// Unfinished lists the conversations active since then in which a turn has no Done.
func (s *Store) Unfinished(since time.Time) ([]string, error) {
	list, err := s.conversations(s.db.Each, `WHERE e.time >= ? AND e.turn != 0
		AND (e.kind != 'done' OR EXISTS (SELECT 1 FROM events WHERE conversation = c.num AND seq > e.turn AND kind = 'input'))`, since.UnixMilli())
	ids := make([]string, len(list))
	for i, c := range list {
		ids[i] = c.ID
	}
	return ids, err
}

func (t *tx) create(c Conversation) (int64, error) {
	return t.number(`INSERT INTO conversations (id, space, agent, origin, title, created) VALUES (?, ?, ?, ?, ?, ?) RETURNING num`,
		c.ID, c.Space, c.Agent, c.Origin, c.Title, c.Created.UnixMilli())
}

// Delete removes a conversation with its tool outputs and the arguments in
// its audit rows. It waits for a running turn.
func (s *Store) Delete(ctx context.Context, id string) error {
	unlock, err := s.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	s.flushAudit()
	c, err := s.Conversation(id)
	if err != nil {
		return err
	}
	return s.write(Synced, func(t *tx) error {
		_, events := t.exec("DELETE FROM events WHERE conversation = ?", c.Version.num)
		_, outputs := t.exec("DELETE FROM outputs WHERE conversation = ?", c.Version.num)
		_, row := t.exec("DELETE FROM conversations WHERE num = ?", c.Version.num)
		_, audit := t.exec("UPDATE audit_log SET args_json = '', blocked_reason = '' WHERE session_id = ?", id)
		_, rewrite := t.exec("INSERT INTO rewrites (space, conversation) VALUES (?, ?)", c.Space, id)
		return errors.Join(events, outputs, row, audit, rewrite)
	})
}

// Exists reports whether the conversation has been stored.
func (c Conversation) Exists() bool { return c.Version.num != 0 }
