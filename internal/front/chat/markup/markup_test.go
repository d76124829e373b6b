package markup_test

import (
	"bytes"
	"html"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"pgregory.net/rapid"

	"example.com/weft/internal/front/chat/chattest"
	"example.com/weft/internal/front/chat/markup"
	"example.com/weft/internal/text"
)

var dialects = map[string]markup.Dialect{"telegram": markup.Telegram(), "slack": markup.Slack(), "discord": markup.Discord(), "whatsapp": markup.WhatsApp()}

const family = "👩‍👩‍👧"

// shownByABrowser is the oracle: the text of goldmark's own HTML.
func shownByABrowser(t rapid.TB, markdown string) string {
	var page bytes.Buffer
	if err := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough)).Convert([]byte(text.Visible(markdown)), &page); err != nil {
		t.Fatal(err)
	}
	return html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page.String(), ""))
}

// missing returns the end of want from the first letter, digit or emoji that got does not have in that order.
func missing(want, got string) string {
	for i, r := range want {
		if r != unicode.ReplacementChar && unicode.In(r, unicode.Letter, unicode.Digit, unicode.So) {
			var found bool
			if _, got, found = strings.Cut(got, string(r)); !found {
				return want[i:]
			}
		}
	}
	return ""
}

func check(t rapid.TB, markdown string) {
	want := shownByABrowser(t, markdown)
	for name, dialect := range dialects {
		var styled, plain strings.Builder
		for _, chunk := range dialect.Split(markdown) {
			shown, err := chattest.Read(name, chunk.Text)
			if err != nil {
				t.Fatalf("%s: %v in %q", name, err, chunk.Text)
			}
			if strings.Count(shown, "👧") != strings.Count(shown, family) && strings.Count(markdown, "👧") == strings.Count(markdown, family) {
				t.Fatalf("%s: a character was cut in %q", name, shown)
			}
			styled.WriteString(shown)
			if shown, err = chattest.Read(name, chunk.Plain); err != nil {
				t.Fatalf("%s: %v in the plain %q", name, err, chunk.Plain)
			}
			plain.WriteString(shown)
		}
		if lost := missing(want, styled.String()) + missing(want, plain.String()); lost != "" {
			t.Fatalf("%s lost %.80q", name, lost)
		}
	}
}

func TestAnyMarkdownGivesChunksThatAreAcceptedAndHoldAllTheText(t *testing.T) {
	piece := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-z]{1,12} ?`), rapid.SampledFrom([]string{
		"**", "*", "_", "~~", "`", "``", "```", "\n```go\n", "\n```\n", "\n~~~\n", "\n", "\n\n", "\r\n", " ", "\t", "\n> ", "\n- ", "\n  1. ", "\n# ", "\n    ", "\n---\n",
		"[", "](https://example.com/a_(b)?c=1&d=2)", "](javascript:x)", "![", "<https://example.com>", " https://example.com/a_b*c ", "<b>", "</b>", "<!channel>", "\n<div>\n",
		"&", "&amp;", "&#96;", "&#0;", "&#x41;", "&copy", "\\", "a<b && c", "\n\n|a|b|\n|-|-|\n", "|", family, "é", "漢字",
	}))
	rapid.Check(t, func(t *rapid.T) {
		var markdown strings.Builder
		for range rapid.IntRange(1, 8).Draw(t, "stretches") {
			stretch := strings.Join(rapid.SliceOfN(piece, 1, 8).Draw(t, "pieces"), "")
			times := rapid.SampledFrom([]int{1, 1, 1, 3, 40, 700}).Draw(t, "times")
			markdown.WriteString(strings.Repeat(stretch, min(times, 1+9000/(len(stretch)+1))))
		}
		check(t, markdown.String())
	})
}

func FuzzSplit(f *testing.F) {
	f.Add("**a _b_** [c](https://example.com) `d`\n\n> e\n\n```go\nf\n```\n|g|\n|-|\n|h|")
	f.Fuzz(func(t *testing.T, markdown string) { check(t, markdown) })
}

func TestEachServiceGetsItsOwnMarkup(t *testing.T) {
	const markdown = "# Hi\n\n*a* 2*3 <!here> [b](https://x.org/?c&d)\n\n- `e<`\n\n> f\n\n```go\ng\n```"
	for name, want := range map[string]string{
		"telegram": "<b>Hi</b>\n\n<i>a</i> 2*3 &lt;!here&gt; <a href=\"https://x.org/?c&amp;d\">b</a>\n\n• <code>e&lt;</code>\n\n<blockquote>f</blockquote>\n\n<pre><code class=\"language-go\">g</code></pre>",
		"slack":    "*Hi*\n\n_a_ 2*3 &lt;!here&gt; <https://x.org/?c&amp;d|b>\n\n• `e&lt;`\n\n> f\n\n```\ng\n```",
		"discord":  "**Hi**\n\n*a* 2\\*3 \\<!here\\> [b](<https://x.org/?c&d>)\n\n• `e<`\n\n> f\n\n```go\ng\n```",
		"whatsapp": "*Hi*\n\n_a_ 2*3 <!here> b (https://x.org/?c&d)\n\n• `e<`\n\n> f\n\n```\ng\n```",
	} {
		if got := dialects[name].Split(markdown); len(got) != 1 || got[0].Text != want {
			t.Errorf("%s:\ngot  %q\nwant %q", name, got, want)
		}
	}
}

func TestLiteralAndFencedShowTextAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.StringMatching("[!-~]([ -~]|```){0,30}[!-~]").Draw(t, "text")
		for _, markdown := range []string{markup.Literal(s), markup.Fenced(s)} {
			if shown, err := chattest.Read("telegram", markup.Telegram().Split(markdown)[0].Text); err != nil || shown != s {
				t.Fatalf("%q shows as %q (%v)", markdown, shown, err)
			}
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	for name, unit := range map[string]string{"prose": "Some **bold** words and `code`.\n\n", "one-word": "a", "brackets": "[a](", "quotes": "> "} {
		for size, bytes := range map[string]int{"30kB": 30_000, "300kB": 300_000} {
			b.Run(name+"/"+size, func(b *testing.B) {
				for b.Loop() {
					markup.Discord().Split(strings.Repeat(unit, bytes/len(unit)))
				}
			})
		}
	}
}
