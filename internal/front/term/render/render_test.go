package render_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"example.com/weft/internal/event"
	"example.com/weft/internal/front/term/render"
	"example.com/weft/internal/text"
)

func TestMarkdownKeepsEveryWord(t *testing.T) {
	for source, want := range map[string]string{
		"# Title\n\nSome **bold *and* `a&amp;b`** \\* &lt;3": "Title\n\nSome bold and a&amp;b * <3",
		"3. one two three four five six seven\n4. b\n   - c": "3. one two three four five six\n   seven\n4. b\n   • c",
		"> quoted\n> twice": "│ quoted\n│ twice",
		"```go\nif a {\n\tveryLongCall(that, is, not, wrapped)": "if a {\n\tveryLongCall(that, is, not, wrapped)",
		"[bank](http://evil.example)":                           "bank (http://evil.example)",
		"a <b>c</b>\n\n<!-- d\ne -->":                           "a <b>c</b>\n\n<!-- d\ne -->",
		"|a|n|\n|-|-:|\n|x|10|":                                 "╭───┬────╮\n│ a │  n │\n├───┼────┤\n│ x │ 10 │\n╰───┴────╯",
		"|a|b|\n|-|-|\n|far too wide to fit|in such a grid|":    "a: far too wide to fit\nb: in such a grid",
		"\x1b[2J &#27;[2J":                                      `\x1b[2J \x1b[2J`,
	} {
		if got := ansi.Strip(render.Markdown(source, 30)); got != want {
			t.Errorf("%q gave\n%s\nwant\n%s", source, got, want)
		}
	}
}

func TestAnApprovalShowsItsWholePlan(t *testing.T) {
	long := strings.Repeat("x", 500)
	got := ansi.Strip(render.Event(event.Approval{Tool: "exec", Reason: "why", Plan: "a\u200b\r\n" + long}, 40))
	if want := "? exec needs your approval: why\n┃ a\\u200b\\r\n┃ " + long; got != want {
		t.Errorf("got\n%s", got)
	}
}

func FuzzOnlyStylesReachTheTerminal(f *testing.F) {
	f.Add("# a\x1b]0;t\a [b](&#27;\u009b) `\r`\n\n|a|\n|-|\n|&#x202e;&#8;|\n\n> - <x\x00>", uint8(20))
	styles := regexp.MustCompile("\x1b\\[[0-9;]*m")
	f.Fuzz(func(t *testing.T, s string, width uint8) {
		shown := render.Markdown(s, int(width))
		for _, body := range []event.Body{
			event.Prompt{Recalled: []event.Passage{{Text: s}}}, event.ToolStart{Tool: s, Summary: s}, event.ToolResult{Tool: s, Text: s, Failed: true},
			event.Approval{Tool: s, Plan: s, Reason: s}, event.Retry{Reason: s}, event.Done{Note: s},
		} {
			shown += render.Event(body, int(width))
		}
		if rest := styles.ReplaceAllString(shown, ""); rest != text.Visible(rest) {
			t.Errorf("%q", rest)
		}
	})
}
