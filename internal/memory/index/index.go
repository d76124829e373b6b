// Package index is the keyword and vector index of one memory space.
//
// An index is one SQLite file holding entries and, for each term, its
// postings in blobs. Nothing is loaded when it opens: a search reads the
// postings of its own terms and the entries that win. The file is only a
// cache. When it is missing it reads as empty, and when it is damaged or of
// another version it is deleted; either way its Marks are gone, which tells
// the caller to fill it again. Several processes may share it.
package index

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"example.com/weft/internal/store/sqlite"
)

// version covers the schema, the encodings and the terms that text gives.
const version = 2

const schema = `
CREATE TABLE state   (version INTEGER, data BLOB);
CREATE TABLE sources (id INTEGER PRIMARY KEY, file INTEGER, name TEXT, stamp INTEGER, entries INTEGER, UNIQUE (file, name));
CREATE TABLE entries (id INTEGER PRIMARY KEY, place INTEGER UNIQUE, data BLOB);
CREATE TABLE terms   (term INTEGER PRIMARY KEY, entries INTEGER, open BLOB);
CREATE TABLE blocks  (term INTEGER, last INTEGER, data BLOB, UNIQUE (term, last));
CREATE TABLE vectors (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE codes   (block INTEGER PRIMARY KEY, data BLOB);`

var errDamaged = errors.New("the index is damaged")

// Marks record how much of the truth the index holds. They change in the same
// transaction as the entries.
type Marks struct {
	// Said and Rewrite are the last message and rewrite taken from the log.
	Said, Rewrite int64
	// Witness is one of those messages, by which the log can be recognised.
	Witness Witness
	// Digest is the sum of the files' stamps. The index keeps it.
	Digest int64
	// Files counts the files seen by the last sweep, and Folders holds the
	// stamp of each folder that it entered.
	Files   int
	Folders map[string]int64
}

// A Witness is a message's number in the log, its conversation and a hash of the rest.
type Witness struct {
	Event        int64
	Conversation string
	Hash         uint64
}

type state struct {
	Marks
	vectorState
	// Birth is a random number for each file, and Edition a new one after each Write.
	Birth, Edition int64
	// Entries and Words total each kind.
	Entries, Words        [Kinds]int64
	LastEntry, LastSource int64
}

// An Index is safe for concurrent use.
type Index struct {
	path string

	mu   sync.RWMutex // held for reading during each transaction
	db   *pool        // nil until there is a file
	file fs.FileInfo
}

// Open returns the index at path. It does no I/O, and only a write creates the file.
func Open(path string) *Index { return &Index{path: path} }

// Close waits for running transactions and releases the file.
func (ix *Index) Close() error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return ix.disconnect()
}

func (ix *Index) disconnect() error {
	db := ix.db
	if ix.db, ix.file = nil, nil; db == nil {
		return nil
	}
	return db.Close()
}

// Reset deletes the file.
func (ix *Index) Reset() error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return ix.locked(ix.remove)
}

// Scrub leaves no byte in the file of the entries that were removed.
func (ix *Index) Scrub() error {
	if err := ix.connect(false); err != nil {
		return err
	}
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	if ix.db == nil {
		return nil
	}
	return ix.db.Scrub()
}

// locked keeps other processes from creating or deleting the file during do.
func (ix *Index) locked(do func() error) error {
	if err := os.MkdirAll(filepath.Dir(ix.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(ix.path), "index.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

func (ix *Index) remove() error {
	_ = ix.disconnect() // whatever it failed to write is about to go
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Remove(ix.path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// current reports whether the connection is to the file that is now at the path.
func (ix *Index) current(write bool) bool {
	info, err := os.Stat(ix.path)
	if err != nil {
		return ix.db == nil && !write
	}
	return ix.db != nil && os.SameFile(info, ix.file)
}

func (ix *Index) connect(write bool) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.current(write) {
		return nil
	}
	_ = ix.disconnect() // from a file that was deleted
	return ix.locked(func() error {
		info, err := os.Stat(ix.path)
		fresh := err != nil || info.Size() == 0
		if fresh {
			if err := ix.remove(); err != nil || !write {
				return err
			}
		}
		if ix.db, err = openPool(ix.path); err != nil {
			return err
		}
		if ix.file, err = os.Stat(ix.path); err == nil && fresh {
			_, err = ix.db.Exec(fmt.Sprintf(`BEGIN; %s INSERT INTO state VALUES (%d, '{"Birth":%d}'); COMMIT`, schema, version, rand.Int64()))
		}
		if err != nil {
			return errors.Join(err, ix.disconnect())
		}
		return nil
	})
}

// transact runs do in a transaction, and once more on an empty index if the
// file proves to be unusable.
func (ix *Index) transact(write bool, do func(*txn) error) error {
	file, err := ix.attempt(write, do)
	if errors.Is(err, errDamaged) || sqlite.Damaged(err) {
		if err = ix.discard(file); err == nil {
			_, err = ix.attempt(write, do)
		}
	}
	if err != nil {
		return fmt.Errorf("memory index %s: %w", ix.path, err)
	}
	return nil
}

// discard deletes the file, unless someone has already replaced it.
func (ix *Index) discard(damaged fs.FileInfo) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return ix.locked(func() error {
		if info, err := os.Stat(ix.path); err == nil && !os.SameFile(info, damaged) {
			return nil
		}
		return ix.remove()
	})
}

func (ix *Index) attempt(write bool, do func(*txn) error) (fs.FileInfo, error) {
	ix.mu.RLock()
	for !ix.current(write) {
		ix.mu.RUnlock()
		if err := ix.connect(write); err != nil {
			return nil, err
		}
		ix.mu.RLock()
		if ix.db != nil || !write {
			break
		}
	}
	defer ix.mu.RUnlock()
	if ix.db == nil {
		return nil, do(&txn{})
	}
	return ix.file, ix.db.transact(write, do)
}
