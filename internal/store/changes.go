package store

import (
	"database/sql"
	"errors"
	"time"
)

// Cause says who made a change.
type Cause string

// The causes of a change.
const (
	ByTool       Cause = "tool"
	ByDistilling Cause = "distilling"
	ByCommand    Cause = "command"
	ByHand       Cause = "hand"
	ByReview     Cause = "review"
	ByUndo       Cause = "undo"
)

// An Origin says why a change was made.
type Origin struct {
	Cause        Cause  `json:"cause"`
	Conversation string `json:"conversation,omitempty"`
	Turn         int64  `json:"turn,omitempty"`
	// Batch is the ID of an earlier change with which this one is undone.
	Batch int64 `json:"batch,omitempty"`
}

// A Change is one edit of one file: at byte At, Removed gave way to Added.
type Change struct {
	ID    int64     `json:"id"`
	Time  time.Time `json:"time"`
	Space string    `json:"space"`
	// Path is within the space's folder if Note is set, and otherwise absolute.
	Path string `json:"path"`
	Note bool   `json:"note"`
	Origin
	At      int    `json:"-"`
	Removed string `json:"removed"`
	Added   string `json:"added"`
	// Created says that the file did not exist before.
	Created bool `json:"created,omitempty"`
	Undone  bool `json:"undone,omitempty"`
}

// keptFileChanges is how many changes to tools' files can be undone. Those to notes are all kept.
const keptFileChanges = 500

// RecordChange stores c and sets its ID. For a note, content is the whole file after it.
func (s *Store) RecordChange(c *Change, content string) error {
	return s.write(Synced, func(t *tx) (err error) {
		c.ID, err = t.number(`INSERT INTO changes (batch, time, space, path, note, cause, conversation, turn, at, removed, added, created)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS BLOB), CAST(? AS BLOB), ?) RETURNING id`,
			c.Batch, c.Time.UnixMilli(), c.Space, c.Path, c.Note, string(c.Cause), c.Conversation, c.Turn, c.At, c.Removed, c.Added, c.Created)
		if err != nil {
			return err
		}
		if c.Note {
			return t.snapshot(c.Space, c.Path, content, c.Cause == ByHand || c.Cause == ByReview || c.Cause == ByUndo)
		}
		_, err = t.exec(`DELETE FROM changes WHERE NOT note AND space = ?1
			AND id <= (SELECT id FROM changes WHERE NOT note AND space = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)`, c.Space, keptFileChanges)
		return err
	})
}

// WithdrawChange takes back the record of a change that could not be made. For
// a note, content is the whole file as it stayed.
func (s *Store) WithdrawChange(c *Change, content string) error {
	return s.write(Written, func(t *tx) error {
		_, err := t.exec("DELETE FROM changes WHERE id = ?", c.ID)
		if err != nil || !c.Note {
			return err
		}
		return t.snapshot(c.Space, c.Path, content, false)
	})
}

// MarkUndone notes that a change was undone.
func (s *Store) MarkUndone(id int64) error {
	return s.write(Written, func(t *tx) error {
		_, err := t.exec("UPDATE changes SET undone = 1 WHERE id = ?", id)
		return err
	})
}

// A ChangeFilter narrows a space's changes. Zero fields do not narrow them.
type ChangeFilter struct {
	Space, Conversation, Path string
	// With is the ID of a change; its whole batch is listed.
	With int64
	// Adding is text that the change brought into its file.
	Adding string
	// Undoable leaves out undoing, and what it has undone.
	Undoable bool
	Limit    int
}

// Changes lists changes, the latest first.
func (s *Store) Changes(f ChangeFilter) ([]Change, error) {
	if f.Limit == 0 {
		f.Limit = -1
	}
	list := []Change{}
	err := s.db.Each(func(rows *sql.Rows) error {
		c := Change{Space: f.Space}
		var at int64
		err := rows.Scan(&c.ID, &c.Batch, &at, &c.Path, &c.Note, &c.Cause, &c.Conversation, &c.Turn, &c.At, &c.Removed, &c.Added, &c.Created, &c.Undone)
		c.Time = time.UnixMilli(at)
		list = append(list, c)
		return err
	}, `SELECT id, batch, time, path, note, cause, conversation, turn, at, removed, added, created, undone FROM changes
		WHERE space = ?1 AND ?2 IN ('', conversation) AND ?3 IN ('', path)
		AND (?4 = 0 OR (SELECT iif(batch, batch, id) FROM changes WHERE id = ?4) IN (id, batch))
		AND (?5 = '' OR instr(added, CAST(?5 AS BLOB)) AND NOT instr(removed, CAST(?5 AS BLOB)))
		AND NOT (?6 AND (undone OR cause = 'undo'))
		ORDER BY id DESC LIMIT ?7 + 0`, f.Space, f.Conversation, f.Path, f.With, f.Adding, f.Undoable, f.Limit)
	return list, err
}

func (t *tx) snapshot(space, path, content string, byHand bool) error {
	_, err := t.exec(`INSERT INTO snapshots (space, path, content, by_hand) VALUES (?, ?, CAST(? AS BLOB), ?)
		ON CONFLICT DO UPDATE SET content = excluded.content, by_hand = by_hand + excluded.by_hand`, space, path, content, byHand)
	return err
}

// A Snapshot is a note as its history last saw it.
type Snapshot struct {
	Content string
	// ByHand counts the changes that the owner made or undid themselves.
	ByHand int
	// Known is false for a note without a history.
	Known bool
}

// Snapshot returns a note's snapshot.
func (s *Store) Snapshot(space, path string) (snapshot Snapshot, err error) {
	err = s.row("SELECT content, by_hand, true FROM snapshots WHERE space = ? AND path = ?", []any{space, path}, &snapshot.Content, &snapshot.ByHand, &snapshot.Known)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return snapshot, err
}

// NotesWithHistory lists the paths that have a snapshot.
func (s *Store) NotesWithHistory(space string) (paths []string, err error) {
	err = s.db.Each(func(rows *sql.Rows) error {
		paths = append(paths, "")
		return rows.Scan(&paths[len(paths)-1])
	}, "SELECT path FROM snapshots WHERE space = ?", space)
	return paths, err
}

// distilled returns the Event up to which a space's messages have been distilled.
func (s *Store) distilled(space string) (event int64, err error) {
	err = s.row("SELECT coalesce(max(event), 0) FROM distilled WHERE space = ?", []any{space}, &event)
	return event, err
}

// SetDistilled moves that mark.
func (s *Store) SetDistilled(space string, event int64) error {
	return s.write(Written, func(t *tx) error {
		_, err := t.exec("INSERT OR REPLACE INTO distilled (space, event) VALUES (?, ?)", space, event)
		return err
	})
}

// Activity returns, for each space with a turn's event past after, when the
// latest was. It also returns how far it looked, to pass as the next after.
func (s *Store) Activity(after int64) (latest map[string]time.Time, next int64, err error) {
	latest, next = map[string]time.Time{}, after
	err = s.db.Each(func(rows *sql.Rows) error {
		var space string
		var at, id int64
		err := rows.Scan(&space, &at, &id)
		latest[space], next = time.UnixMilli(at), max(next, id)
		return err
	}, `SELECT c.space, max(e.time), max(e.id) FROM events e CROSS JOIN conversations c ON c.num = e.conversation
		WHERE e.id > ? AND e.turn != 0 GROUP BY c.space`, after)
	return latest, next, err
}

// Undistilled returns up to limit inputs of a space that are past that mark.
// Imported ones are left out.
func (s *Store) Undistilled(space string, limit int) ([]Message, error) {
	after, err := s.distilled(space)
	if err != nil {
		return nil, err
	}
	return s.messages(remembered+"e.id > ? AND e.kind = 'input' AND e.turn != 0 AND +c.space = ? ORDER BY e.id LIMIT ? + 0", after, space, limit)
}
