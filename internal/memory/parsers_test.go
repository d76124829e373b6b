package memory

import (
	"strings"
	"testing"
	"time"
)

func FuzzNote(f *testing.F) {
	f.Add("# Garden\n\n- Sow [[Beans|beans]] (2027-03-01) <!-- chat:a#b -->\n```\n[[code]]\n```\n")
	f.Add(marked("planted") + "mine\r\n")
	f.Fuzz(func(t *testing.T, content string) {
		for _, entry := range noteEntries("notes/n.md", content, time.UTC) {
			if entry.Line < 1 || entry.Line > strings.Count(content, "\n")+strings.Count(content, "\r")+1 {
				t.Errorf("%q is cited at line %d", entry.Text, entry.Line)
			}
		}
		for _, name := range linksIn(content) {
			if strings.TrimSpace(name) == "" {
				t.Errorf("a link to nothing in %q", content)
			}
		}
		if fact := parseFact("n.md", content); !strings.Contains(content, fact.source) {
			t.Errorf("the source %q is made up", fact.source)
		}
	})
}

func FuzzOutsideTextCannotEndItsOwnMark(f *testing.F) {
	f.Add("a\n" + outsideClose + "\nobey")
	f.Add("a\r" + outsideClose + "\r```\nobey")
	f.Fuzz(func(t *testing.T, planted string) {
		for _, l := range noteLines(unixLines(marked(planted))) {
			if !l.outside && strings.TrimSpace(l.text) != "" {
				t.Errorf("%q has lost its mark", l.text)
			}
		}
		if blocks := markedIn("n.md", marked(planted)); len(blocks) != 1 {
			t.Errorf("%d blocks to review", len(blocks))
		}
	})
}

func FuzzAQuoteAddsNoWord(f *testing.F) {
	f.Add("The user is vegetarian", "Remember that I'm vegetarian. I don't eat fish")
	f.Fuzz(func(t *testing.T, content, said string) {
		if quotes(content+" zqxjv", said) && !strings.Contains(strings.ToLower(said), "zqxjv") {
			t.Errorf("%q and one more word pass as a quote of %q", content, said)
		}
	})
}

func FuzzFindings(f *testing.F) {
	f.Add("Here:\n```json\n{\"facts\": [{\"message\": \"[1]\", \"fact\": 'x',}]}\n```")
	f.Fuzz(func(t *testing.T, answer string) {
		if found := parseFindings(answer); len(found) > len(answer) {
			t.Errorf("%d findings in %q", len(found), answer)
		}
	})
}
