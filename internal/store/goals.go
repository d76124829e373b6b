package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"
)

// The kinds of Goal.
const (
	Task      = "task"
	Objective = "objective"
)

// A Goal is a task that Weft works on, or an objective of the owner's that it keeps in mind.
type Goal struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// Status is Running, "done", "failed" or "stopped".
	Status   string `json:"status"`
	Goal     string `json:"goal"`
	Criteria string `json:"criteria"`
	Mandate

	// A task's plan, and the latest word on how it stands.
	Plan   string `json:"plan,omitempty"`
	Report string `json:"report,omitempty"`
	// Round counts the rounds that are finished, and Attempts the starts of the next.
	Round    int `json:"round,omitempty"`
	Attempts int `json:"attempts,omitempty"`
	// Tokens and Seconds are its budget, and Spent the seconds used.
	Tokens  int     `json:"tokens,omitempty"`
	Seconds int     `json:"seconds,omitempty"`
	Spent   float64 `json:"spentSeconds,omitempty"`
	// Told is when the owner last heard of it.
	Told time.Time `json:"told,omitzero"`

	// An objective's review date, and the repairs that may be applied for it.
	Review  time.Time `json:"review,omitzero"`
	Allowed []string  `json:"allowedActions,omitempty"`
}

// SaveGoal stores a goal, or its new state.
func (a Agenda) SaveGoal(g Goal) error {
	bare := g
	bare.Goal, bare.Criteria, bare.Plan, bare.Report = "", "", "", ""
	_, err := a.t.exec("REPLACE INTO goals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", g.ID, g.Kind, g.Space, g.Status, g.Goal, g.Criteria, g.Plan, g.Report, encode(bare))
	return err
}

func goals(each eachRow, clause string, args ...any) ([]Goal, error) {
	return list(each, func(g *Goal) []any { return []any{&g.Goal, &g.Criteria, &g.Plan, &g.Report} }, "SELECT body, goal, criteria, plan, report FROM goals "+clause, args...)
}

func goal(each eachRow, kind, id string) (Goal, error) {
	found, err := goals(each, "WHERE kind = ? AND id = ?", kind, id)
	return one(found, err, kind+" "+id)
}

// Goal returns a goal, or ErrNotFound.
func (a Agenda) Goal(kind, id string) (Goal, error) { return goal(a.t.each, kind, id) }

// Goal returns a goal, or ErrNotFound.
func (s *Store) Goal(kind, id string) (Goal, error) { return goal(s.glance, kind, id) }

// Goals lists the goals of a kind, the newest first. A status or a space that is not empty narrows the list.
func (s *Store) Goals(kind, status, space string) ([]Goal, error) {
	return goals(s.db.Each, "WHERE kind = ?1 AND ?2 IN ('', status) AND ?3 IN ('', space) ORDER BY body ->> 'created' DESC", kind, status, space)
}

// Mood reads into a value what SetMood saved, if anything.
func (s *Store) Mood(into any) error {
	var body []byte
	err := s.row("SELECT body FROM mood", nil, &body)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return cmp.Or(err, json.Unmarshal(body, into))
}

// SetMood saves a struct of plain fields.
func (s *Store) SetMood(mood any) error {
	return s.change(Written, "REPLACE INTO mood VALUES (1, ?)", encode(mood))
}
