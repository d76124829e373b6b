package rank

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/terms"
)

// A period is the days that a question names. The zero value is none.
type period struct {
	from, to time.Time // to is the midnight that ends it
	anyYear  bool
	// tags find the entries of about that time; weight is their joint IDF.
	tags   []terms.Term
	weight float64
}

const day = 24 * time.Hour

// Tags leave out the year, and are in UTC so that the index does not depend on
// the time zone. They only gather candidates; fit decides.
func dayTag(t time.Time) terms.Term {
	return terms.Hash("day " + strconv.Itoa(int(t.Month())*100+t.Day()))
}
func monthTag(m time.Month) terms.Term { return terms.Hash("month " + m.String()) }

func (p *period) weigh(v *index.View, entries float64) error {
	if p.from.IsZero() || p.to.Sub(p.from) > 32*day {
		return nil
	}
	tag := dayTag
	if p.to.Sub(p.from) > 8*day {
		tag = func(t time.Time) terms.Term { return monthTag(t.Month()) }
	}
	for t := p.from; t.Before(p.to); t = t.Add(day / 2) {
		p.tags = append(p.tags, tag(t.UTC()))
	}
	p.tags = append(p.tags, tag(p.to.Add(-time.Second).UTC()))
	p.tags = slices.Compact(p.tags)
	counts, err := v.Frequencies(p.tags)
	having := 0
	for _, n := range counts {
		having += n
	}
	p.weight = idf(entries, having)
	return err
}

// lookBacks are words by which a message speaks of earlier days, and how many.
var lookBacks = sync.OnceValue(func() map[terms.Term]int {
	days := map[terms.Term]int{}
	for word, n := range map[string]int{
		"today": 0, "tonight": 0, "tomorrow": 0, "yesterday": 1, "昨": 1, "last": 7, "weekend": 7, "week": 14, "recently": 14, "ago": 14, "month": 45, "year": 0,
		"monday": 7, "tuesday": 7, "wednesday": 7, "thursday": 7, "friday": 7, "saturday": 7, "sunday": 7,
	} {
		days[terms.Of(word)[0]] = n
	}
	return days
})

// lookBack returns how far before its own time the entry may speak of, and
// whether it speaks of time at all.
func lookBack(e *index.Entry) (span time.Duration, timed bool) {
	known := lookBacks()
	for _, word := range e.Words {
		if days, ok := known[word]; ok {
			span, timed = max(span, time.Duration(days)*day), true
		}
	}
	return span, timed
}

// fit is 1 for an entry of the period, less for one that may look back on it, and otherwise 0.
func (p *period) fit(e *index.Entry) float64 {
	if p.from.IsZero() || e.Time.IsZero() {
		return 0
	}
	from, to := p.from, p.to
	if p.anyYear {
		years := e.Time.In(from.Location()).Year() - from.Year()
		from, to = from.AddDate(years, 0, 0), to.AddDate(years, 0, 0)
	}
	if e.Time.Before(from) {
		return 0
	}
	if e.Time.Before(to) {
		return 1
	}
	if span, _ := lookBack(e); e.Time.Add(-span).Before(to) {
		return 0.8
	}
	if e.Time.Add(-3 * day).Before(to) {
		return 0.4
	}
	return 0
}

// plainWords splits s into lower-case words, numbers and single Han characters.
func plainWords(s string) []string {
	var spaced strings.Builder
	digits := false
	for _, r := range strings.ToLower(s) {
		if digits != unicode.IsDigit(r) {
			digits = !digits
			spaced.WriteByte(' ')
		}
		switch {
		case unicode.Is(unicode.Han, r):
			spaced.WriteString(" " + string(r) + " ")
		case digits || unicode.IsLetter(r):
			spaced.WriteRune(r)
		default:
			spaced.WriteByte(' ')
		}
	}
	return slices.DeleteFunc(strings.Fields(spaced.String()), func(w string) bool {
		return w == "st" || w == "nd" || w == "rd" || w == "th" || w == "of" || w == "the"
	})
}

// periodIn returns the first date among words, or else the first phrase such
// as "last week". Dates like 01/02, which can be read two ways, are not read.
func periodIn(words []string, now time.Time) period {
	for _, read := range []func(phrase, time.Time) period{absolute, relative, wholeYear} {
		for i := range words {
			if p := read(phrase{words, i}, now); !p.from.IsZero() {
				return p
			}
		}
	}
	return period{}
}

// A phrase is the words around a position.
type phrase struct {
	words []string
	at    int
}

func (p phrase) word(offset int) string {
	if i := p.at + offset; i >= 0 && i < len(p.words) {
		return p.words[i]
	}
	return ""
}

// number returns the word as a number if it lies between low and high, and otherwise 0.
func (p phrase) number(offset, low, high int) int {
	if word := p.word(offset); word != "" && word[0] <= '9' {
		if n, _ := strconv.Atoi(word); n >= low && n <= high {
			return n
		}
	}
	return 0
}

func (p phrase) year(offset int) int { return p.number(offset, 1900, 2200) }

func monthNamed(word string) int {
	for m := time.January; m <= time.December && len(word) >= 3; m++ {
		if name := m.String(); strings.EqualFold(word, name) || strings.EqualFold(word, name[:3]) {
			return int(m)
		}
	}
	return 0
}

func absolute(p phrase, now time.Time) period {
	var year, month, date int
	switch named := monthNamed(p.word(0)); {
	case p.year(0) > 0 && p.number(1, 1, 12) > 0 && p.number(2, 1, 31) > 0:
		year, month, date = p.year(0), p.number(1, 1, 12), p.number(2, 1, 31)
	case p.word(0) == "月":
		year, month, date = p.year(-3), p.number(-1, 1, 12), p.number(1, 1, 31)
	case named > 0 && p.number(1, 1, 31) > 0:
		year, month, date = p.year(2), named, p.number(1, 1, 31)
	case named > 0:
		year, date = p.year(1), p.number(-1, 1, 31)
		if year > 0 || date > 0 || slices.Contains([]string{"in", "during", "last", "early", "late", "mid"}, p.word(-1)) {
			month = named
		}
	}
	if month == 0 {
		return period{}
	}
	found := period{anyYear: year == 0}
	if found.anyYear {
		year = 2000 // a leap year
	}
	found.from = time.Date(year, time.Month(month), max(date, 1), 0, 0, 0, 0, now.Location())
	if found.to = found.from.AddDate(0, 0, 1); date == 0 {
		found.to = found.from.AddDate(0, 1, 0)
	}
	return found
}

func wholeYear(p phrase, now time.Time) period {
	if p.year(0) == 0 {
		return period{}
	}
	from := time.Date(p.year(0), 1, 1, 0, 0, 0, 0, now.Location())
	return period{from: from, to: from.AddDate(1, 0, 0)}
}

func relative(p phrase, now time.Time) period {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	days := func(back, length int) period {
		return period{from: today.AddDate(0, 0, -back), to: today.AddDate(0, 0, length-back)}
	}
	sinceMonday, first := (int(now.Weekday())+6)%7, today.AddDate(0, 0, 1-now.Day())
	if p.word(0) == "yesterday" {
		return days(1, 1)
	}
	if n := p.number(-1, 1, 366); n > 0 && p.word(1) == "ago" && strings.HasPrefix(p.word(0), "day") {
		return days(n, 1)
	}
	switch p.word(0) + " " + p.word(1) {
	case "last night", "昨 天", "昨 日", "昨 晚":
		return days(1, 1)
	case "前 天":
		return days(2, 1)
	case "earlier today", "this morning":
		return days(0, 1)
	case "last week", "上 周", "先 週":
		return days(sinceMonday+7, 7)
	case "last weekend":
		return days(sinceMonday+2, 2)
	case "last month", "先 月":
		return period{from: first.AddDate(0, -1, 0), to: first}
	case "last year", "去 年":
		first = first.AddDate(0, 1-int(now.Month()), 0)
		return period{from: first.AddDate(-1, 0, 0), to: first}
	}
	for back := 1; back <= 7 && p.word(0) == "last"; back++ {
		if strings.EqualFold(p.word(1), today.AddDate(0, 0, -back).Weekday().String()) {
			return days(back, 1)
		}
	}
	return period{}
}
