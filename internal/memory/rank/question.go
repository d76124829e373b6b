package rank

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/terms"
	"example.com/weft/internal/text"
)

// A pasted page is searched by its two ends, where the question usually is,
// and by its rarest terms.
const (
	maxQuestion = 4000 // bytes from each end
	maxTerms    = 48
)

// filler says how something is asked, not what about.
var filler = terms.Set(`kind kinds type types sort way ways thing things something anything mention mentioned mentions
say said says tell told ask asked describe described talk talked discuss discussed remember recall remind know think
many much likely ever often usually recently get got go going make need want like please help show give let one latest newest
的 了 是 我 你 他 她 它 们 吗 呢 啊 吧 在 有 和 与 这 那 个 么 什 哪 谁 几 多 少 怎 样 请 问 为 就 都 也
什么 怎么 多少 哪个 哪里 请问 我的 是什 是多 是哪 の は が を に で と も か す ま し た て い な る`)

// smallTalk gives no reason to recall anything.
var smallTalk = terms.Set(`hi hello hey hiya yo thanks thank thx ty cheers ok okay k yes yeah yep yup nope sure please bye
goodbye good great nice cool fine perfect awesome morning afternoon evening night welcome sorry lol haha hmm oh wow well right
help continue go ahead got sounds see later lot much
hola gracias bonjour salut merci hallo danke ciao grazie привет спасибо 你 好 您 你好 您好 谢 谢谢 好的 的 嗯 再 见 再见`)

// recounting words, beside "you", ask what the assistant said earlier.
var recounting = terms.Set(`recommended suggested said told gave mentioned advised wrote proposed explained listed provided shared showed`)

// counsel is what the assistant said earlier, beside "your".
var counsel = terms.Set(`advice answer recommendation recommendations suggestion suggestions`)

// A clue is one term of the question.
type clue struct {
	term terms.Term
	// weight is the term's IDF, lowered where it says little of the topic.
	weight float64
	// rarity is its weight as a share of that of a word that was said once.
	rarity float64
	// chatty marks small talk.
	chatty  bool
	entries int
}

type question struct {
	clues []clue
	// total is the rarity of all the asker's clues, also those that match nothing.
	total    float64
	speakers []terms.Term
	period   period
	// toAssistant says that the question is about the assistant's words, and
	// when that it asks for a time.
	toAssistant, when bool
	entries           float64
	// recency is the share of its score that the oldest candidate loses.
	recency float64
}

func idf(all float64, having int) float64 {
	return math.Log(1 + (all-float64(having)+0.5)/(float64(having)+0.5))
}

// rarity judges a small memory as if it had some more entries, since in three
// messages every word is common.
func rarity(all float64, having int) float64 {
	const unseen = 100
	return idf(all+unseen, max(having, 1)) / idf(all+unseen, 1)
}

func parse(v *index.View, asked string, now time.Time) (*question, error) {
	if len(asked) > 2*maxQuestion {
		asked = text.Head(asked, maxQuestion) + "\n" + text.Tail(asked, maxQuestion)
	}
	words := plainWords(asked)
	q := &question{period: periodIn(words, now), toAssistant: toAssistant(words), when: asksWhen(words), recency: recency}
	if asksLatest(words) {
		q.recency = latestRecency
	}
	counts, _ := v.Totals()
	for _, n := range counts {
		q.entries += float64(n)
	}
	var tokens []terms.Token
	var wanted []terms.Term
	seen := map[terms.Term]bool{}
	terms.Scan(asked, func(t terms.Token) {
		if !seen[t.Term] {
			seen[t.Term] = true
			tokens, wanted = append(tokens, t), append(wanted, t.Term, speakerTag(t.Term))
		}
	})
	having, err := v.Frequencies(wanted)
	if err != nil {
		return nil, err
	}
	for i, t := range tokens {
		share := 1.0
		switch {
		case having[2*i+1] > 0:
			// People's own messages seldom hold their name.
			share, q.speakers = nameWeight, append(q.speakers, speakerTag(t.Term))
		case filler()[t.Text]:
			share = fillerWeight
		case t.Shape != terms.Word:
			share = characterWeight
		}
		n := having[2*i]
		c := clue{term: t.Term, weight: share * idf(q.entries, n), rarity: share * rarity(q.entries, n), chatty: smallTalk()[t.Text], entries: n}
		if !c.chatty {
			q.total += c.rarity
		}
		if n > 0 {
			q.clues = append(q.clues, c)
		}
	}
	slices.SortStableFunc(q.clues, func(a, b clue) int { return cmp.Compare(b.weight, a.weight) })
	q.clues = q.clues[:min(len(q.clues), maxTerms)]
	return q, q.period.weigh(v, q.entries)
}

func toAssistant(words []string) bool {
	for i, word := range words {
		switch rest := words[i+1 : min(i+4, len(words))]; {
		case word == "you" && (i > 0 && words[i-1] == "did" || slices.ContainsFunc(rest, func(w string) bool { return recounting()[w] })),
			word == "your" && slices.ContainsFunc(rest, func(w string) bool { return counsel()[w] }),
			word == "你" && len(rest) > 0 && slices.ContainsFunc(rest, func(w string) bool { return w == "说" || w == "过" }):
			return true
		}
	}
	return false
}

func asksWhen(words []string) bool {
	return len(words) > 1 && (words[0] == "when" || words[0] == "how" && words[1] == "long")
}

func asksLatest(words []string) bool {
	for i := range words {
		switch p := (phrase{words, i}); p.word(0) + " " + p.word(1) {
		case "most recent", "most recently", "last time", "right now", "these days", "最 新", "最 近", "现 在", "目 前":
			return true
		}
	}
	return slices.ContainsFunc(words, func(w string) bool { return w == "latest" || w == "newest" || w == "current" || w == "currently" })
}

// IsSmallTalk reports whether s gives no reason to recall anything.
func IsSmallTalk(s string) bool {
	small := true
	terms.Scan(text.Head(s, maxQuestion), func(t terms.Token) { small = small && smallTalk()[t.Text] })
	return small
}

// speakerTag is held by the entries of a speaker whose name has the term.
func speakerTag(name terms.Term) terms.Term { return name ^ 0x5bd1e9955b }

// Tags returns the terms by which the ranker finds an entry's speaker and date.
func Tags(speaker string, at time.Time) []terms.Term {
	var tags []terms.Term
	terms.Scan(speaker, func(t terms.Token) {
		if t.Shape != terms.Character {
			tags = append(tags, speakerTag(t.Term))
		}
	})
	if !at.IsZero() {
		tags = append(tags, dayTag(at.UTC()), monthTag(at.UTC().Month()))
	}
	return tags
}
