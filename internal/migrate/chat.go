package migrate

import (
	"bufio"
	"cmp"
	"context"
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
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

const maxLine = 16 << 20

// Chat imports JSON Lines, one message a line. Running it again adds only what is new.
func (im Import) Chat(ctx context.Context, file io.Reader) (*Report, error) {
	r := im.start(ctx, "chat")
	return r.finish(r.chat(file))
}

func (r *run) chat(file io.Reader) error {
	// names maps the file's conversations to Weft's, and seen each message's conversation and id to its text.
	names, seen := map[string]string{}, map[[16]byte][16]byte{}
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
			return errors.New("this is one JSON array, and the chat format has one object on each line; `jq -c '.[]'` converts it")
		}
		m, err := r.parse(line)
		key, content := digest(m.Conversation, m.ID), digest(m.Text)
		if earlier, ok := seen[key]; err == nil && ok && earlier != content { // it would be dropped as a repeat
			err = fmt.Errorf("another message of this conversation has the id %q", text.Line(m.ID, 40))
		}
		if err != nil {
			r.report.skip(Skipped{Kind: messages, Line: number, Reason: err.Error(), Count: 1})
			continue
		}
		if seen[key] = content; names[m.Conversation] == "" {
			if names[m.Conversation], err = r.nameFor(r.Space, m); err != nil {
				return err
			}
		}
		m.Conversation = names[m.Conversation]
		if err := r.add(r.Space, "", m); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is over %d MiB; the lines before it were read", number+1, maxLine>>20)
	}
	return lines.Err()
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

func (r *run) parse(line string) (store.Message, error) {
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
		Speaker: strings.TrimSpace(string(in.Speaker)), Text: r.redact(string(in.Text)), Quoted: r.redact(in.Quoted), Outside: in.Outside,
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
	if m.Time, err = r.parseTime(strings.TrimSpace(string(in.Time))); err == nil && m.ID == "" {
		m.ID = fmt.Sprintf("%x", digest(m.Time.UTC(), m.Role, m.Speaker, m.Text))
	}
	return m, err
}

func (r *run) parseTime(s string) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, strings.ToUpper(s)); err == nil {
		return at, nil
	}
	if seconds, err := strconv.ParseFloat(s, 64); err == nil && seconds >= 1e8 && seconds < 1e10 {
		return time.UnixMilli(int64(seconds * 1000)), nil
	}
	at, err := dateparse.ParseIn(text.Head(s, 100), r.zone)
	// A date that starts with a small number may have its day or its month first.
	if digits := len(s) - len(strings.TrimLeft(s, "0123456789")); err == nil && digits > 0 && digits < 3 && strings.ContainsAny(s[digits:min(digits+1, len(s))], "/.-") && at.Day() <= 12 && at.Day() != int(at.Month()) {
		return at, fmt.Errorf("the time %q could have its day or its month first; write it as 2026-03-14T09:30:00Z", text.Line(s, 40))
	}
	if err != nil || at.Year() < 1900 || at.Year() > 9999 {
		return at, fmt.Errorf("the time %q is not understood; write it as 2026-03-14T09:30:00Z", text.Line(s, 40))
	}
	return at, nil
}
