package store

import (
	"database/sql"
	"errors"
)

// SaveOutput keeps the whole of a tool's output with its conversation, and
// returns the number by which Output finds it. The same output keeps its number.
func (s *Store) SaveOutput(conversation, text string) (id int64, err error) {
	err = s.write(Written, func(t *tx) error {
		id, err = t.number("SELECT outputs.id FROM outputs JOIN conversations c ON c.num = conversation WHERE text = ? AND c.id = ?", text, conversation)
		if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		id, err = t.number("INSERT INTO outputs (conversation, text) SELECT num, ? FROM conversations WHERE id = ? RETURNING id", text, conversation)
		return err
	})
	return id, err
}

// Output returns a saved output of this conversation, or ErrNotFound.
func (s *Store) Output(conversation string, id int64) (text string, err error) {
	err = s.row("SELECT text FROM outputs JOIN conversations c ON c.num = conversation WHERE outputs.id = ? AND c.id = ?", []any{id, conversation}, &text)
	return text, err
}
