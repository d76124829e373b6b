package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"example.com/weft/internal/event"
)

// Traces is where an edit finds something to change in a space.
type Traces struct {
	// Messages are what people and the assistant said.
	Messages []Message
	// Copies counts the rest: recalled passages, prompts, summaries, tool calls
	// and their output, undo history and audit rows.
	Copies int
}

// A rewrite is the statements that apply an edit to a space.
type rewrite struct {
	Traces
	edit    func(string) string
	space   string
	updates []update
	touched map[int64]string // conversations, by number
}

type update struct {
	statement string
	args      []any
}

// FindTraces says what Rewrite would change.
func (s *Store) FindTraces(space string, edit func(string) string) (Traces, error) {
	s.flushAudit()
	r := rewrite{edit: edit, space: space}
	err := r.plan(s.db.Each)
	return r.Traces, err
}

// Rewrite applies edit to all text that the store holds for a space, and then
// rebuilds the file, so that no byte of what was there before is left in it.
// A conversation that is touched loses its provider-specific parts, which are
// signed copies of its text, and will start a new prefix.
func (s *Store) Rewrite(space string, edit func(string) string) error {
	s.flushAudit()
	err := s.write(Synced, func(t *tx) error {
		r := rewrite{edit: edit, space: space}
		if err := r.plan(t.each); err != nil {
			return err
		}
		for num, id := range r.touched {
			r.add("UPDATE events SET body = json_remove(body, '$.message.opaque', '$.edition') WHERE conversation = ? AND kind IN ('reply', 'prefix')", num)
			r.add("UPDATE conversations SET revision = revision + 1 WHERE num = ?", num)
			r.add("INSERT INTO rewrites (space, conversation) VALUES (?, ?)", space, id)
		}
		for _, u := range r.updates {
			if _, err := t.exec(u.statement, u.args...); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.db.Scrub()
}

// RewriteAll is Rewrite for each space in which edit finds something, and reports whether there was one.
func (s *Store) RewriteAll(edit func(string) string) (changed bool, err error) {
	var spaces []string
	err = s.db.Each(func(rows *sql.Rows) error {
		spaces = append(spaces, "")
		return rows.Scan(&spaces[len(spaces)-1])
	}, `SELECT 'owner' UNION SELECT space FROM conversations UNION SELECT space FROM changes UNION SELECT space FROM snapshots
		UNION SELECT space FROM jobs UNION SELECT space FROM runs UNION SELECT space FROM notices UNION SELECT space FROM goals`)
	for _, space := range spaces {
		var traces Traces
		if err == nil {
			traces, err = s.FindTraces(space, edit)
		}
		if err == nil && len(traces.Messages)+traces.Copies > 0 {
			changed, err = true, s.Rewrite(space, edit)
		}
	}
	return changed, err
}

func (r *rewrite) add(statement string, args ...any) {
	r.updates = append(r.updates, update{statement, args})
}

type eachRow func(scan func(*sql.Rows) error, query string, args ...any) error

func (r *rewrite) plan(each eachRow) error {
	r.touched = map[int64]string{}
	const elsewhere = "SELECT id FROM conversations WHERE space != ?"
	arguments := func(s string) string { return event.RewriteJSON(s, r.edit) }
	return errors.Join(
		r.column(each, "conversations", "title", "space = ?", r.edit),
		r.column(each, "outputs", "text", "conversation IN (SELECT num FROM conversations WHERE space = ?)", r.edit),
		r.column(each, "audit_log", "args_json", "args_json != '' AND session_id NOT IN ("+elsewhere+")", arguments),
		r.column(each, "audit_log", "blocked_reason", "blocked_reason != '' AND session_id NOT IN ("+elsewhere+")", r.edit),
		r.column(each, "approvals", "rule", "? = 'owner'", r.edit),
		r.column(each, "outbox", "text", "NOT done AND conversation NOT IN ("+elsewhere+")", r.edit),
		r.column(each, "inbox", "body", "NOT done AND conversation NOT IN ("+elsewhere+")", arguments),
		r.column(each, "jobs", "text", "space = ?", r.edit),
		r.column(each, "jobs", "previous", "space = ?", r.edit),
		r.column(each, "runs", "output", "space = ?", r.edit),
		r.column(each, "notices", "text", "space = ?", r.edit),
		r.column(each, "goals", "goal", "space = ?", r.edit),
		r.column(each, "goals", "criteria", "space = ?", r.edit),
		r.column(each, "goals", "plan", "space = ?", r.edit),
		r.column(each, "goals", "report", "space = ?", r.edit),
		r.column(each, "changes", "removed", "space = ?", r.edit),
		r.column(each, "changes", "added", "space = ?", r.edit),
		r.column(each, "changes", "path", "space = ?", r.edit),
		r.column(each, "snapshots", "content", "space = ?", r.edit),
		r.column(each, "snapshots", "path", "space = ?", r.edit),
		each(r.event, "SELECT "+messageColumns+", c.num FROM conversations c JOIN events e ON e.conversation = c.num WHERE c.space = ?", r.space),
	)
}

func (r *rewrite) column(each eachRow, table, column, where string, edit func(string) string) error {
	return each(func(rows *sql.Rows) error {
		var id int64
		var old string
		if err := rows.Scan(&id, &old); err != nil {
			return err
		}
		if edited := edit(old); edited != old {
			r.Copies++
			r.add(fmt.Sprintf("UPDATE OR REPLACE %s SET %s = iif(typeof(%[2]s) = 'blob', CAST(?1 AS BLOB), ?1) WHERE rowid = ?2", table, column), edited, id)
		}
		return nil
	}, "SELECT rowid, "+column+" FROM "+table+" WHERE "+where, r.space)
}

func (r *rewrite) event(rows *sql.Rows) error {
	var num int64
	m, body, err := scanMessage(rows, &num)
	if err != nil {
		return err
	}
	edited := event.Rewrite(body, r.edit)
	if reflect.DeepEqual(edited, body) {
		return nil
	}
	if r.touched[num] = m.Conversation; r.edit(m.Text) != m.Text {
		r.Messages = append(r.Messages, m)
	} else {
		r.Copies++
	}
	if m.Seq == 1 { // a title is cut short, and may hold a part of the text
		r.add("UPDATE conversations SET title = ? WHERE num = ?", Title(r.edit(m.Text+" "+m.Quoted)), num)
	}
	data, err := json.Marshal(edited)
	r.add("UPDATE events SET body = ? WHERE id = ?", string(data), m.Event)
	return err
}

// Scrub leaves no byte in the store's files of what was deleted.
func (s *Store) Scrub() error { return s.db.Scrub() }
