package rank

import (
	"testing"
	"time"
)

// wednesday is in a zone far from UTC, where the day has yet to begin.
var wednesday = time.Date(2026, 3, 18, 7, 0, 0, 0, time.FixedZone("", 9*3600))

func TestPeriods(t *testing.T) {
	for question, want := range map[string]string{
		"on the 3rd of May, 2023": "2023-05-03 2023-05-04",
		"on May 3 2023":           "2023-05-03 2023-05-04",
		"2023-05-03":              "2023-05-03 2023-05-04",
		"2023年5月3日":               "2023-05-03 2023-05-04",
		"in Feb 2024":             "2024-02-01 2024-03-01",
		"during August":           "2000-08-01 2000-09-01",
		"what happened in 2022?":  "2022-01-01 2023-01-01",
		"Yesterday's lunch":       "2026-03-17 2026-03-18",
		"我昨天吃了什么":                 "2026-03-17 2026-03-18",
		"3 days ago":              "2026-03-15 2026-03-16",
		"last week":               "2026-03-09 2026-03-16",
		"last weekend":            "2026-03-14 2026-03-16",
		"last Wednesday":          "2026-03-11 2026-03-12",
		"last month":              "2026-02-01 2026-03-01",
		"may I march on":          "",
		"on 01/02":                "",
	} {
		got := ""
		if p := periodIn(plainWords(question), wednesday); !p.from.IsZero() {
			got = p.from.Format(time.DateOnly) + " " + p.to.Format(time.DateOnly)
		}
		if got != want {
			t.Errorf("%q names %q, want %q", question, got, want)
		}
	}
}

func FuzzPeriod(f *testing.F) {
	for _, seed := range []string{"31st of feb 2023", "2200 12 31", "13月 0日", "366 days ago", "last ٣ may", "99999999999999999999 may"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, question string) {
		p := periodIn(plainWords(question), wednesday)
		if span := p.to.Sub(p.from); !p.from.IsZero() && (span < day || span > 366*day || p.from.Hour() != 0) {
			t.Errorf("%q names %v to %v", question, p.from, p.to)
		}
	})
}
