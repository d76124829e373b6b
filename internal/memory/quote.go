package memory

import (
	"slices"
	"strings"
	"unicode"
)

// quotes reports whether content says nothing but what a person said: a
// stretch of one of their sentences, from their own point of view or about
// "the user". A stretch that leaves out a negation or a condition is no quote.
func quotes(content, said string) bool {
	quote := gist(content)
	if quote == "" {
		return false
	}
	sentences := strings.NewReplacer(". ", "\n", "? ", "\n", "! ", "\n", "。", "\n").Replace(said)
	for _, sentence := range append(strings.Split(sentences, "\n"), said) {
		if before, after, found := strings.Cut(gist(sentence), quote); found && !negated(before) && !slices.ContainsFunc(strings.Fields(before+after), conditional) {
			return true
		}
	}
	return false
}

// gist is the words of s that carry its meaning, each between spaces.
// A character of a script without spaces is a word.
func gist(s string) string {
	var spaced, words strings.Builder
	for _, r := range strings.ToLower(strings.ReplaceAll(s, "’", "'")) {
		if unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) {
			spaced.WriteString(" " + string(r) + " ")
		} else {
			spaced.WriteRune(r)
		}
	}
	for word := range strings.FieldsSeq(spaced.String()) {
		switch word = strings.Trim(word, `-*.,;:!?"'()，。、！？`); word {
		case "", "i", "i'm", "am", "is", "are", "my", "me", "the", "a", "an", "user", "user's", "owner", "owner's", "they", "their", "them", "has", "have", "i've":
		default:
			words.WriteString(" " + strings.TrimSuffix(word, "s") + " ")
		}
	}
	return words.String()
}

// negated tells "eats fish" from "does not eat fish", whose terms are the same.
func negated(s string) bool {
	return slices.ContainsFunc(strings.Fields(gist(s)), func(word string) bool {
		return strings.HasSuffix(word, "n't") || slices.Contains(negations, word)
	})
}

var negations = []string{"not", "no", "never", "dont", "cannot", "stop", "avoid", "without", "nicht", "kein", "keine", "nie", "ne", "nunca", "não", "non", "不", "别", "没", "勿"}

func conditional(word string) bool {
	return slices.Contains([]string{"if", "unles", "only", "except", "until"}, word)
}
