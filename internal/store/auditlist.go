package store

import (
	"database/sql"
	"time"
)

// An AuditFilter narrows the audit log. Zero fields do not narrow it.
type AuditFilter struct {
	Conversation, Name string
	Action             Action
	Outcome            Outcome
	Since              time.Time
	Limit              int
}

// An AuditEntry is a stored AuditRow, under the names of the table's columns.
type AuditEntry struct {
	ID           int64   `json:"id"`
	Timestamp    int64   `json:"timestamp"`
	Conversation string  `json:"session_id"`
	Action       Action  `json:"action_type"`
	Name         string  `json:"tool_name"`
	Arguments    string  `json:"args_json"`
	Outcome      Outcome `json:"result"`
	Reason       string  `json:"blocked_reason"`
	Tokens       int     `json:"token_cost"`
	DurationMs   int64   `json:"duration_ms"`
}

// AuditLog lists audit rows, the latest first.
func (s *Store) AuditLog(f AuditFilter) ([]AuditEntry, error) {
	if s.flushAudit(); f.Limit == 0 {
		f.Limit = -1
	}
	list := []AuditEntry{}
	err := s.db.Each(func(rows *sql.Rows) error {
		var e AuditEntry
		err := rows.Scan(&e.ID, &e.Timestamp, &e.Conversation, &e.Action, &e.Name, &e.Arguments, &e.Outcome, &e.Reason, &e.Tokens, &e.DurationMs)
		list = append(list, e)
		return err
	}, `SELECT id, timestamp, session_id, action_type, tool_name, args_json, result, blocked_reason, token_cost, duration_ms FROM audit_log
		WHERE ?1 IN ('', session_id) AND ?2 IN ('', tool_name) AND ?3 IN ('', action_type) AND ?4 IN ('', result) AND timestamp >= ?5
		ORDER BY id DESC LIMIT ?6 + 0`, f.Conversation, f.Name, string(f.Action), string(f.Outcome), f.Since.UnixMilli(), f.Limit)
	return list, err
}
