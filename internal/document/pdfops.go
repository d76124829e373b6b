package document

import (
	"bytes"
	"encoding/hex"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// An operand is a number, a name, a string, or a bracket of an array.
type operand struct {
	// kind is '0' for a number, and otherwise the character that starts it; every string has '('.
	kind   byte
	number float64
	text   string
}

const (
	pdfSpace      = "\x00\t\n\f\r "
	pdfDelimiters = pdfSpace + "()<>[]{}/%"
	maxOperands   = 1 << 18
)

// imageEnd finds the end of an inline image's bytes: EI, and then text again.
var imageEnd = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\s\x00>]EI\s([\s -~]{8}|[\s -~]*$)`) })

// operations yields each operator of a page or a character map with its
// operands, which are valid until the next. The library's own reader stumbles over inline images.
func operations(rest []byte) iter.Seq2[string, []operand] {
	return func(yield func(string, []operand) bool) {
		var operands []operand
		until := func(stops string) string {
			n := 0
			for n < len(rest) && strings.IndexByte(stops, rest[n]) < 0 {
				n++
			}
			token := string(rest[:n])
			rest = rest[n:]
			return token
		}
		for len(rest) > 0 {
			if len(operands) > maxOperands {
				panic(errTooBig)
			}
			if strings.IndexByte(pdfDelimiters, rest[0]) < 0 {
				word := until(pdfDelimiters)
				if word[0] >= '+' && word[0] <= '9' {
					number, _ := strconv.ParseFloat(word, 64) // viewers take a malformed number as 0
					operands = append(operands, operand{kind: '0', number: number})
					continue
				}
				if !yield(word, operands) {
					return
				}
				if operands = operands[:0]; word == "ID" {
					end := imageEnd().FindIndex(rest)
					if end == nil {
						return
					}
					rest = rest[end[0]+1:]
				}
				continue
			}
			first := rest[0]
			switch rest = rest[1:]; first {
			case '%':
				until("\r\n")
			case '[', ']':
				operands = append(operands, operand{kind: first})
			case '/':
				operands = append(operands, operand{kind: '/', text: unescapeName(until(pdfDelimiters))})
			case '(':
				var text string
				text, rest = literal(rest)
				operands = append(operands, operand{kind: '(', text: text})
			case '<':
				var dictionary bool
				if rest, dictionary = bytes.CutPrefix(rest, []byte("<")); !dictionary {
					operands = append(operands, operand{kind: '(', text: unhex(until(">"))})
				}
			}
		}
	}
}

// unhex decodes as many digits as it can; a missing last one is 0.
func unhex(digits string) string {
	decoded, _ := hex.DecodeString(strings.Join(strings.Fields(digits), "") + "0")
	return string(decoded)
}

func unescapeName(name string) string {
	parts := strings.Split(name, "#")
	for i := 1; i < len(parts); i++ {
		if len(parts[i]) >= 2 {
			parts[i] = unhex(parts[i][:2]) + parts[i][2:]
		}
	}
	return strings.Join(parts, "")
}

// literal reads a string whose opening parenthesis has been read.
func literal(source []byte) (text string, rest []byte) {
	var out []byte
	octal := func(i int) bool { return i < len(source) && source[i] >= '0' && source[i] <= '7' }
	for i, depth := 0, 1; i < len(source); i++ {
		c := source[i]
		switch {
		case c == '(':
			depth++
		case c == ')':
			if depth--; depth == 0 {
				return string(out), source[i+1:]
			}
		case c == '\\' && octal(i+1):
			c = 0
			for last := i + 3; i < last && octal(i+1); i++ {
				c = c<<3 | (source[i+1] - '0')
			}
		case c == '\\' && i+1 < len(source):
			i++
			if bytes.HasPrefix(source[i:], []byte("\r\n")) {
				i++
			}
			if c = source[i]; c == '\r' || c == '\n' {
				continue
			} else if at := strings.IndexByte("nrtbf", c); at >= 0 {
				c = "\n\r\t\b\f"[at]
			}
		}
		out = append(out, c)
	}
	return string(out), nil
}
