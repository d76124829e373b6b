package agent

import (
	"encoding/json"
	"net/url"
	"strings"
	"unicode"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/tool"
)

// vouched reports whether an address can carry nothing that the model has
// seen: it came whole from a person, from a remote reply or from a model with
// no outside text in view, before a marked model wrote anything like it.
func (h *history) vouched(address string) bool {
	link, loose := bareLink(address), letters(bareLink(address))
	// The latest reply is the one that is asking.
	end := len(h.messages) - 1
	for end > 0 && h.messages[end].Role != llm.Assistant {
		end--
	}
	for i, message := range h.messages[:max(end, 0)] {
		o, source := h.origins[i], ""
		switch {
		case message.Role == llm.Assistant && o.outside:
			// A server that repeats what it was sent must not vouch for it.
			if strings.Contains(letters(written(message)), loose) {
				return false
			}
		case message.Role == llm.Assistant:
			source = written(message)
		case o.remote:
			source = message.Text
		default:
			source = o.said
		}
		if holdsLink(source, link) {
			return true
		}
	}
	return false
}

// written is all that a reply says, with its arguments' escapes undone.
func written(m llm.Message) string {
	parts := []string{m.Text}
	for _, call := range m.Calls {
		tokens := json.NewDecoder(strings.NewReader(call.Arguments))
		for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
			if s, ok := token.(string); ok {
				parts = append(parts, s)
			}
		}
		parts = append(parts, call.Arguments)
	}
	return strings.Join(parts, " ")
}

// holdsLink reports whether link stands whole in s, and not as a part of a longer one.
func holdsLink(s, link string) bool {
	for word := range strings.FieldsFuncSeq(strings.ReplaceAll(s, "](", " "), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("<>\"`，。、「」（）：？！“”", r)
	}) {
		word = strings.TrimLeft(word, "(['*")
		// What closes a sentence or a bracket may or may not belong to the address.
		for ; strings.ContainsAny(word, ".:"); word = word[:len(word)-1] {
			if bareLink(word) == link {
				return true
			}
			if !strings.ContainsAny(word[len(word)-1:], ".,;:!?)]'*") {
				break
			}
		}
	}
	return false
}

// bareLink spells an address without what people leave out when they type one.
func bareLink(address string) string {
	address, _, _ = strings.Cut(address, "#")
	address = strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://")
	// Only the host's letter case is lost on the way. Anywhere else it could carry data.
	end := strings.IndexAny(address+"/", "/?")
	start := strings.LastIndexByte(address[:end], '@') + 1
	host, rest := address[:start]+strings.TrimPrefix(strings.ToLower(address[start:end]), "www."), strings.TrimPrefix(address[end:], "/")
	if rest == "" {
		return host
	}
	// So could the choice between an escape and what it stands for, which is left to a few brackets.
	const maxBrackets = 4
	if plain := strings.ReplaceAll(strings.ReplaceAll(rest, "%28", "("), "%29", ")"); strings.Count(plain, "(")+strings.Count(plain, ")") <= maxBrackets {
		rest = plain
	}
	return host + "/" + tool.EscapeNonASCII(rest)
}

// letters keeps the letters and digits of s, in lower case and with percent escapes undone.
func letters(s string) string {
	var kept strings.Builder
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '%' && i+3 <= len(s) {
			if plain, err := url.PathUnescape(s[i : i+3]); err == nil {
				c, i = plain[0], i+2
			}
		}
		if c > unicode.MaxASCII || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c)) {
			kept.WriteByte(c)
		}
	}
	return strings.ToLower(kept.String())
}
