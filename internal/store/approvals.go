package store

import (
	"cmp"
	"database/sql"
	"fmt"
	"time"
)

// An Approval is a standing yes from the owner.
type Approval struct {
	ID      int64     `json:"id"`
	Rule    string    `json:"rule"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
}

// Approve saves a rule, or renews it.
func (s *Store) Approve(rule string, now, expires time.Time) error {
	return s.write(Synced, func(t *tx) error {
		if _, err := t.exec("DELETE FROM approvals WHERE expires <= ? OR rule = ?", now.UnixMilli(), rule); err != nil {
			return err
		}
		_, err := t.exec("INSERT INTO approvals (rule, created, expires) VALUES (?, ?, ?)", rule, now.UnixMilli(), expires.UnixMilli())
		return err
	})
}

// Approved reports whether a rule is in force.
func (s *Store) Approved(rule string, now time.Time) (approved bool, err error) {
	err = s.row("SELECT EXISTS (SELECT 1 FROM approvals WHERE rule = ? AND expires > ?)", []any{rule, now.UnixMilli()}, &approved)
	return approved, err
}

// Approvals lists the rules in force, the oldest first.
func (s *Store) Approvals(now time.Time) ([]Approval, error) {
	list := []Approval{}
	err := s.db.Each(func(rows *sql.Rows) error {
		var a Approval
		var created, expires int64
		err := rows.Scan(&a.ID, &a.Rule, &created, &expires)
		a.Created, a.Expires = time.UnixMilli(created), time.UnixMilli(expires)
		list = append(list, a)
		return err
	}, "SELECT id, rule, created, expires FROM approvals WHERE expires > ? ORDER BY id", now.UnixMilli())
	return list, err
}

// Revoke removes a rule.
func (s *Store) Revoke(id int64) error {
	return s.write(Synced, func(t *tx) error {
		if n, err := t.number("SELECT count(*) FROM approvals WHERE id = ?", id); err != nil || n == 0 {
			return cmp.Or(err, fmt.Errorf("approval %d: %w", id, ErrNotFound))
		}
		_, err := t.exec("DELETE FROM approvals WHERE id = ?", id)
		return err
	})
}
