package wire

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/weft/internal/llm"
)

// The strictest limits among the dialects.
const (
	maxID   = 40
	maxName = 64
)

// Blank reports whether providers would take s for no text at all.
func Blank(s string) bool { return strings.TrimSpace(s) == "" }

// Filled returns s, or a stand-in where s is blank and the provider demands text.
func Filled(s string) string {
	if Blank(s) {
		return "(empty)"
	}
	return s
}

// Arguments returns a call's arguments as a JSON object. Other text is quoted
// inside one, so that the model still sees what it wrote.
func Arguments(text string) string {
	trimmed := strings.TrimSpace(text)
	switch {
	case trimmed == "":
		return "{}"
	case trimmed[0] == '{' && utf8.ValidString(text) && json.Valid([]byte(text)):
		return text
	}
	quoted, _ := json.Marshal(text) // a string always encodes
	return `{"invalid_json":` + string(quoted) + `}`
}

func plain(r rune) bool {
	return r == '_' || r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// Name returns a tool name that providers accept, for one that a model may have made up.
func Name(name string) string {
	name = strings.Map(func(r rune) rune {
		if plain(r) {
			return r
		}
		return '_'
	}, name)
	if name == "" {
		return "unnamed"
	}
	return name[:min(len(name), maxName)]
}

// IDs gives the calls of one request ids that providers accept: short, plain
// and unique in the whole history. An id depends only on the calls before it,
// so appending messages changes none.
type IDs struct {
	uses map[string]int
}

// Call returns the id to send for the next call.
func (s *IDs) Call(id string) string {
	if s.uses == nil {
		s.uses = map[string]int{}
	}
	s.uses[id]++
	return s.Result(id)
}

// Result returns the id that was sent for the latest call with this id.
func (s *IDs) Result(id string) string {
	uses := s.uses[id]
	if uses == 1 && id != "" && len(id) <= maxID && !strings.ContainsFunc(id, func(r rune) bool { return !plain(r) }) {
		return id
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", uses, id))
	return "call_" + hex.EncodeToString(sum[:12])
}

// Finish makes a reply keep llm's promises: one that stopped early holds no
// calls, and each call has arguments and an id of its own.
func Finish(reply *llm.Reply) *llm.Reply {
	message := &reply.Message
	message.Role = llm.Assistant
	if reply.Stop != llm.StopEnd {
		message.Calls, message.Opaque = nil, nil
	}
	seen := make(map[string]bool, len(message.Calls))
	for i := range message.Calls {
		call := &message.Calls[i]
		if call.ID == "" || seen[call.ID] {
			call.ID = "call_" + rand.Text()
		}
		seen[call.ID] = true
		if Blank(call.Arguments) {
			call.Arguments = "{}"
		}
	}
	return reply
}
