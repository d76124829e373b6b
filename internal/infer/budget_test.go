package infer_test

import (
	"context"
	"errors"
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

func (f *fixture) total(t *testing.T) store.Total {
	report, err := f.Ledger.Usage(time.Time{}, "")
	if err != nil {
		t.Fatal(err)
	}
	return report.Total
}

func uses(tokens int) modelFunc {
	return func(context.Context, func(llm.Delta)) (*llm.Reply, error) {
		return &llm.Reply{Usage: llm.Usage{Input: tokens}}, nil
	}
}

func TestAnUnpricedRemoteModelMeetsTheDefaultCapAndALocalOneTakesOver(t *testing.T) {
	large := func(llmtest.Request) llmtest.Response {
		return llmtest.Response{Text: "ok", Usage: llm.Usage{Input: 1_000_000, Output: 1}}
	}
	remote, here := llmtest.Like("azure")(t, large), llmtest.Chat(t, large)
	f := among(t, remote, here)
	f.step(t, remote.Model, f.step(t, remote.Model, hi()))
	if _, err := f.ask(t.Context(), remote.Model); !errors.Is(err, infer.ErrDayBudget) || !strings.Contains(err.Error(), "weft config set budget.dayUsd") {
		t.Fatal(err)
	}
	f.Settings().Fallback = []string{here.Model}
	if reply, err := f.ask(t.Context(), remote.Model); err != nil || reply.Model != here.Model || f.total(t).USD != 0 || int(f.total(t).AssumedUSD) != 10 {
		t.Errorf("%+v, %v, %+v", reply, err, f.total(t))
	}
}

func TestCapsStartAfreshWithTheOwnersDayAndMonth(t *testing.T) {
	f := newFixture(t, uses(1_000_000))
	s := f.Settings()
	s.Timezone, s.Budget.DayUSD, s.Budget.MonthUSD, s.Models = "Asia/Kathmandu", 1, 2, map[string]config.Model{"own/x": {InputUSD: new(1.0)}}
	for _, c := range []struct {
		at   string
		want error
	}{{"01-29 00:00", nil}, {"01-29 23:59", infer.ErrDayBudget}, {"01-30 00:00", nil}, {"01-31 23:59", infer.ErrMonthBudget}, {"02-01 00:00", nil}} {
		now, _ := time.ParseInLocation("2006-01-02 15:04", "2027-"+c.at, s.Location())
		f.Now = now.UTC
		if _, err := f.ask(t.Context(), "own/x"); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", c.at, err)
		}
	}
	report, err := f.Ledger.Usage(f.Today().AddDate(0, 0, -2), "")
	if err != nil || len(report.Days) != 2 || report.Days[1].Name != "2027-01-30" || report.Total.USD != 2 {
		t.Errorf("%+v, %v", report, err)
	}
}

func TestRatesAreKeptByWaiting(t *testing.T) {
	for _, rates := range []config.Provider{{RequestsPerMinute: 2}, {TokensPerMinute: 200}} {
		synctest.Test(t, func(t *testing.T) {
			f, began := newFixture(t, uses(100)), time.Now()
			f.Settings().Providers = map[string]config.Provider{"own": rates}
			var minutes []int
			for range 5 {
				if _, err := f.ask(t.Context(), "own/x"); err != nil {
					t.Fatal(err)
				}
				minutes = append(minutes, int(time.Since(began).Minutes()))
			}
			if !slices.Equal(minutes, []int{0, 0, 1, 1, 2}) {
				t.Errorf("%+v: sent in minutes %v", rates, minutes)
			}
		})
	}
}

func TestAHoldLastsAsLongAsItsRequestAndNotLongAfterACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, began := newFixture(t, func(ctx context.Context, emit func(llm.Delta)) (*llm.Reply, error) {
			time.Sleep(time.Minute)
			return uses(10)(ctx, emit)
		}), time.Now()
		f.Settings().Budget.DayTokens, f.Audit = 1000, func(store.AuditRow) {}
		if err := f.Ledger.Charge(&store.Charge{Time: began, Held: store.Amount{Tokens: 999}, HeldUntil: began.Add(15 * time.Second)}); err != nil {
			t.Fatal(err)
		}
		ended := make(chan error)
		for range 2 {
			go func() {
				_, err := f.Generate(t.Context(), infer.Call{Model: "own/x", Request: &llm.Request{Messages: hi()}})
				ended <- err
			}()
		}
		if err := errors.Join(<-ended, <-ended); err != nil || time.Since(began).Truncate(time.Second) != 135*time.Second {
			t.Errorf("%v after %v", err, time.Since(began))
		}
	})
}

func TestMissingCountsComeFromTheTokenizerAndCutRepliesCountToo(t *testing.T) {
	digits := strings.Repeat("1 ", 500) // a token a byte, four times the guess
	server := llmtest.Chat(t, llmtest.Steps(llmtest.Response{Status: 500}, llmtest.Response{Text: digits, Cut: true}, llmtest.Response{Text: digits, NoUsage: true}))
	f := among(t, server)
	f.Settings().Budget.DayTokens = 100_000
	reply, err := f.ask(t.Context(), server.Model)
	if total := f.total(t); err != nil || reply.Usage != (llm.Usage{Input: 5, Output: 1004}) || total.Calls != 2 || total.Output <= 1004 {
		t.Errorf("%+v, %v, %+v", reply, err, total)
	}
}

func TestAConversationIsWarnedOnceAtFourFifths(t *testing.T) {
	f := newFixture(t, uses(1000))
	f.Settings().Budget.DayTokens = 10_000
	for i := range 9 {
		f.step(t, "own/x", hi())
		if want := min(max(i-6, 0), 1); strings.Count(f.text, "budget is spent") != want || want == 1 && !strings.HasPrefix(f.text, "80% of today's") {
			t.Fatalf("after %d calls: %q", i+1, f.text)
		}
	}
}
