package store

import (
	"encoding/json"
	"log/slog"
	"strings"
	"time"
)

// Action is the kind of thing that an audit row records.
type Action string

// The kinds of audit rows.
const (
	ActionTool      Action = "tool_call"
	ActionInference Action = "inference"
	ActionNetwork   Action = "network"
	ActionMemory    Action = "memory_write"
	ActionBlocked   Action = "blocked"
)

// Outcome is how an audited action ended.
type Outcome string

// The ways an action ends.
const (
	OutcomeSuccess Outcome = "success"
	OutcomeBlocked Outcome = "blocked"
	OutcomeError   Outcome = "error"
)

// An AuditRow is one row of the audit_log table.
type AuditRow struct {
	// Time is when the action began.
	Time         time.Time
	Conversation string
	Action       Action
	// Name is the tool, or the model of an inference.
	Name      string
	Arguments string
	Outcome   Outcome
	// Reason says why the action was blocked or failed.
	Reason   string
	Tokens   int
	Duration time.Duration
}

// AuditArguments spells a struct of plain fields as a row's Arguments.
func AuditArguments(fields any) string {
	var data strings.Builder
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(fields) // plain fields never fail
	return strings.TrimSpace(data.String())
}

const auditDelay = 250 * time.Millisecond

// The audit log keeps its latest rows, and is trimmed each time that trimEvery have been added.
const keptAudit, trimEvery = 500_000, 1000

// Audit records an action without waiting. The row joins the next commit, or
// gets its own a moment later. A failure is logged and stops nothing.
func (s *Store) Audit(row AuditRow) {
	s.auditMu.Lock()
	defer s.auditMu.Unlock()
	if s.audits = append(s.audits, row); s.auditTimer == nil {
		s.auditTimer = time.AfterFunc(auditDelay, s.flushAudit)
	}
}

func (s *Store) takeAudits() []AuditRow {
	s.auditMu.Lock()
	defer s.auditMu.Unlock()
	rows := s.audits
	if s.auditTimer != nil {
		s.auditTimer.Stop()
	}
	s.audits, s.auditTimer = nil, nil
	return rows
}

func (s *Store) flushAudit() {
	s.auditMu.Lock()
	waiting := len(s.audits) > 0
	s.auditMu.Unlock()
	if !waiting {
		return
	}
	if err := s.write(Written, func(*tx) error { return nil }); err != nil {
		slog.Error("audit rows were lost", "rows", len(s.takeAudits()), "error", err)
	}
}

func (s *Store) writeAudit(t *tx) {
	for _, row := range s.takeAudits() {
		id, err := t.number(`INSERT INTO audit_log (timestamp, session_id, action_type, tool_name, args_json, result, blocked_reason, token_cost, duration_ms)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id`, row.Time.UnixMilli(), row.Conversation, string(row.Action), row.Name, row.Arguments,
			string(row.Outcome), row.Reason, row.Tokens, row.Duration.Milliseconds())
		if err == nil && id%trimEvery == 0 {
			_, err = t.exec("DELETE FROM audit_log WHERE id <= ?", id-keptAudit)
		}
		if err != nil {
			slog.Error("an audit row was lost", "action", row.Action, "name", row.Name, "error", err)
		}
	}
}
