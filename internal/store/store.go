// Package store keeps conversations and the audit log in SQLite.
//
// Several processes may share a store. A conversation has one writer at a
// time: whoever holds its lock. Reads see every finished write.
package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"example.com/weft/internal/store/sqlite"
)

// ErrNotFound reports a conversation or an output that the store does not hold.
var ErrNotFound = errors.New("not found")

// A Store is safe for concurrent use.
type Store struct {
	path   string
	db     *sqlite.DB
	writer writer
	locks  *locks

	auditMu    sync.Mutex
	audits     []AuditRow
	auditTimer *time.Timer
}

// Open opens the store at path, creating or migrating it as needed.
func Open(path string) (*Store, error) {
	db, err := sqlite.Open(path)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, db: db}
	if s.locks, err = openLocks(lockFile(path)); err == nil {
		err = s.migrate(migrations())
	}
	if err != nil {
		_ = s.Close() // the first failure is the one to report
		if sqlite.Damaged(err) {
			return nil, fmt.Errorf("%s is damaged (%w); put back a backup, or move it away to start without the conversations", path, err)
		}
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return s, nil
}

// OpenMemory opens a store that never touches the disk.
func OpenMemory() (*Store, error) {
	s := &Store{db: sqlite.OpenMemory(), locks: &locks{}}
	s.writer.shared = true
	return s, s.migrate(migrations())
}

// Close writes the waiting audit rows and closes the store.
func (s *Store) Close() error {
	s.flushAudit()
	return errors.Join(s.writer.close(), s.db.Close(), s.locks.close())
}

// Leave is Close for a process that is about to exit. Closing moves the
// write-ahead log into the file and deletes it, which takes a fifth of a
// one-shot turn's time, so a short log is left for the next process to go on with.
func (s *Store) Leave() error {
	const short = 512 << 10
	s.flushAudit()
	if info, err := os.Stat(s.path + "-wal"); err == nil && info.Size() < short {
		return nil
	}
	return s.Close()
}

// row runs a query for one row; finding none is ErrNotFound.
func (s *Store) row(query string, args []any, into ...any) error {
	missing := ErrNotFound
	err := s.glance(func(rows *sql.Rows) error { missing = nil; return rows.Scan(into...) }, query, args...)
	return cmp.Or(err, missing)
}
