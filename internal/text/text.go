// Package text holds the few string operations that every layer needs.
package text

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Reader reads a file as people save it: UTF-8, or UTF-16 with a byte order
// mark. The mark is dropped and invalid bytes become U+FFFD.
func Reader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

// Decode is Reader for bytes already in memory.
func Decode(data []byte) string {
	decoded, _ := io.ReadAll(Reader(bytes.NewReader(data))) // these decoders replace, and never fail
	return string(decoded)
}

// Head returns the longest start of s that has at most n bytes and whole characters.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// Tail returns the longest end of s that has at most n bytes and whole characters.
func Tail(s string, n int) string {
	start := max(len(s)-n, 0)
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}

// Line squeezes s onto one line of about n bytes, ending in an ellipsis if cut.
func Line(s string, n int) string {
	line := strings.Join(strings.Fields(Head(s, 8*n)), " ")
	if len(line) <= n && len(s) <= 8*n {
		return line
	}
	return Head(line, n) + "…"
}
