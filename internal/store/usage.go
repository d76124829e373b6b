package store

import (
	"cmp"
	"database/sql"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/weft/internal/llm"
)

// An Amount is what budgets count.
type Amount struct {
	Tokens int
	USD    float64
}

// A Charge is one request to a model.
type Charge struct {
	// Time is when it began. It does not change once the charge is stored.
	Time                time.Time
	Conversation, Model string
	llm.Usage
	USD float64
	// Assumed says that USD is at a stand-in rate.
	Assumed bool
	// Held is the most that a running request may add, and counts until HeldUntil.
	Held      Amount
	HeldUntil time.Time

	id int64
}

// Charge stores c, or its new state if it was stored before.
func (s *Store) Charge(c *Charge) error {
	return s.write(Written, func(t *tx) error { return t.charge(c) })
}

func (t *tx) charge(c *Charge) error {
	if c.id == 0 {
		c.id = 1 + rand.Int64N(1<<47-1)
	}
	_, err := t.exec("REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", c.Time.UnixMilli(), c.id, c.Conversation, c.Model,
		c.Input, c.Output, c.CacheRead, c.CacheWrite, c.USD, c.Assumed, c.Held.Tokens, c.Held.USD, c.HeldUntil.UnixMilli())
	return err
}

// Reserve stores c if decide, which may change it and may run more than once,
// returns true. No process charges anything in between.
func (s *Store) Reserve(c *Charge, decide func(Ledger) (bool, error)) error {
	return s.write(Written, func(t *tx) error {
		if ok, err := decide(Ledger{t, c.Time}); !ok || err != nil {
			return err
		}
		return t.charge(c)
	})
}

// A Ledger sums charges for a decision.
type Ledger struct {
	t   *tx
	now time.Time
}

// A Tally is a sum of charges.
type Tally struct {
	Spent, Held Amount
	Requests    int
	Oldest      time.Time
}

// Since sums the charges from a time on.
func (l Ledger) Since(from time.Time) (Tally, error) { return l.tally("time >= ?2", from.UnixMilli()) }

// Provider sums one provider's charges after a time.
func (l Ledger) Provider(name string, after time.Time) (Tally, error) {
	return l.tally("time > ?2 AND instr(model, ?3) = 1", after.UnixMilli(), name+"/")
}

// Conversation sums a conversation's charges since they were last forgiven, or all of them.
func (l Ledger) Conversation(id string, all bool) (Tally, error) {
	return l.tally("conversation = ?2 AND (?3 OR NOT forgiven)", id, all)
}

func (l Ledger) tally(where string, args ...any) (t Tally, err error) {
	err = l.t.each(func(rows *sql.Rows) error {
		var oldest int64
		err := rows.Scan(&t.Requests, &oldest, &t.Spent.Tokens, &t.Spent.USD, &t.Held.Tokens, &t.Held.USD)
		t.Oldest = time.UnixMilli(oldest)
		return err
	}, `SELECT count(*), ifnull(min(time), 0), ifnull(sum(input + output), 0), total(usd),
		ifnull(sum(held_tokens * (held_until > ?1)), 0), total(held_usd * (held_until > ?1)) FROM usage WHERE `+where,
		append([]any{l.now.UnixMilli()}, args...)...)
	return t, err
}

// Forgive starts a conversation's budget afresh. The charges still count everywhere else.
func (s *Store) Forgive(conversation string) error {
	return s.write(Written, func(t *tx) error {
		_, err := t.exec("UPDATE usage SET forgiven = 1 WHERE conversation = ? AND NOT forgiven", conversation)
		return err
	})
}

// A Total is the usage of one day, model or conversation.
type Total struct {
	// Name is the day as 2006-01-02, the model or the conversation's id. The
	// empty id stands for Weft's own calls and for deleted conversations.
	Name  string `json:"name"`
	Calls int    `json:"calls"`
	llm.Usage
	// USD is the cost at known prices. AssumedUSD is what the other remote models count for in the budget.
	USD        float64 `json:"usd"`
	AssumedUSD float64 `json:"assumedUsd"`
}

// CacheShare is the percentage of input tokens that came from a cache.
func (t Total) CacheShare() int { return 100 * t.CacheRead / max(t.Input, 1) }

func (t *Total) add(other Total) {
	t.Calls, t.Usage, t.USD, t.AssumedUSD = t.Calls+other.Calls, t.Add(other.Usage), t.USD+other.USD, t.AssumedUSD+other.AssumedUSD
}

// A UsageReport sums the same charges in four ways. The newest day comes
// first, and so do the dearest model and conversation.
type UsageReport struct {
	Total         Total   `json:"total"`
	Days          []Total `json:"days"`
	Models        []Total `json:"models"`
	Conversations []Total `json:"conversations"`
}

// Usage reports on the charges from a time on, with days in that time's zone.
// A conversation that is not empty narrows the report to that one.
func (s *Store) Usage(from time.Time, conversation string) (UsageReport, error) {
	// Each zone's days begin on a quarter of an hour.
	const quarter = 15 * 60 * 1000
	query, args := "", []any{quarter, from.UnixMilli()}
	if conversation != "" {
		query, args = "AND conversation = ?3", append(args, conversation)
	}
	var report UsageReport
	days, models, conversations := totals{}, totals{}, totals{}
	err := s.db.Each(func(rows *sql.Rows) error {
		var t Total
		var at int64
		var model, id string
		err := rows.Scan(&at, &model, &id, &t.Calls, &t.Input, &t.Output, &t.CacheRead, &t.CacheWrite, &t.USD, &t.AssumedUSD)
		report.Total.add(t)
		days.add(time.UnixMilli(at*quarter).In(from.Location()).Format(time.DateOnly), t)
		models.add(model, t)
		conversations.add(id, t)
		return err
	}, `SELECT time / ?1, model, conversation, count(*), sum(input), sum(output), sum(cache_read), sum(cache_write), total(usd * (1 - assumed)), total(usd * assumed)
		FROM usage WHERE time >= ?2 AND input + output > 0 `+query+` GROUP BY 1, 2, 3`, args...)
	dearest := func(a, b Total) int {
		return cmp.Or(cmp.Compare(b.USD+b.AssumedUSD, a.USD+a.AssumedUSD), b.Input-a.Input, cmp.Compare(a.Name, b.Name))
	}
	report.Days = days.sorted(func(a, b Total) int { return cmp.Compare(b.Name, a.Name) })
	report.Models, report.Conversations = models.sorted(dearest), conversations.sorted(dearest)
	return report, err
}

type totals map[string]Total

func (all totals) add(name string, t Total) {
	t.Name = name
	t.add(all[name])
	all[name] = t
}

func (all totals) sorted(order func(a, b Total) int) []Total {
	list := slices.AppendSeq([]Total{}, maps.Values(all))
	slices.SortFunc(list, order)
	return list
}
