package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"example.com/weft/internal/event"
)

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func say(s *Store, c *Conversation, id string) error {
	return s.Append(c, Synced, []event.Event{{Turn: c.Last + 1, Body: event.Input{ID: id, Text: "text of " + id}}})
}

func TestMigrationBacksUpAndNeedsTheStoreToItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name", "weft.db")
	s, other := open(t, path), open(t, path)
	if err := say(s, &Conversation{ID: "c"}, "1"); err != nil {
		t.Fatal(err)
	}
	next := append(migrations(), "ALTER TABLE events ADD COLUMN extra;")
	if err := s.migrate(next); err == nil || !strings.Contains(err.Error(), fmt.Sprint("process ", os.Getpid())) {
		t.Fatalf("with another holder: %v", err)
	}
	other.Close()
	if err := s.migrate(append(migrations(), "DELETE FROM events; nonsense;")); err == nil {
		t.Fatal("a broken migration passed")
	}
	if err := s.migrate(next); err != nil {
		t.Fatal(err)
	}
	for _, store := range []*Store{s, open(t, s.Backups()[0])} {
		if said, err := store.Messages("c", 0, 9); err != nil || len(said) != 1 {
			t.Errorf("%v, %v", said, err)
		}
	}
	s.Close()
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "newer Weft") {
		t.Errorf("a newer store: %v", err)
	}
}

func TestDamagedStoreIsNamedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weft.db")
	junk := strings.Repeat("not a database ", 100)
	if err := os.WriteFile(path, []byte(junk), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Open(path)
	if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "is damaged") || string(after) != junk {
		t.Error(err)
	}
}

func TestAFailedWriteSparesThoseCommittedWithIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weft.db")
	var writers sync.WaitGroup
	stores := make([]*Store, 4)
	for i := range stores { // all open the new file at once
		writers.Go(func() {
			var err error
			if stores[i], err = Open(path); err != nil {
				t.Error(err)
			}
		})
	}
	if writers.Wait(); t.Failed() {
		return
	}
	for i := range 16 {
		writers.Go(func() {
			s, c := stores[i%len(stores)], &Conversation{ID: fmt.Sprint(i)}
			for j := range 20 {
				if err := say(s, c, fmt.Sprint(j)); err != nil {
					t.Error(err)
				}
				if say(s, c, fmt.Sprint(j)) == nil {
					t.Error("one id was stored twice")
				}
			}
		})
	}
	writers.Wait()
	said, _, err := stores[0].Said("", 0, 1000)
	for _, s := range stores {
		err = errors.Join(err, s.Close())
	}
	if err != nil || len(said) != 16*20 {
		t.Errorf("%d messages, %v", len(said), err)
	}
}
