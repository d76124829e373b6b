package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

const (
	batchMessages = 5000
	// batchBytes also bounds what is indexed at once, which takes many times the size of its text.
	batchBytes = 4 << 20
	// batchLogs bounds the conversations that are locked at once.
	batchLogs = 200
)

// A batch is the messages that wait for one commit.
type batch struct {
	store.Imported
	bytes int
	// unindexed counts the bytes stored since the index was last brought up to date.
	unindexed int
}

func (r *run) add(space, title string, m store.Message) error {
	b := &r.batch
	_, open := b.Titles[m.Conversation]
	if space != b.Space || len(b.Messages) >= batchMessages || b.bytes >= batchBytes || !open && len(b.Titles) >= batchLogs {
		if !r.ok(r.flush()) {
			return r.failure
		}
		b.Imported = store.Imported{Space: space, Origin: "import", DryRun: r.DryRun, Titles: map[string]string{}}
	}
	b.Titles[m.Conversation], b.Messages, b.bytes = title, append(b.Messages, m), b.bytes+len(m.Text)+len(m.Quoted)
	return nil
}

func (r *run) flush() error {
	b := &r.batch
	if len(b.Messages) == 0 || !r.ok(nil) {
		return r.failure
	}
	added, err := r.Log.Import(r.ctx, b.Imported)
	if err != nil {
		return err
	}
	n := r.report.of(messages)
	n.Added, n.Known = n.Added+added, n.Known+len(b.Messages)-added
	r.uses(b.Space)
	b.Messages, b.bytes, b.unindexed = nil, 0, b.unindexed+b.bytes
	if r.DryRun || b.unindexed < batchBytes {
		return nil
	}
	b.unindexed = 0
	return r.Memory.Prune(r.ctx, b.Space)
}

// nameFor gives a conversation its own id, unless another history has that:
// one in another space, or one that holds another message under the id of
// this first one. Files from different places often both count from 1.
func (r *run) nameFor(space string, first store.Message) (string, error) {
	for n := 1; ; n++ {
		name := first.Conversation
		if n > 1 {
			name = fmt.Sprintf("%s~%d", name, n)
		}
		if _, waiting := r.batch.Titles[name]; waiting && r.batch.Space != space {
			continue
		}
		stored, err := r.Log.Conversation(name)
		if errors.Is(err, store.ErrNotFound) {
			return name, nil
		} else if err != nil {
			return "", err
		}
		if stored.Space != space {
			continue
		}
		seq, err := r.Log.SeqOf(&stored, first.ID)
		if err != nil || seq == 0 {
			return name, err
		}
		same, err := r.Log.Messages(name, seq-1, 1)
		if err != nil || len(same) == 0 || same[0].Text == first.Text || strings.Contains(same[0].Text, memory.Forgotten) {
			return name, err
		}
	}
}

// A talk is a conversation that is being read.
type talk struct {
	r           *run
	at          place
	name, title string
	// last stands in for a missing time.
	last moment
	// marked says that outside text has been in view.
	marked bool
}

// A saying is one message as the source has it. Only its role is needed.
type saying struct {
	id, role, speaker string
	time              moment
	// quoted is what came with the text, such as attachments.
	text, quoted string
	// other says that someone other than the owner spoke.
	other bool
}

const (
	toolWork   = "tool calls, tool results and thinking"
	background = "runs of jobs and sub-agents"
)

func (r *run) talk(at place, id, title string, began moment) *talk {
	// The ids of these sources are unique, so no first message is compared.
	name, err := r.nameFor(at.space, store.Message{Conversation: r.kind + ":" + text.Line(id, 120), ID: "\x00"})
	r.ok(err)
	return &talk{r: r, at: at, name: name, title: r.redact(strings.TrimSpace(title)), last: began}
}

// say stores a message, or counts why not.
func (t *talk) say(s saying) {
	r := t.r
	m := store.Message{ID: s.id, Conversation: t.name, Role: llm.User, Speaker: text.Line(s.speaker, 80), Text: strings.TrimSpace(s.text), Quoted: strings.TrimSpace(s.quoted)}
	switch strings.ToLower(strings.TrimSpace(s.role)) {
	case "user", "human":
	case "assistant":
		m.Role, m.Quoted, m.Outside = llm.Assistant, "", t.marked
	case "tool", "toolresult", "function", "bashexecution":
		t.marked = true
		r.pass(1, toolWork)
		return
	case "system", "developer":
		r.pass(1, "system messages, which nobody said")
		return
	default:
		r.pass(1, fmt.Sprintf("messages whose role is %q, and not user or assistant", text.Line(s.role, 40)))
		return
	}
	switch {
	case m.Text == "" && m.Role == llm.Assistant:
		r.pass(1, toolWork)
		return
	case m.Text+m.Quoted == "":
		r.pass(1, "messages without text")
		return
	case len(m.Text)+len(m.Quoted) > maxLine:
		r.skip(messages, t.name+" "+s.id, fmt.Sprintf("it is over %d MiB", maxLine>>20))
		return
	case m.ID == "":
		m.ID = fmt.Sprintf("%x", digest(string(s.time), m.Role, m.Text, m.Quoted))
	}
	if m.Role == llm.User && (s.other || t.at.others) {
		m.Text, m.Quoted = "", strings.TrimSpace(m.Text+"\n\n"+m.Quoted)
	}
	if m.Time = s.time.in(r.zone); !m.Time.IsZero() {
		t.last = s.time
	} else if m.Time = t.last.in(r.zone); m.Time.IsZero() {
		m.Time = time.Now()
	}
	m.Text, m.Quoted, t.marked = r.redact(m.Text), r.redact(m.Quoted), t.marked || m.Quoted != ""
	r.ok(r.add(t.at.space, t.title, m))
}

// A moment is a time as programs write it: ISO 8601, or seconds or milliseconds since 1970.
type moment string

func (m *moment) UnmarshalJSON(data []byte) error { return (*scalar)(m).UnmarshalJSON(data) }

// in returns the zero time for one that is missing or not understood.
func (m moment) in(zone *time.Location) time.Time {
	if n, err := strconv.ParseFloat(string(m), 64); err == nil && n >= 1 && n < 1e14 {
		if n < 1e11 {
			n *= 1000
		}
		return time.UnixMilli(int64(n))
	}
	written := strings.Replace(strings.ToUpper(strings.TrimSpace(string(m))), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, written, zone); err == nil {
			return at
		}
	}
	return time.Time{}
}

// content is a message's text, which sources write as a string or as a list of strings and typed parts.
type content struct {
	text string
	// media names the parts that cannot be searched, and tools says that a tool's result is among them.
	media string
	tools bool
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return c.addPart(data)
	}
	var parts []json.RawMessage
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		err = cmp.Or(err, c.addPart(part))
	}
	return err
}

func (c *content) addPart(data []byte) (err error) {
	var part struct {
		Type        string
		ContentType string `json:"content_type"`
		Text        scalar
	}
	if data[0] == '{' {
		err = json.Unmarshal(data, &part)
	} else {
		err = part.Text.UnmarshalJSON(data)
	}
	switch kind := cmp.Or(part.Type, part.ContentType); {
	case strings.Contains(kind, "image"):
		c.media += "[image]\n"
	case kind == "tool_result":
		c.tools = true
	case part.Text == "" || strings.Contains(kind, "think") || strings.Contains(kind, "reason"):
	case c.text == "":
		c.text = string(part.Text)
	default:
		c.text += "\n\n" + string(part.Text)
	}
	return err
}

// A plainMessage is a message in the style of the model APIs, as most agents store it.
type plainMessage struct {
	Role      string
	Content   content
	Timestamp moment
}

func (m plainMessage) saying() saying {
	return saying{role: m.Role, time: m.Timestamp, text: m.Content.text, quoted: m.Content.media}
}
