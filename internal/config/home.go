// Package config finds the home and reads and edits the settings in it.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/weft/internal/text"
)

// A Home is the absolute path of the folder that holds one instance of Weft.
type Home string

// OpenHome returns the home at dir, else at WEFT_HOME, else at ~/.weft, and
// creates its missing folders.
func OpenHome(dir string) (Home, error) {
	if dir == "" {
		dir = os.Getenv("WEFT_HOME")
	}
	if dir == "" {
		dir = "~/.weft"
	}
	dir, err := ExpandPath(dir)
	if err != nil {
		return "", fmt.Errorf("%w; set WEFT_HOME to the folder that Weft should use", err)
	}
	home := Home(dir)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		_ = os.Rename(home.Aside(), dir) // nearly always there is none, and the home is new
	}
	for _, part := range []string{home.Memory(), home.Workspace(), home.Data()} {
		if err := os.MkdirAll(part, 0o700); err != nil {
			return "", fmt.Errorf("cannot create the home: %w; set WEFT_HOME to a folder that you can write to", err)
		}
	}
	return home, nil
}

// ExpandPath makes path absolute, reading a leading ~ as the user's folder.
func ExpandPath(path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(user, path[1:])
	}
	return filepath.Abs(path)
}

func (h Home) join(parts ...string) string {
	return filepath.Join(string(h), filepath.Join(parts...))
}

// Aside is where a restore may keep the home for a moment.
func (h Home) Aside() string { return string(h) + ".aside" }

// Config is the path of the settings.
func (h Home) Config() string { return h.join("config.json") }

// Env is the path of the secrets.
func (h Home) Env() string { return h.join(".env") }

// System is the path of the owner's instructions.
func (h Home) System() string { return h.join("system.md") }

// Memory is the folder of the memory spaces.
func (h Home) Memory() string { return h.join("memory") }

// Workspace is the folder that tools work in unless another is chosen.
func (h Home) Workspace() string { return h.join("workspace") }

// Shell is the folder that gives confined commands their HOME and TMPDIR.
func (h Home) Shell() string { return h.join("shell") }

// Logs is the folder of the server's logs.
func (h Home) Logs() string { return h.join("logs") }

// Data is the folder of the store, the index and the locks.
func (h Home) Data() string { return h.join("data") }

// Store is the path of the database.
func (h Home) Store() string { return h.join("data", "weft.db") }

// Index is the folder of the rebuildable search index.
func (h Home) Index() string { return h.join("data", "index") }

// EditLock is the lock that editors of the settings and secrets take.
func (h Home) EditLock() string { return h.join("data", "edit.lock") }

// ServeLock is the lock that the one running server holds.
func (h Home) ServeLock() string { return h.join("data", "serve.lock") }

const maxInstructions = 64 << 10

// Instructions returns the text of system.md, which may be missing.
func (h Home) Instructions() (string, error) {
	data, err := os.ReadFile(h.System())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if len(data) > maxInstructions {
		return "", fmt.Errorf("%s is over %d KiB and would be sent with every message; move the details into notes", h.System(), maxInstructions>>10)
	}
	return strings.TrimSpace(strings.ReplaceAll(text.Decode(data), "\r\n", "\n")), nil
}
