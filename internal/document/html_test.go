package document

import (
	"net/url"
	"strings"
	"testing"
)

func TestArticleKeepsTheMainContent(t *testing.T) {
	story := strings.Repeat("<p>The ferry leaves the north pier at nine, and on Sundays, when the tide allows, again at noon.</p>", 8)
	page := `<title>Ferry times</title><div class="sidebar"><a href="/buy">Buy socks</a></div><article>` + story +
		`<p>Caf` + "\xe9" + ` and <a href="fares">fares</a></p></article><footer>Imprint</footer>`
	got, err := Article([]byte(page), "text/html; charset=ISO-8859-1", &url.URL{Scheme: "https", Host: "example.com", Path: "/ferry/"})
	if err != nil || !strings.HasPrefix(got, "# Ferry times\n\nThe ferry") || !strings.HasSuffix(got, "Café and [fares](https://example.com/ferry/fares)") {
		t.Fatal(got, err)
	}
	if got, err := Article([]byte("just this"), "", nil); err != nil || got != "just this" {
		t.Fatal(got, err)
	}
}

func TestHTMLCannotSwellOrNestWithoutEnd(t *testing.T) {
	got, err := HTML([]byte(`<table><tr><td colspan=999999999 rowspan=999999999>a<tr><td><img alt=b src="data:image/png;base64,`+strings.Repeat("A", 999)+`">`), "")
	if err != nil || !strings.Contains(got, "a") || len(got) > 100 {
		t.Errorf("%.200q, %v", got, err)
	}
	if _, err := HTML([]byte(strings.Repeat("<div>", 1e5)), ""); err == nil || !strings.Contains(err.Error(), "not readable as HTML") {
		t.Error(err)
	}
}
