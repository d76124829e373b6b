package store

import "database/sql"

// ResentPrefix starts the ID of each input from a client that keeps its own history.
const ResentPrefix = "h:"

// A Place is where an input stands.
type Place struct {
	Conversation string
	Turn         int64
}

// Resent finds up to limit such inputs in a space whose ID starts a certain way, the latest of each ID first.
func (s *Store) Resent(space, start string, limit int) (found []Place, err error) {
	err = s.db.Each(func(rows *sql.Rows) error {
		found = append(found, Place{})
		return rows.Scan(&found[len(found)-1].Conversation, &found[len(found)-1].Turn)
	}, `SELECT c.id, e.turn FROM events e INDEXED BY events_resent CROSS JOIN conversations c ON c.num = e.conversation
		WHERE e.ref >= ?1 AND e.ref < ?1 || '~' AND e.ref >= 'h:' AND e.ref < 'h;' AND c.space = ?2 ORDER BY e.ref DESC, e.id DESC LIMIT ?3 + 0`, start, space, limit)
	return found, err
}
