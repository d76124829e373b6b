package store

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// locks are one-byte ranges of a single file, which the kernel frees when
// their process dies. Byte openByte is shared by every process that has the
// store open. Each of those also holds one of the slots, whose bytes name it.
// Each conversation has a byte far beyond.
type locks struct {
	file *os.File // nil for a store in memory
	slot int64

	mu   sync.Mutex
	held map[int64]bool // the kernel does not keep a process from itself
}

const (
	slots     = 256
	slotSize  = 16
	openByte  = 1 << 20
	slotBytes = openByte + 1
	lockPoll  = 20 * time.Millisecond
)

type lockMode int

const (
	unlocked lockMode = iota
	shared
	exclusive
)

func openLocks(path string) (*locks, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	l := &locks{file: file}
	if err != nil {
		return l, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := poll(ctx, func() (bool, error) { return setLock(file, openByte, shared) }); err != nil {
		return l, fmt.Errorf("%s has the store to itself: %w", l.holder(), err)
	}
	for ; l.slot < slots; l.slot++ {
		if ok, err := setLock(file, slotBytes+l.slot, exclusive); err != nil {
			return l, err
		} else if ok {
			_, err := file.WriteAt(fmt.Appendf(nil, "%-*d", slotSize, os.Getpid()), l.slot*slotSize)
			return l, err
		}
	}
	return l, nil
}

// holder names another process that has the store open.
func (l *locks) holder() string {
	for slot := range int64(slots) {
		if slot == l.slot {
			continue
		}
		if free, _ := setLock(l.file, slotBytes+slot, exclusive); free {
			_, _ = setLock(l.file, slotBytes+slot, unlocked)
			continue
		}
		name := make([]byte, slotSize)
		_, _ = l.file.ReadAt(name, slot*slotSize) // an unreadable name is left out below
		if pid, err := strconv.Atoi(strings.TrimSpace(string(name))); err == nil {
			return fmt.Sprintf("another Weft (process %d)", pid)
		}
	}
	return "another Weft"
}

// exclusive keeps every other process out of the store until share is called.
func (l *locks) exclusive() (share func(), err error) {
	swap := func(mode lockMode) (bool, error) {
		if _, err := setLock(l.file, openByte, unlocked); err != nil {
			return false, err
		}
		return setLock(l.file, openByte, mode)
	}
	share = func() { _ = poll(context.Background(), func() (bool, error) { return swap(shared) }) }
	if ok, err := swap(exclusive); !ok {
		share()
		return nil, errors.Join(err, fmt.Errorf("%s is using it; stop that one first", l.holder()))
	}
	return share, nil
}

func (l *locks) close() error {
	if l == nil || l.file == nil {
		return nil
	}
	return l.file.Close()
}

// Lock makes the caller the one writer of a conversation, which need not
// exist yet, until it calls unlock. It waits while another holds the lock.
func (s *Store) Lock(ctx context.Context, conversation string) (unlock func(), err error) {
	hash := fnv.New64a()
	hash.Write([]byte(conversation))
	at := int64(hash.Sum64()>>3) + 2*openByte
	if err := poll(ctx, func() (bool, error) { return s.locks.set(at, exclusive) }); err != nil {
		return nil, fmt.Errorf("conversation %s is busy in another Weft: %w", conversation, err)
	}
	return func() { _, _ = s.locks.set(at, unlocked) }, nil
}

func (l *locks) set(at int64, mode lockMode) (ok bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if mode == exclusive && l.held[at] {
		return false, nil
	}
	if ok = true; l.file != nil {
		ok, err = setLock(l.file, at, mode)
	}
	if mode == unlocked {
		delete(l.held, at)
	} else if ok {
		if l.held == nil {
			l.held = map[int64]bool{}
		}
		l.held[at] = true
	}
	return ok, err
}

func poll(ctx context.Context, try func() (bool, error)) error {
	for {
		if ok, err := try(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// Exclusive keeps every other process out of the store at path until release. It works on a damaged store too.
func Exclusive(path string) (release func(), err error) {
	l, err := openLocks(lockFile(path))
	if err == nil {
		_, err = l.exclusive()
	}
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	return func() { _ = l.close() }, nil // a second call finds it closed
}

func lockFile(store string) string { return filepath.Join(filepath.Dir(store), "store.lock") }
