// Package terms turns text in any script into the terms that search matches.
//
// Case, width and accents are folded. English and Russian words are stemmed
// and English stop words dropped. Scripts written without spaces give each
// character and each pair of adjacent characters.
//
// Indexes store terms, so a change to what this package returns needs a new
// version in package index.
package terms

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/russian"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// A Term is a 40-bit hash of a word's stem. It is never zero.
type Term uint64

// Size is the number of bytes that hold a Term.
const Size = 5

// Hash returns the term for a string exactly as it is given.
func Hash(s string) Term {
	h := uint64(14695981039346656037)
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 1099511628211
	}
	h = (h ^ h>>32) * 0x9e3779b97f4a7c15
	return max(Term(h>>(64-8*Size)), 1)
}

// Shape says what part of the text a Token is.
type Shape uint8

// The shapes of tokens.
const (
	Word      Shape = iota
	Character       // of a script without spaces
	Pair            // of adjacent characters in such a script
)

// A Token is a term with the folded text that it came from.
type Token struct {
	Term  Term
	Text  string
	Shape Shape
}

// Of returns the terms of s in order, with repeats.
func Of(s string) []Term {
	found := make([]Term, 0, len(s)/6+1)
	Scan(s, func(t Token) { found = append(found, t.Term) })
	return found
}

// Scan calls visit with each token of s in order.
func Scan(s string, visit func(Token)) {
	if !isASCII(s) {
		s = norm.NFKC.String(s)
	}
	word, previous := -1, -1 // where the open word and the last unspaced character start
	endWord := func(end int) {
		if word >= 0 {
			if token := wordToken(s[word:end]); token.Term != 0 {
				visit(token)
			}
			word = -1
		}
	}
	for i, r := range s {
		switch {
		case unspaced(r):
			endWord(i)
			end := i + utf8.RuneLen(r)
			visit(Token{Hash(s[i:end]), s[i:end], Character})
			if previous >= 0 {
				visit(Token{Hash(s[previous:end]), s[previous:end], Pair})
			}
			previous = i
			continue
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			if word < 0 {
				word = i
			}
		case word >= 0 && r >= utf8.RuneSelf && unicode.IsMark(r):
		case word >= 0 && (r == '\'' || r == '’') && isEnding(s[i+utf8.RuneLen(r):]):
		case r > unicode.MaxLatin1 && unicode.Is(unicode.So, r) && r != utf8.RuneError:
			endWord(i)
			symbol := s[i : i+utf8.RuneLen(r)]
			visit(Token{Hash(symbol), symbol, Character})
		default:
			endWord(i)
		}
		previous = -1
	}
	endWord(len(s))
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// unspaced includes Hangul, whose words carry their particles with no space.
func unspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' || !unicode.IsPunct(r) && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan))
}

// isEnding reports whether s, which follows an apostrophe, starts with an
// English ending. Other apostrophes part words, as in "l'hôtel".
func isEnding(s string) bool {
	end := strings.IndexFunc(s, func(r rune) bool { return !unicode.IsLetter(r) })
	if end < 0 {
		end = len(s)
	}
	switch strings.ToLower(s[:end]) {
	case "s", "t", "d", "m", "re", "ve", "ll":
		return true
	}
	return false
}

// Fold removes the differences of case and accent from s.
func Fold(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		switch {
		case r >= 0x300 && r <= 0x36f, r == 'ـ', r >= 0x591 && r <= 0x6ed && unicode.Is(unicode.Mn, r), r >= 0xfe00 && r <= 0xfe0f:
			return -1 // accents, Hebrew and Arabic vowel points; the marks of Indic scripts are letters
		case r == '’':
			return '\''
		case r == 'ø':
			return 'o'
		case r == 'ł':
			return 'l'
		case r == 'đ':
			return 'd'
		case r == 'ı':
			return 'i'
		}
		return r
	}, norm.NFKD.String(cases.Fold().String(s))))
}

// stems remembers recent words, because stemming costs twenty times a look-up.
var stems struct {
	sync.RWMutex
	known map[string]Token
}

const (
	maxStems    = 1 << 15
	longestStem = 40 // bytes; anything longer is an identifier, not a word
)

// wordToken returns a token with no term for a stop word.
func wordToken(word string) Token {
	if len(word) > longestStem {
		folded := Fold(word)
		return Token{Term: Hash(folded), Text: folded}
	}
	stems.RLock()
	token, ok := stems.known[word]
	stems.RUnlock()
	if ok {
		return token
	}
	word = strings.Clone(word)
	token.Text = Fold(word)
	if stem := stem(token.Text); stem != "" {
		token.Term = Hash(stem)
	} else if len(word) > 1 && word == strings.ToUpper(word) && acronyms()[token.Text] {
		token.Term = Hash(word)
	}
	stems.Lock()
	defer stems.Unlock()
	if stems.known == nil || len(stems.known) >= maxStems {
		stems.known = map[string]Token{}
	}
	stems.known[word] = token
	return token
}

func stem(word string) string {
	if strings.HasSuffix(word, "n't") {
		return ""
	}
	word, _, _ = strings.Cut(word, "'")
	if stopWords()[word] {
		return ""
	}
	if base, ok := irregular()[word]; ok {
		word = base
	}
	env := snowballstem.NewEnv(word)
	switch first, _ := utf8.DecodeRuneInString(word); {
	case first >= 'a' && first <= 'z':
		english.Stem(env)
	case unicode.Is(unicode.Cyrillic, first):
		russian.Stem(env)
	case first >= '0' && first <= '9':
		if number := strings.TrimRight(word, "stndrh"); len(word)-len(number) == 2 && len(number) <= 2 {
			return number // 3rd is 3
		}
	}
	return env.Current()
}
