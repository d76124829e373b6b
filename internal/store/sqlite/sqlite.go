// Package sqlite opens SQLite databases the one way Weft uses them.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	modernc "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// A DB is a pool of connections to one file in WAL mode. Deleted content is
// overwritten, transactions take the write lock when they begin, and commits
// survive a crash of the process but are not synced.
type DB struct {
	*sql.DB
	statements sync.Map // query text to *sql.Stmt
}

// Open opens the database at path, creating it with mode 0600 if need be.
// Each connection first runs the extra pragmas, written as "name(value)".
func Open(path string, pragmas ...string) (*DB, error) {
	if err := create(path); err != nil {
		return nil, fmt.Errorf("create %s: %w", path, err)
	}
	pragmas = append([]string{"busy_timeout(30000)", "synchronous(NORMAL)", "secure_delete(ON)", "fullfsync(ON)"}, pragmas...)
	pool := sql.OpenDB(connector{source(path, pragmas)})
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	return &DB{DB: pool}, nil
}

// OpenMemory opens a database that never touches the disk. It has a single
// connection, so close one query's rows before starting another.
func OpenMemory() *DB {
	pool := sql.OpenDB(connector{":memory:?_pragma=temp_store(MEMORY)"})
	pool.SetMaxOpenConns(1)
	return &DB{DB: pool}
}

func source(path string, pragmas []string) string {
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_pragma": pragmas, "_txlock": {"immediate"}}.Encode(),
	}
	return address.String()
}

// create puts a new file into WAL mode under a lock, because SQLite does not
// wait when two processes try that at once. The file is made beside its final
// name, so it is never seen in another mode.
func create(path string) error {
	exists := func() bool { info, err := os.Stat(path); return err == nil && info.Size() > 0 }
	if exists() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(path), "create.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if exists() {
		return nil
	}
	fresh := path + ".new"
	if err := os.WriteFile(fresh, nil, 0o600); err != nil {
		return err
	}
	db := sql.OpenDB(connector{source(fresh, []string{"journal_mode(WAL)"})})
	if err := errors.Join(db.Ping(), db.Close()); err != nil {
		return err
	}
	return os.Rename(fresh, path)
}

type connector struct{ source string }

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Driver().Open(c.source) }
func (connector) Driver() driver.Driver                          { return &modernc.Driver{} }

// Prepared returns query as a statement that is parsed once per connection.
// The DB owns it. Write a bound limit as "LIMIT ? + 0": a bare one has SQLite parse the query again at each run.
func (db *DB) Prepared(query string) (*sql.Stmt, error) {
	if stmt, ok := db.statements.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := db.Prepare(query)
	if err != nil {
		return nil, err
	}
	if first, raced := db.statements.LoadOrStore(query, stmt); raced {
		return first.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

// Each runs a prepared query and calls scan on each row.
func (db *DB) Each(scan func(*sql.Rows) error, query string, args ...any) error {
	stmt, err := db.Prepared(query)
	if err != nil {
		return err
	}
	return Scan(stmt, scan, args...)
}

// Scan runs a statement and calls scan on each row.
func Scan(stmt *sql.Stmt, scan func(*sql.Rows) error, args ...any) error {
	rows, err := stmt.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Scrub rebuilds the file and empties its write-ahead log, so that neither
// holds a byte of anything deleted. It waits for other users of the file.
func (db *DB) Scrub() error {
	if _, err := db.Exec("VACUUM"); err != nil {
		return err
	}
	for range 50 { // another checkpoint is not waited for
		var busy, ignored int
		if err := db.QueryRow("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &ignored, &ignored); err != nil || busy == 0 {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return errors.New("another program keeps reading the database, so its write-ahead log still holds old text; close that program and try again")
}

// Damaged reports whether err says that the file is not a sound database.
func Damaged(err error) bool {
	var failure *modernc.Error
	if !errors.As(err, &failure) {
		return false
	}
	code := failure.Code() & 0xff
	return code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB
}
