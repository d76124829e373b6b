package store

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrations returns the scripts in order. The store's format version is the
// number of them that it has run; a released script never changes.
func migrations() []string {
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql") // the pattern is valid
	scripts := make([]string, len(names))
	for i, name := range names {
		script, _ := migrationFiles.ReadFile(name) // embedded, so it is there
		scripts[i] = string(script)
	}
	return scripts
}

// migrate brings the store to the current format in one transaction.
// A store that holds anything is first copied, with no other process in it.
func (s *Store) migrate(scripts []string) error {
	var version int
	if err := s.db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > len(scripts) {
		return fmt.Errorf("it was written by a newer Weft (format %d; this one reads up to %d). Update Weft; the store was not changed", version, len(scripts))
	}
	if version == len(scripts) {
		return nil
	}
	if version > 0 {
		share, err := s.locks.exclusive()
		if err != nil {
			return fmt.Errorf("it needs an upgrade, but %w", err)
		}
		defer share()
		if err := s.CopyTo(s.backupOf(version)); err != nil {
			return fmt.Errorf("back up before the upgrade: %w", err)
		}
	}
	return s.write(Synced, func(t *tx) error {
		done, err := t.number("PRAGMA user_version") // another process may have been first
		if err != nil || int(done) >= len(scripts) {
			return err
		}
		return t.script(fmt.Sprintf("%s\nPRAGMA user_version = %d", strings.Join(scripts[done:], "\n"), len(scripts)))
	})
}

func (s *Store) backupOf(version int) string { return fmt.Sprintf("%s.v%d.bak", s.path, version) }

// Backups lists the copies that were made before upgrades.
func (s *Store) Backups() (paths []string) {
	for version := range migrations() {
		if _, err := os.Stat(s.backupOf(version + 1)); err == nil {
			paths = append(paths, s.backupOf(version+1))
		}
	}
	return paths
}

// CopyTo writes the store as it is at one moment into another file.
func (s *Store) CopyTo(to string) error {
	if err := os.WriteFile(to, nil, 0o600); err != nil {
		return err
	}
	if _, err := s.db.Exec("VACUUM INTO ?", to); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}
