package agent

import (
	"strings"
	"testing"
)

func FuzzATextVouchesForNoLinkWithMoreInIt(f *testing.F) {
	f.Add("See [this](https://WWW.Example.org/a_%28b%29).", "https://example.org/a_(b)")
	f.Fuzz(func(t *testing.T, said, address string) {
		const data = "0918273645"
		if link := bareLink(address + data); holdsLink(said, link) && strings.Contains(link, data) && !strings.Contains(said, data) {
			t.Errorf("%q vouches for %q", said, link)
		}
		if !strings.Contains(letters(address+" "+data), data) {
			t.Errorf("digits after %q are lost", address)
		}
	})
}
