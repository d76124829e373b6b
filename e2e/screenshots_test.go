package e2e

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"example.com/weft/internal/llm/llmtest"
)

var screenshots = flag.String("screenshots", "", "save a picture of each view in this `folder`")

// TestPageFitsEveryScreen shows each view with made-up content, wide and narrow, light and dark.
func TestPageFitsEveryScreen(t *testing.T) {
	h := newHome(t).use(llmtest.Anthropic(t, llmtest.Steps(
		llmtest.Say("Noted. The tiles come on Friday."),
		llmtest.Say("Saved: Ana has moved to Porto, and is vegetarian."),
		llmtest.Call("exec", `{"command":"cat trains.csv"}`),
		llmtest.Say("Two trains get you to **Porto** before lunch:\n\n| Leaves | Arrives | Fare |\n|---|---|---|\n| 08:09 | 11:03 | €26 |\n| 09:30 | 12:43 | €19 |\n\nAna is vegetarian, so I would book somewhere from [[Restaurants]]."),
		llmtest.Call("web_fetch", `{"url":"https://tickets.example.com/book?train=0930"}`),
	)))
	h.write("workspace/trains.csv", "08:09,11:03,26\n09:30,12:43,19\n")
	for name, content := range map[string]string{
		"Ana": "- Lives in [[Porto]] (2026-11-02)\n- Is vegetarian\n- Plays cello in the [[Quartet]]", "Porto": "- Three hours by [[Train]]\n- See [[Restaurants]]",
		"Restaurants": "- A list for [[Porto]] and [[Lisbon]]", "Lisbon": "- Home, with the [[Kitchen]] and the [[Garden]]", "Kitchen": "- [[Tiles]] from [[Rui]]; see [[Budget]]",
		"Rui": "- Builder, a friend of [[Ana]]", "Garden": "- [[Tomatoes]] and a [[Lemon tree]]", "Budget": "- [[Kitchen]], [[Holiday]], [[Taxes]]",
		"Holiday": "- [[Japan]] in spring, with [[Ana]]", "Japan": "- [[Kyoto]] by [[Train]]", "Quartet": "- Rehearses on Tuesdays with [[Marta]]", "Marta": "- Dentist in [[Lisbon]]",
	} {
		h.write("memory/owner/notes/"+name+".md", content)
	}
	h.ok("-m", "The kitchen tiles come on Friday")
	h.ok("-m", "Ana has moved to Porto")
	h.ok("cron", "add", "--cron", "0 8 * * mon", "Put the bins out")
	h.sql(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 13) INSERT INTO usage
		SELECT (unixepoch() - i * 86400) * 1000, i, '', 'a/b', 9000 * (1 + i * 7 % 5), 900, 7000 * (1 + i * 7 % 5), 0, 0.9 * (1 + i * 7 % 5), 0, 0, 0, 0, 0 FROM n`)
	b := h.serve().signedIn()
	b.say("How do I get to Ana in Porto on Saturday?")
	b.await("Two trains")
	b.say("Book the cheaper one")
	b.await("needs your approval")
	chat := strings.TrimPrefix(evaluate[string](b, "location.hash"), "#/")
	for _, width := range []int64{1280, 390} {
		for _, scheme := range []string{"light", "dark"} {
			b.do(chromedp.EmulateViewport(width, 780))
			if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}); err != nil {
				t.Fatal(err)
			}
			for _, view := range [][2]string{{chat, "Allow once"}, {"memory/Ana", "Where it came from"}, {"activity", "Put the bins"}, {"settings", "Daily cap"}, {"manual/api", "Guards"}} {
				b.view(view[0])
				b.await(view[1])
				if evaluate[bool](b, `[document.documentElement, ...document.querySelectorAll("main, .sheet, .log, header")].some(e => e.scrollWidth > e.clientWidth)`) {
					t.Error(view[0], "overflows at", width)
				}
				if name, _, _ := strings.Cut(view[0], "/"); *screenshots != "" {
					time.Sleep(1500 * time.Millisecond)
					b.screenshot(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)))
				}
			}
		}
	}
}
