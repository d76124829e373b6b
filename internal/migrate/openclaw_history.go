package migrate

import (
	"cmp"
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"example.com/weft/internal/config"
)

type clawEvent struct {
	Type, ID  string
	Timestamp moment
	Message   *struct {
		plainMessage
		Model      string
		Provenance struct{ Kind string }
		Sender     struct {
			SenderIsOwner *bool
			SenderName    string
		} `json:"__openclaw"`
	}
}

// A clawSession takes the events of one transcript.
type clawSession struct {
	*talk
	// keyless says that nothing tells whose it is.
	keyless, background bool
}

// clawSession reads a key such as agent:main:telegram:group:-100:topic:7.
func (r *run) clawSession(agent place, id, key string) *clawSession {
	parts := append(strings.Split(key, ":"), "", "", "")
	if parts[0] == "agent" {
		parts = parts[2:]
	}
	at, kind := agent, slices.IndexFunc(parts, func(part string) bool { return slices.Contains([]string{"group", "channel", "direct", "dm"}, part) })
	switch {
	case parts[0] == "hook": // mail and webhooks
		at.others = true
	case kind < 0:
	case parts[kind] == "group" || parts[kind] == "channel":
		peer := parts[kind+1]
		if parts[0] == "slack" { // keys are in lower case
			peer = strings.ToUpper(peer)
		}
		at = r.chatPlace(agent, parts[0], peer, true)
	default:
		at = r.directPlace(agent, parts[0], parts[kind+1])
	}
	return &clawSession{r.talk(at, id, "", ""), key == "", parts[0] == "cron" || parts[0] == "subagent"}
}

func (s *clawSession) take(e *clawEvent) {
	m := e.Message
	if e.Type != "message" || m == nil {
		return
	}
	said := m.saying()
	said.id, said.time, said.speaker = e.ID, cmp.Or(e.Timestamp, m.Timestamp), m.Sender.SenderName
	bare := strings.TrimSpace(said.text)
	switch {
	case s.background || s.keyless && strings.HasPrefix(bare, "[cron:"):
		s.background = true
		s.r.pass(1, background)
		return
	case bare == "HEARTBEAT_OK" || bare == "NO_REPLY" || strings.HasPrefix(bare, "Read HEARTBEAT.md") || bare == "[OpenClaw heartbeat poll]":
		s.r.pass(1, "heartbeats")
		return
	case m.Role == "user":
		var context string
		said.text, context = clawEnvelope(bare)
		// A transcript that has lost its key may be anybody's.
		inGroup := strings.Contains(bare, `"is_group_chat": true`) || strings.Contains(bare, `"group_subject"`)
		said.quoted += context
		said.other = m.Sender.SenderIsOwner != nil && !*m.Sender.SenderIsOwner || inGroup || m.Provenance.Kind != "" && m.Provenance.Kind != "external_user" ||
			strings.Contains(bare, "EXTERNAL_UNTRUSTED_CONTENT") || s.keyless && m.Sender.SenderIsOwner == nil && s.r.fromStranger(strings.TrimSuffix(bare, said.text))
	}
	s.say(said)
}

// fromStranger reports whether an envelope names a sender who is not known to be the owner.
func (r *run) fromStranger(envelope string) bool {
	_, rest, named := strings.Cut(envelope, `"sender_id": "`)
	id, _, _ := strings.Cut(rest, `"`)
	return named && !slices.ContainsFunc(config.ChannelNames(), func(channel string) bool { return r.isOwner(channel, id) })
}

// clawEnvelope parts a person's words from the blocks that OpenClaw put before them.
// Blocks that only describe the chat are dropped, and those that quote someone are returned.
func clawEnvelope(s string) (words, quoted string) {
	for {
		header, rest, _ := strings.Cut(s, "\n")
		if !strings.HasSuffix(header, "⟦openclaw:ctx⟧") && (!strings.Contains(header, "(untrusted") || !strings.HasSuffix(header, "):")) {
			return s, quoted
		}
		end := "\n\n"
		if strings.HasPrefix(rest, "```json\n") {
			end = "\n```"
		}
		block, after, _ := strings.Cut(rest, end)
		if s = strings.TrimSpace(after); !strings.HasPrefix(header, "Conversation info") && !strings.HasPrefix(header, "Sender") {
			quoted += strings.TrimPrefix(block, "```json\n") + "\n\n"
		}
	}
}

// clawHistory reads an agent's transcripts from its database, and from the files that came before that.
func (r *run) clawHistory(agent place, dir string, db *database) {
	unpack, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxConversation))
	if !r.ok(err) {
		return
	}
	defer unpack.Close()
	lines := func(name, id, key string, file io.Reader, packed bool) {
		if packed {
			if err := unpack.Reset(file); err != nil {
				r.skip(unread, name, err)
				return
			}
			file = unpack
		}
		eachLine(r, name, file, r.clawSession(agent, id, key).take)
	}

	sessionKeys := map[string]string{}
	var index map[string]struct{ SessionID string }
	r.decode(filepath.Join(dir, "sessions.json"), &index)
	for key, entry := range index {
		sessionKeys[entry.SessionID] = max(sessionKeys[entry.SessionID], key)
	}
	for _, table := range []string{"sessions", "session_windows", "session_transcript_archives"} {
		db.each(table, "session_id session_key", "", func(row map[string]string) { sessionKeys[row["session_id"]] = row["session_key"] })
	}

	var session *clawSession
	var current string
	var done, total int64
	if db.has("transcript_events", "seq") {
		r.unreadable(unread, db.path, db.QueryRow("SELECT count(*) FROM transcript_events").Scan(&total))
	}
	stored := map[string]bool{}
	db.each("transcript_events", "session_id seq event_json event_zstd", "ORDER BY session_id, seq", func(row map[string]string) {
		if id := row["session_id"]; session == nil || id != current {
			current, session, stored[id] = id, r.clawSession(agent, id, sessionKeys[id]), true
		}
		var e clawEvent
		var err error
		data := []byte(row["event_json"])
		if len(data) == 0 {
			data, err = unpack.DecodeAll([]byte(row["event_zstd"]), nil)
		}
		if err = cmp.Or(err, json.Unmarshal(data, &e)); err != nil {
			r.skip(messages, "session "+current+" event "+row["seq"], err)
		} else {
			session.take(&e)
		}
		done++
		r.progress(done, total)
	})
	const deleted = "transcripts of sessions that you deleted"
	published := map[string]bool{}
	db.each("session_transcript_archives", "session_id reason encoding archive_name archive_blob", "", func(row map[string]string) {
		if id := row["session_id"]; row["reason"] == "deleted" {
			r.skip(unread, "", deleted)
		} else {
			lines(row["archive_name"], id, sessionKeys[id], strings.NewReader(row["archive_blob"]), row["encoding"] == "zstd")
		}
		published[row["archive_name"]] = true
	})
	db.each("session_transcript_cold_archives", "session_id", "", func(row map[string]string) {
		if !stored[row["session_id"]] {
			r.skip(unread, "session "+row["session_id"], "it is in OpenClaw's cold storage; open it there, and import again")
		}
	})

	r.eachFile(r.children(dir, "*.jsonl*"), func(path string, file io.Reader) {
		name := filepath.Base(path)
		id, suffix, _ := strings.Cut(name, ".jsonl")
		id, _, _ = strings.Cut(id, "-topic-")
		switch {
		case published[name] || suffix == ".lock":
		case strings.HasPrefix(suffix, ".deleted"):
			r.skip(unread, "", deleted)
		case strings.Contains(id, ".") || suffix != "" && suffix != ".zst" && !strings.HasPrefix(suffix, ".reset"):
			r.skip(unread, "", "traces and spare copies of transcripts")
		default:
			lines(r.short(path), id, sessionKeys[id], file, strings.HasSuffix(suffix, ".zst"))
		}
	})
}
