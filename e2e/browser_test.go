package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"example.com/weft/internal/testenv"
)

// A tab is a real Chromium that can reach nothing but loopback.
type tab struct {
	t   testing.TB
	ctx context.Context
	url string

	mu     sync.Mutex
	errors []string
}

func (s *server) browse() *tab {
	program, err := exec.LookPath("chromium")
	testenv.Need(s.t, err == nil, "this needs chromium")
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.NoSandbox,
		chromedp.WindowSize(1280, 800), chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	s.t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	s.t.Cleanup(stop)
	b := &tab{t: s.t, ctx: ctx, url: s.url}
	b.do(chromedp.Navigate("about:blank"))
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if said := fmt.Sprintf("%+v", message); err == nil && !strings.Contains(said, "Failed to load resource") {
				b.mu.Lock()
				b.errors = append(b.errors, said)
				b.mu.Unlock()
			}
		}
	}()
	s.t.Cleanup(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if len(b.errors) > 0 {
			s.t.Errorf("the console says: %q", b.errors)
		}
	})
	return b
}

// signedIn opens the page by the link that `weft open` prints.
func (s *server) signedIn() *tab {
	b := s.browse()
	b.do(chromedp.Navigate(strings.TrimSpace(s.ok("open"))))
	b.await("What is on your mind?")
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func evaluate[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatal(script, ": ", err)
	}
	return value
}

func (b *tab) text() string { return evaluate[string](b, "document.body.innerText") }

func (b *tab) until(script string) {
	b.t.Helper()
	for began := time.Now(); !evaluate[bool](b, "Boolean("+script+")"); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			b.t.Fatalf("never true: %s\nThe page shows:\n%s", script, b.text())
		}
	}
}

func (b *tab) await(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (b *tab) view(place string) { evaluate[string](b, fmt.Sprintf("location.hash = %q", "#/"+place)) }

// click presses, with the mouse, the last control in view whose text starts that way.
func (b *tab) click(label string) {
	b.t.Helper()
	control := fmt.Sprintf(`[...document.querySelectorAll("button, a, summary")].findLast(e => e.checkVisibility() && (e.ariaLabel ?? e.innerText).startsWith(%q))`, label)
	b.until(control)
	at := evaluate[[]float64](b, "(e => (e.scrollIntoView({block: 'nearest'}), e = e.getBoundingClientRect(), [e.x + 8, e.y + e.height / 2]))("+control+")")
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// fill types over what a field holds.
func (b *tab) fill(label, keys string) {
	b.t.Helper()
	field := fmt.Sprintf(`document.querySelector(':is(input, textarea)[aria-label=%q]')`, label)
	b.until(field)
	evaluate[bool](b, "(e => (e.focus(), e.select(), true))("+field+")")
	b.do(chromedp.KeyEvent(keys))
}

func (b *tab) say(message string) {
	b.t.Helper()
	b.fill("Message", message+"\r")
	b.until(`!document.querySelector("textarea").value`)
}

func (b *tab) screenshot(path string) {
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile(path, picture, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
