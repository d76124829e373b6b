package terms

import (
	"slices"
	"strings"
	"testing"
)

func TestSpellingsOfAWordShareItsTerms(t *testing.T) {
	for _, pair := range [][2]string{
		{"Running", "ran"}, {"children", "kid"}, {"Ana’s", "ana"}, {"CAFÉ", "cafe\u0301"}, {"Straße", "strasse"}, {"ｗｅｆｔ", "weft"},
		{"the 3rd", "3"}, {"книги", "Книга"}, {"Łódź", "lodz"}, {"مُحَمَّد", "محمد"}, {"ｶﾀｶﾅ", "カタカナ"},
	} {
		if a, b := Of(pair[0]), Of(pair[1]); len(a) == 0 || !slices.Equal(a, b) {
			t.Errorf("%q gives %v and %v", pair, a, b)
		}
	}
}

func TestTokens(t *testing.T) {
	for text, want := range map[string]string{
		"It isn't what we had": "",
		"IT in the US":         "it us",
		"l'hôtel":              "l hotel",
		"去KTV唱歌。好":             "去 ktv 唱 歌 唱歌 好",
		"किताब पढ़ो":           "किताब पढ़ो",
		"ok🎂":                  "ok 🎂",
	} {
		var got []string
		Scan(text, func(t Token) { got = append(got, t.Text) })
		if strings.Join(got, " ") != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func FuzzTerms(f *testing.F) {
	for _, seed := range []string{"Ana's 3rd café", "周五去KTV", "a'\xff’s", "книги ﬁ ½", "'ll \u0301"} {
		f.Add(seed, "next")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		joined := Of(a + "\n" + b)
		if !slices.Equal(joined, append(Of(a), Of(b)...)) {
			t.Errorf("%q and %q give other terms as two lines than alone", a, b)
		}
		if slices.ContainsFunc(joined, func(term Term) bool { return term == 0 || term>>(8*Size) != 0 }) {
			t.Errorf("a term does not fit: %v", joined)
		}
	})
}
