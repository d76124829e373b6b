package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"

	"example.com/weft/internal/store/sqlite"
)

// Durability is what a finished write survives.
type Durability bool

// A Written change survives the death of the process. A Synced one, and all
// before it, also survive the loss of power.
const (
	Written Durability = false
	Synced  Durability = true
)

// A writer runs all changes of this process on one connection. Changes that
// arrive during a commit go into the next together, and share its sync.
type writer struct {
	queueMu sync.Mutex
	queue   []*change

	mu     sync.Mutex // held for a commit
	tx     *tx
	closed bool
	shared bool // the connection is the readers' too, and goes back after each commit
}

type change struct {
	durability Durability
	apply      func(*tx) error
	done       bool
	err        error
}

// write commits what apply does, all or nothing. Apply may run more than once.
func (s *Store) write(durability Durability, apply func(*tx) error) error {
	w := &s.writer
	own := &change{durability: durability, apply: apply}
	w.queueMu.Lock()
	w.queue = append(w.queue, own)
	w.queueMu.Unlock()

	w.mu.Lock()
	defer w.mu.Unlock()
	if own.done {
		return own.err
	}
	w.queueMu.Lock()
	batch := w.queue
	w.queue = nil
	w.queueMu.Unlock()

	err := s.commit(batch)
	for _, c := range batch {
		if c.done, c.err = true, err; err != nil && len(batch) > 1 {
			c.err = s.commit([]*change{c}) // one change's failure is not the others'
		}
	}
	return own.err
}

func (s *Store) commit(batch []*change) (err error) {
	w := &s.writer
	if w.closed {
		return errors.New("the store is closed")
	}
	if err := s.connect(); err != nil {
		return err
	}
	t := w.tx
	if w.shared {
		defer func() { err = errors.Join(err, w.release()) }()
	}
	if err := t.begin(Durability(slices.ContainsFunc(batch, func(c *change) bool { return c.durability == Synced }))); err != nil {
		return err
	}
	for _, c := range batch {
		if err = c.apply(t); err != nil {
			break
		}
	}
	if err == nil {
		s.writeAudit(t)
		_, err = t.exec("COMMIT")
	}
	if err != nil {
		_, _ = t.exec("ROLLBACK") // fails only if SQLite has rolled back already
	}
	return err
}

func (s *Store) connect() error {
	if s.writer.tx != nil {
		return nil
	}
	conn, err := s.db.Conn(context.Background())
	if err == nil {
		s.writer.tx = &tx{conn: conn, statements: map[string]*sql.Stmt{}}
	}
	return err
}

// glance runs a query for a few rows. It borrows the writer's connection if
// that is free, as each commit empties the page caches of all the others.
func (s *Store) glance(scan func(*sql.Rows) error, query string, args ...any) error {
	if w := &s.writer; !w.shared && w.mu.TryLock() {
		defer w.mu.Unlock()
		if !w.closed && s.connect() == nil {
			return w.tx.each(scan, query, args...)
		}
	}
	return s.db.Each(scan, query, args...)
}

func (w *writer) release() error {
	if w.tx == nil {
		return nil
	}
	var err error
	for _, stmt := range w.tx.statements {
		err = errors.Join(err, stmt.Close())
	}
	err = errors.Join(err, w.tx.conn.Close())
	w.tx = nil
	return err
}

func (w *writer) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	return w.release()
}

// A tx is the writer's connection, with its prepared statements.
type tx struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	durability Durability
}

func (t *tx) begin(durability Durability) error {
	if durability != t.durability {
		level := "NORMAL"
		if durability == Synced {
			level = "FULL"
		}
		if err := t.script("PRAGMA synchronous = " + level); err != nil {
			return err
		}
		t.durability = durability
	}
	if _, err := t.exec("BEGIN IMMEDIATE"); err != nil {
		return fmt.Errorf("begin a write: %w", err)
	}
	return nil
}

// script runs statements that are not worth keeping, or act when they are parsed.
func (t *tx) script(statements string) error {
	_, err := t.conn.ExecContext(context.Background(), statements)
	return err
}

func (t *tx) prepared(query string) (*sql.Stmt, error) {
	if stmt, ok := t.statements[query]; ok {
		return stmt, nil
	}
	stmt, err := t.conn.PrepareContext(context.Background(), query)
	if err == nil {
		t.statements[query] = stmt
	}
	return stmt, err
}

func (t *tx) exec(query string, args ...any) (sql.Result, error) {
	stmt, err := t.prepared(query)
	if err != nil {
		return nil, err
	}
	return stmt.Exec(args...)
}

// number runs a query that gives one integer.
func (t *tx) number(query string, args ...any) (n int64, err error) {
	stmt, err := t.prepared(query)
	if err != nil {
		return 0, err
	}
	err = stmt.QueryRow(args...).Scan(&n)
	return n, err
}

// each runs a query and calls scan on each row.
func (t *tx) each(scan func(*sql.Rows) error, query string, args ...any) error {
	stmt, err := t.prepared(query)
	if err != nil {
		return err
	}
	return sqlite.Scan(stmt, scan, args...)
}
