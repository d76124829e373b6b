// Package migrate brings history from elsewhere into Weft.
package migrate

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/araddon/dateparse"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// An Import says where history goes.
type Import struct {
	Log   *store.Store
	Space string
	// Location is the zone of times that name none.
	Location *time.Location
	Redact   func(string) string
	// DryRun only counts.
	DryRun bool
}

// A Report counts what an import did.
type Report struct {
	Added int `json:"added"`
	// Known were there already.
	Known   int       `json:"known"`
	Skipped []Skipped `json:"skipped"`
}

// Skipped is an item that was left out.
type Skipped struct {
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

const (
	maxLine       = 16 << 20
	batchMessages = 5000
	batchBytes    = 8 << 20
	// batchLogs bounds the conversations that are locked at once.
	batchLogs = 200
)

// Chat imports JSON Lines, one message a line. Running it again adds only what is new.
func (im Import) Chat(ctx context.Context, file io.Reader) (Report, error) {
	w := &writer{Import: im, names: map[string]string{}, seen: map[[16]byte][16]byte{}, report: Report{Skipped: []Skipped{}}}
	lines := bufio.NewScanner(text.Reader(file))
	lines.Buffer(nil, maxLine)
	number := 0
	for lines.Scan() {
		number++
		line := strings.TrimSpace(lines.Text())
		if line == "" {
			continue
		}
		if number == 1 && line[0] == '[' {
			return w.report, errors.New("this is one JSON array, and the chat format has one object on each line; `jq -c '.[]'` converts it")
		}
		message, err := im.parse(line)
		if err == nil {
			err = w.check(message)
		}
		if err != nil {
			w.report.Skipped = append(w.report.Skipped, Skipped{number, err.Error()})
		} else if err := w.add(ctx, message); err != nil {
			return w.report, err
		}
	}
	if err := w.flush(ctx); err != nil {
		return w.report, err
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return w.report, fmt.Errorf("line %d is over %d MiB; the lines before it were read", number+1, maxLine>>20)
	}
	return w.report, lines.Err()
}

// A scalar is text or a number.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '-' || data[0] >= '0' && data[0] <= '9' {
		*s = scalar(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

func (im Import) parse(line string) (store.Message, error) {
	var in struct {
		ID, Conversation, Time, Speaker, Text scalar
		Role, Quoted                          string
		Outside                               bool
	}
	if err := json.Unmarshal([]byte(line), &in); err != nil {
		return store.Message{}, fmt.Errorf("not a message in JSON: %w", err)
	}
	m := store.Message{
		ID: string(in.ID), Conversation: cmp.Or(strings.TrimSpace(string(in.Conversation)), "imported"), Role: llm.Role(strings.ToLower(strings.TrimSpace(in.Role))),
		Speaker: strings.TrimSpace(string(in.Speaker)), Text: im.Redact(string(in.Text)), Quoted: im.Redact(in.Quoted), Outside: in.Outside,
	}
	switch {
	case m.Role != llm.User && m.Role != llm.Assistant:
		return m, fmt.Errorf("the role is %q, and must be user or assistant", text.Line(in.Role, 40))
	case strings.TrimSpace(m.Text+m.Quoted) == "" || m.Role == llm.Assistant && strings.TrimSpace(m.Text) == "":
		return m, errors.New("there is no text")
	case len(m.Conversation) > 150 || strings.ContainsFunc(m.Conversation, unicode.IsControl):
		return m, errors.New("a conversation's id is at most 150 bytes on one line")
	}
	var err error
	if m.Time, err = im.parseTime(strings.TrimSpace(string(in.Time))); err == nil && m.ID == "" {
		m.ID = fmt.Sprintf("%x", digest(m.Time.UTC(), m.Role, m.Speaker, m.Text))
	}
	return m, err
}

func (im Import) parseTime(s string) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, strings.ToUpper(s)); err == nil {
		return at, nil
	}
	if seconds, err := strconv.ParseFloat(s, 64); err == nil && seconds >= 1e8 && seconds < 1e10 {
		return time.UnixMilli(int64(seconds * 1000)), nil
	}
	at, err := dateparse.ParseIn(text.Head(s, 100), im.Location)
	// A date that starts with a small number may have its day or its month first.
	if digits := len(s) - len(strings.TrimLeft(s, "0123456789")); err == nil && digits > 0 && digits < 3 && strings.ContainsAny(s[digits:min(digits+1, len(s))], "/.-") && at.Day() <= 12 && at.Day() != int(at.Month()) {
		return at, fmt.Errorf("the time %q could have its day or its month first; write it as 2026-03-14T09:30:00Z", text.Line(s, 40))
	}
	if err != nil || at.Year() < 1900 || at.Year() > 9999 {
		return at, fmt.Errorf("the time %q is not understood; write it as 2026-03-14T09:30:00Z", text.Line(s, 40))
	}
	return at, nil
}

func digest(parts ...any) [16]byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return [16]byte(sum[:])
}

// A writer stores messages in batches.
type writer struct {
	Import
	report Report
	// names maps the file's conversations to Weft's.
	names map[string]string
	// seen maps each message's conversation and id to its text.
	seen map[[16]byte][16]byte

	batch       []store.Message
	bytes, logs int
}

// check refuses a second message under one id, which would otherwise be dropped as a repeat.
func (w *writer) check(m store.Message) error {
	key, content := digest(m.Conversation, m.ID), digest(m.Text)
	if earlier, ok := w.seen[key]; ok && earlier != content {
		return fmt.Errorf("another message of this conversation has the id %q", text.Line(m.ID, 40))
	}
	w.seen[key] = content
	return nil
}

func (w *writer) add(ctx context.Context, m store.Message) (err error) {
	name, ok := w.names[m.Conversation]
	if !ok {
		if name, err = w.nameFor(m); err != nil {
			return err
		}
		w.names[m.Conversation] = name
	}
	if m.Conversation = name; len(w.batch) == 0 || w.batch[len(w.batch)-1].Conversation != name {
		w.logs++
	}
	w.batch, w.bytes = append(w.batch, m), w.bytes+len(m.Text)
	if len(w.batch) >= batchMessages || w.bytes >= batchBytes || w.logs >= batchLogs {
		return w.flush(ctx)
	}
	return nil
}

// nameFor gives a conversation its own id, unless another history has that:
// one in another space, or one that holds another message under the id of
// this first one. Files from different places often both count from 1.
func (w *writer) nameFor(first store.Message) (string, error) {
	for n := 1; ; n++ {
		name := first.Conversation
		if n > 1 {
			name = fmt.Sprintf("%s~%d", name, n)
		}
		stored, err := w.Log.Conversation(name)
		if errors.Is(err, store.ErrNotFound) {
			return name, nil
		} else if err != nil {
			return "", err
		}
		if stored.Space != w.Space {
			continue
		}
		seq, err := w.Log.SeqOf(&stored, first.ID)
		if err != nil || seq == 0 {
			return name, err
		}
		same, err := w.Log.Messages(name, seq-1, 1)
		if err != nil || len(same) == 0 || same[0].Text == first.Text || strings.Contains(same[0].Text, memory.Forgotten) {
			return name, err
		}
	}
}

func (w *writer) flush(ctx context.Context) error {
	if len(w.batch) == 0 {
		return nil
	}
	added, err := w.Log.Import(ctx, store.Imported{Space: w.Space, Origin: "import", Messages: w.batch, DryRun: w.DryRun})
	if err != nil {
		return err
	}
	w.report.Added, w.report.Known = w.report.Added+added, w.report.Known+len(w.batch)-added
	w.batch, w.bytes, w.logs = w.batch[:0], 0, 0
	return ctx.Err()
}
