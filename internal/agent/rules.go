package agent

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/weft/internal/text"
)

// orders matches a sentence that lays down a rule. It is the net under the
// summary and the distiller, which find rules in any words but may fail.
var orders = sync.OnceValue(func() *regexp.Regexp {
	const (
		lead    = `(?:^|[,:;—–-]\s*|\b(?:please|and|but|so|just|also|you|you should)\s+)`
		english = `(?:never|always|don['’]?t|do not|must|may not|avoid|stop \w+ing|only ever|no more|ask me (?:first|before)|(?:check|confirm) with me)\b`
		anyway  = `\b(?:from now on|going forward|(?:until|unless) I\b|without (?:my|asking)|under no circumstances|no matter what|make sure|rules?:)`
		others  = `(?:^|\s)(?:nunca|siempre|sempre|jamais|toujours|désormais|niemals|ab jetzt|никогда|всегда)(?:\s|$)|不要|不准|不许|禁止|永远|务必|以后|从现在|ないで|必ず|絶対|지 마|항상|절대`
	)
	return regexp.MustCompile(`(?i)` + lead + english + `|` + anyway + `|` + others)
})

var sentences = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m).+?(?:[.!?]+(?:\s|$)|[。！？]|$)`) })

// keepRules adds the rules in what people said to those already kept, word
// for word. Over room bytes it drops from the middle: the first rules of a
// conversation and its latest matter most.
func keepRules(kept, said []string, room int) []string {
	kept = slices.Clone(kept)
	for _, message := range said {
		// Orders come before or after pasted text, not deep inside it.
		if len(message) > 4000 {
			message = text.Head(message, 2000) + "\n" + text.Tail(message, 2000)
		}
		for _, sentence := range sentences().FindAllString(message, -1) {
			if rule := text.Line(sentence, 400); orders().MatchString(rule) {
				kept = append(slices.DeleteFunc(kept, func(old string) bool { return old == rule }), rule)
			}
		}
	}
	for size := len(strings.Join(kept, "")); size > room && len(kept) > 1; {
		middle := len(kept) / 2
		size -= len(kept[middle])
		kept = slices.Delete(kept, middle, middle+1)
	}
	return kept
}
