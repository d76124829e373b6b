package wire

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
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
	// Short ids are nine letters and digits.
	Short bool
	uses  map[string]int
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
	if !s.Short && uses == 1 && id != "" && len(id) <= maxID && !strings.ContainsFunc(id, func(r rune) bool { return !plain(r) }) {
		return id
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", uses, id))
	if s.Short {
		return base32.StdEncoding.EncodeToString(sum[:])[:9]
	}
	return "call_" + hex.EncodeToString(sum[:12])
}

// Keep wraps data so that only the model that wrote it gets it back.
func (e Endpoint) Keep(model string, data any) *llm.Opaque {
	encoded, _ := json.Marshal(data) // only plain structs come here
	return &llm.Opaque{Provider: e.Provider + "/" + model, Data: encoded}
}

// Kept returns what Keep stored with a message, or the zero value if that was for another model.
func Kept[T any](e Endpoint, model string, m *llm.Message) (data T) {
	if m.Opaque == nil || m.Opaque.Provider != e.Provider+"/"+model || json.Unmarshal(m.Opaque.Data, &data) != nil {
		return *new(T)
	}
	return data
}

// ImagesApart returns messages for a dialect whose tool results cannot hold
// images: those follow the step's last result as a user message.
func ImagesApart(messages []llm.Message) iter.Seq[*llm.Message] {
	return func(yield func(*llm.Message) bool) {
		var shown []llm.Image
		var from []string
		for i := range messages {
			m := &messages[i]
			if !yield(m) {
				return
			}
			if m.Role == llm.Tool && len(m.Images) > 0 {
				shown, from = append(shown, m.Images...), append(from, m.CallID)
			}
			if shown != nil && (i+1 == len(messages) || messages[i+1].Role != llm.Tool) {
				if !yield(&llm.Message{Role: llm.User, Text: "Images returned by tool call " + strings.Join(from, ", ") + ":", Images: shown}) {
					return
				}
				shown, from = nil, nil
			}
		}
	}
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
