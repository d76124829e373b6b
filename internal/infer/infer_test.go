package infer_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/store"
)

type modelFunc func(context.Context, func(llm.Delta)) (*llm.Reply, error)

func (f modelFunc) Generate(ctx context.Context, _ *llm.Request, emit func(llm.Delta)) (*llm.Reply, error) {
	return f(ctx, emit)
}

type fixture struct {
	*infer.Gate
	key   string
	rows  []store.AuditRow
	waits []time.Duration
	text  string
}

func newFixture(t *testing.T, own modelFunc) *fixture {
	ledger, err := store.OpenMemory()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ledger.Close() })
	f, settings := &fixture{key: llmtest.Key}, config.Defaults()
	f.Gate = infer.New(infer.Options{
		Settings: func() *config.Settings { return settings },
		Ledger:   ledger, Now: time.Now,
		Env:    func(string) string { return f.key },
		Client: func(string) *http.Client { panic("this test started no server") },
		Audit:  func(row store.AuditRow) { f.rows = append(f.rows, row) },
		Models: map[string]llm.Model{"own": own},
	})
	return f
}

func served(t *testing.T, model, url string) *fixture {
	f := newFixture(t, nil)
	f.Settings().Retry.WaitMs = 0
	provider, _, _ := strings.Cut(model, "/")
	f.Settings().Providers = map[string]config.Provider{provider: {BaseURL: url}}
	f.Client = func(baseURL string) *http.Client {
		if baseURL != url {
			panic("this test started no server at " + baseURL)
		}
		return http.DefaultClient
	}
	return f
}

func (f *fixture) ask(ctx context.Context, model string) (*llm.Reply, error) {
	return f.Generate(ctx, infer.Call{
		Model: model, Conversation: "c",
		Request: &llm.Request{Messages: []llm.Message{{Role: llm.User, Text: "hi"}}},
		OnDelta: func(d llm.Delta) { f.text += d.Text },
		OnRetry: func(_ string, wait time.Duration) { f.text, f.waits = "", append(f.waits, wait) },
	})
}

func TestPassingFailuresAreRetriedAndEachAttemptAudited(t *testing.T) {
	server := llmtest.Anthropic(t, llmtest.Steps(
		llmtest.Response{Status: 529},
		llmtest.Response{Text: "half", Cut: true},
		llmtest.Response{Text: "whole", Usage: llm.Usage{Input: 7, Output: 2}},
	))
	f := served(t, server.Model, server.URL)
	reply, err := f.ask(t.Context(), server.Model)
	if err != nil || reply.Message.Text != "whole" || f.text != "whole" {
		t.Fatalf("got %v, %v and deltas %q", reply, err, f.text)
	}
	if len(f.rows) != 3 || f.rows[1].Outcome != store.OutcomeError || f.rows[2].Tokens != 9 || f.rows[2].Name != server.Model || f.rows[2].Conversation != "c" {
		t.Errorf("audit rows: %+v", f.rows)
	}
}

func TestFinalErrorsNameTheModelAndTheNextStep(t *testing.T) {
	for _, c := range []struct {
		response llmtest.Response
		kind     error
		attempts int
		advice   string
	}{
		{llmtest.Response{Status: 401}, llm.ErrAuth, 1, "weft secret set CUSTOM_API_KEY"},
		{llmtest.Response{Status: 404}, llm.ErrNoModel, 1, "weft config set model"},
		{llmtest.Response{Status: 429, Error: "insufficient_quota"}, llm.ErrSpend, 1, "Add credit"},
		{llmtest.Response{Status: 400, Error: "prompt is too long"}, llm.ErrOverflow, 1, "larger window"},
		{llmtest.Response{Status: 400, Error: "Invalid `signature` in `thinking` block"}, llm.ErrThinking, 1, "new conversation"},
		{llmtest.Response{Status: 400, Error: "No such field."}, llm.ErrRequest, 1, "No such field. Check"},
		{llmtest.Response{Status: 429, RetryAfter: time.Hour}, llm.ErrBusy, 1, "Try again in 1h"},
		{llmtest.Response{Status: 503}, llm.ErrBusy, 4, "(tried 4 times). Try again"},
	} {
		server := llmtest.Chat(t, func(llmtest.Request) llmtest.Response { return c.response })
		f := served(t, server.Model, server.URL)
		_, err := f.ask(t.Context(), server.Model)
		if !errors.Is(err, c.kind) || len(f.rows) != c.attempts || !strings.HasPrefix(err.Error(), "custom/fake: ") || !strings.Contains(err.Error(), c.advice) {
			t.Errorf("%+v: %d attempts ended in %v", c.response, len(f.rows), err)
		}
	}
}

func TestAnUnreachableServerIsNamedWithoutItsSecrets(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	f := served(t, "custom/x", strings.Replace(server.URL, "//", "//me:hunter2@", 1)+"/v1?token=hunter2")
	_, err := f.ask(t.Context(), "custom/x")
	if !errors.Is(err, llm.ErrUnreachable) || !strings.Contains(err.Error(), server.URL+"/v1 is running") || strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestWaitsDoubleAndHonourTheProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := []time.Duration{0, 0, 30 * time.Second, 0}
		f := newFixture(t, func(context.Context, func(llm.Delta)) (*llm.Reply, error) {
			defer func() { asked = asked[1:] }()
			return nil, &llm.Error{Kind: llm.ErrBusy, RetryAfter: asked[0]}
		})
		began := time.Now()
		_, err := f.ask(t.Context(), "own/x")
		near := func(got, want time.Duration) bool { return got <= want && got >= want*3/4 }
		w := f.waits
		if !errors.Is(err, llm.ErrBusy) || !slices.EqualFunc(w, []time.Duration{time.Second, 2 * time.Second, 30 * time.Second}, near) ||
			w[2] != 30*time.Second || time.Since(began) != w[0]+w[1]+w[2] {
			t.Errorf("waited %v in %v, then %v", w, time.Since(began), err)
		}
	})
}

func TestOnlySilenceCountsAsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := true
		f := newFixture(t, func(ctx context.Context, emit func(llm.Delta)) (*llm.Reply, error) {
			if silent {
				silent = false
				<-ctx.Done()
			}
			for range 5 {
				time.Sleep(200 * time.Second)
				emit(llm.Delta{})
			}
			return &llm.Reply{}, ctx.Err()
		})
		if _, err := f.ask(t.Context(), "own/x"); err != nil || len(f.rows) != 2 || !strings.Contains(f.rows[0].Reason, "nothing arrived for 5m") {
			t.Errorf("%v after %+v", err, f.rows)
		}
	})
}

func TestCancellingEndsAWaitAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(context.Context, func(llm.Delta)) (*llm.Reply, error) { return nil, llm.ErrBusy })
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		began := time.Now()
		if _, err := f.ask(ctx, "own/x"); !errors.Is(err, context.Canceled) || time.Since(began) != time.Millisecond {
			t.Errorf("%v after %v", err, time.Since(began))
		}
	})
}

func TestCheckSaysWhatIsMissing(t *testing.T) {
	f := newFixture(t, nil)
	for _, c := range [][3]string{
		{"", "", "weft setup"},
		{"sonnet", "", "provider/model"},
		{"nobody/x", "", "own, anthropic, openai"},
		{"anthropic/x", " ", "weft secret set ANTHROPIC_API_KEY"},
		{"anthropic/x", "a\nb", "line break"},
		{"custom/x", "", "providers.custom.baseUrl"},
	} {
		f.key = c[1]
		if err := f.Check(c[0]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: %v", c[0], err)
		}
	}
	f.key = ""
	if err := errors.Join(f.Check("llamacpp/org/x"), f.Check("own/x")); err != nil {
		t.Error(err)
	}
}

func TestTheWindowSettingWinsOverTheTables(t *testing.T) {
	f := newFixture(t, nil)
	f.Settings().Providers = map[string]config.Provider{"custom": {ContextWindow: 4096}}
	for model, want := range map[string]int{"custom/x": 4096, "anthropic/x": 200_000, "openai/gpt-6-sol": 200_000, "own/x": 32_768} {
		if got := f.Window(model); got != want {
			t.Errorf("%s: %d, want %d", model, got, want)
		}
	}
}
