package index

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"example.com/weft/internal/store/sqlite"
)

// connections is the most transactions that run at once.
const connections = 4

// A pool lends connections that keep their parsed statements, since parsing
// would otherwise be half the time of a small search.
type pool struct {
	*sqlite.DB
	slots chan struct{}
	idle  chan *conn
}

type conn struct {
	*sql.Conn
	statements map[string]*sql.Stmt
}

func openPool(path string) (*pool, error) {
	db, err := sqlite.Open(path)
	if err != nil {
		return nil, err
	}
	return &pool{db, make(chan struct{}, connections), make(chan *conn, connections)}, nil
}

// Close must wait until no connection is lent.
func (p *pool) Close() error {
	for len(p.idle) > 0 {
		c := <-p.idle
		for _, stmt := range c.statements {
			_ = stmt.Close() // closing the pool reports what matters
		}
		_ = c.Close()
	}
	return p.DB.Close()
}

// transact runs do, and commits unless it fails.
func (p *pool) transact(write bool, do func(*txn) error) error {
	p.slots <- struct{}{}
	defer func() { <-p.slots }()
	t := &txn{}
	select {
	case t.conn = <-p.idle:
	default:
		c, err := p.Conn(context.Background())
		if err != nil {
			return err
		}
		t.conn = &conn{c, map[string]*sql.Stmt{}}
	}
	defer func() { p.idle <- t.conn }()
	begin := "BEGIN"
	if write {
		begin = "BEGIN IMMEDIATE"
	}
	err := t.exec(begin)
	if err != nil {
		return err
	}
	if err = t.load(); err == nil {
		err = do(t)
	}
	if err == nil {
		err = t.exec("COMMIT")
	}
	if err != nil {
		_ = t.exec("ROLLBACK") // SQLite may have done it already
	}
	return err
}

// A txn is a transaction. With no file, conn is nil and every query is empty.
type txn struct {
	conn  *conn
	state state
}

func (t *txn) load() error {
	var found int
	var data []byte
	err := t.each(func(rows *sql.Rows) error { return rows.Scan(&found, &data) }, "SELECT version, data FROM state")
	if err != nil && !isForeign(err) {
		return err
	}
	if found != version || json.Unmarshal(data, &t.state) != nil {
		return errDamaged
	}
	return nil
}

func (t *txn) saveState() error {
	data, err := json.Marshal(t.state)
	if err != nil {
		return err
	}
	return t.exec("UPDATE state SET data = ?", data)
}

// isForeign reports SQLITE_ERROR, which a fixed query meets only in a file with other tables.
func isForeign(err error) bool {
	var failure interface{ Code() int }
	return errors.As(err, &failure) && failure.Code() == 1
}

func (t *txn) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := t.conn.statements[query]; ok {
		return stmt, nil
	}
	stmt, err := t.conn.PrepareContext(context.Background(), query)
	if err == nil {
		t.conn.statements[query] = stmt
	}
	return stmt, err
}

func (t *txn) exec(query string, args ...any) error {
	stmt, err := t.prepare(query)
	if err == nil {
		_, err = stmt.Exec(args...)
	}
	return err
}

func (t *txn) each(scan func(*sql.Rows) error, query string, args ...any) error {
	if t.conn == nil {
		return nil
	}
	stmt, err := t.prepare(query)
	if err != nil {
		return err
	}
	return sqlite.Scan(stmt, scan, args...)
}

// list writes numbers as an argument for json_each.
func list[T ~int64 | ~uint64](numbers []T) string {
	data, _ := json.Marshal(numbers) // numbers always encode
	return string(data)
}
