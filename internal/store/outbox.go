package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/fsnotify/fsnotify"
)

// A Post is a message for the chat behind a conversation.
type Post struct {
	Conversation string `json:"-"`
	// Key is unique among all posts, for KeepKeys.
	Key string `json:"-"`
	// Text is Markdown.
	Text string `json:"-"`
	// File, if it has a FileName, follows the text.
	File     []byte   `json:"-"`
	FileName string   `json:"fileName,omitempty"`
	Buttons  []Button `json:"buttons,omitempty"`
	// Answers is the service's id of the message being answered, and Draft of the one that this replaces.
	Answers string `json:"answers,omitempty"`
	Draft   string `json:"draft,omitempty"`
	// Sent counts the parts that have gone out.
	Sent int `json:"-"`
}

// A Button sends a slash command in the name of whoever presses it.
type Button struct {
	Label   string `json:"label"`
	Command string `json:"command"`
}

// KeepKeys is how long a finished post or arrival is recognised by its key.
const KeepKeys = 30 * 24 * time.Hour

// Post queues Markdown for a chat, and returns once that is durable. Any
// process may call it; the server delivers. A key that is known changes nothing.
func (s *Store) Post(conversation, key, text string) error {
	return s.Queue(Post{Conversation: conversation, Key: key, Text: text})
}

// Queue is Post for messages with more than text.
func (s *Store) Queue(posts ...Post) error {
	if err := s.write(Synced, func(t *tx) error { return t.queue(posts) }); err != nil {
		return err
	}
	if s.path != "" {
		_ = os.WriteFile(s.bell(), []byte{1}, 0o600) // the server also looks once a minute
	}
	return nil
}

func (t *tx) queue(posts []Post) error {
	for _, p := range posts {
		extra, err := json.Marshal(p)
		if err == nil {
			_, err = t.exec("INSERT OR IGNORE INTO outbox (conversation, key, time, text, extra, file) VALUES (?, ?, ?, ?, ?, ?)",
				p.Conversation, p.Key, time.Now().UnixMilli(), p.Text, string(extra), p.File)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) bell() string { return s.path + ".bell" }

// OnPost calls look at once, whenever any process has queued a post, and once a minute, until ctx ends.
func (s *Store) OnPost(ctx context.Context, look func()) {
	var rung <-chan fsnotify.Event
	var lost <-chan error
	patience := time.Second // where files cannot be watched
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		defer watcher.Close()
		if os.WriteFile(s.bell(), nil, 0o600) == nil && watcher.Add(s.bell()) == nil {
			rung, lost, patience = watcher.Events, watcher.Errors, time.Minute
		}
	}
	for ctx.Err() == nil {
		look()
		select {
		case <-rung:
		case err := <-lost:
			slog.Debug("a post may have gone unnoticed", "error", err)
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
}

// A Delivery is what has become of a post.
type Delivery struct {
	// Delivered says that the service took all of it, and Failed that it never will. With neither, it waits.
	Delivered, Failed bool
	// Error is why the last try failed.
	Error string
}

// Delivery reports on the post with that key, or returns ErrNotFound.
func (s *Store) Delivery(key string) (d Delivery, err error) {
	var done bool
	err = s.row("SELECT done, error FROM outbox WHERE key = ?", []any{key}, &done, &d.Error)
	d.Delivered, d.Failed = done && d.Error == "", done && d.Error != ""
	return d, err
}

// NextPost returns a conversation's oldest waiting post, or ErrNotFound.
func (s *Store) NextPost(conversation string) (Post, error) {
	p, extra := Post{Conversation: conversation}, []byte(nil)
	err := s.row("SELECT key, text, extra, file, sent FROM outbox WHERE conversation = ? AND NOT done ORDER BY id LIMIT 1",
		[]any{conversation}, &p.Key, &p.Text, &extra, &p.File, &p.Sent)
	if err != nil {
		return p, err
	}
	err = json.Unmarshal(extra, &p)
	return p, err
}

// Advance records how many parts of a post have gone out, and what holds up the next.
func (s *Store) Advance(key string, sent int, problem string) error {
	return s.change(Written, "UPDATE outbox SET sent = ?, error = ? WHERE key = ?", sent, problem, key)
}

// ClosePost ends a post's wait: delivered, or else refused for the reason given.
func (s *Store) ClosePost(key, refusal string) error {
	return s.change(Synced, "UPDATE outbox SET done = 1, text = '', extra = '{}', file = NULL, error = ? WHERE key = ?", refusal, key)
}

func (s *Store) change(durability Durability, statement string, args ...any) error {
	return s.write(durability, func(t *tx) error {
		_, err := t.exec(statement, args...)
		return err
	})
}

// A Backlog is the posts that wait for one conversation.
type Backlog struct {
	Conversation string
	Posts        int
	// Error is what holds them up, if anything does.
	Error string
}

// Backlogs lists the conversations whose ids start with prefix and for which posts wait.
func (s *Store) Backlogs(prefix string) (list []Backlog, err error) {
	err = s.db.Each(func(rows *sql.Rows) error {
		var b Backlog
		err := rows.Scan(&b.Conversation, &b.Posts, &b.Error)
		list = append(list, b)
		return err
	}, "SELECT conversation, count(*), max(error) FROM outbox INDEXED BY outbox_waiting WHERE NOT done AND instr(conversation, ?) = 1 GROUP BY conversation", prefix)
	return list, err
}

// ChatState returns what SetChatState saved, or "".
func (s *Store) ChatState(key string) (value string, err error) {
	if err = s.row("SELECT value FROM chat_state WHERE key = ?", []any{key}, &value); errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return value, err
}

// SetChatState saves a value for a channel.
func (s *Store) SetChatState(key, value string) error {
	return s.change(Written, "INSERT OR REPLACE INTO chat_state VALUES (?, ?)", key, value)
}
