package infer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/store"
)

const (
	// usualOutput is what is held for a reply with no limit of its own.
	usualOutput = 32_000
	// safeOutput is a limit that any model accepts.
	safeOutput = 4096
	// lease is how long a hold outlives a process that died.
	lease = 15 * time.Second
	// poll is how often a request that waits for others' holds looks again.
	poll = 50 * time.Millisecond
)

// A meter takes one request through the budgets and the rate limits, and charges for it.
// Before the request it holds the most that it can cost, in the store, so the
// caps hold whatever else runs in this process or another.
type meter struct {
	*Gate
	call    Call
	route   route
	rates   config.Provider
	price   Price
	budgets []budget
	charge  store.Charge

	prompt int
	// counted says that prompt comes from the tokenizer and is no guess.
	counted bool
	// ceiling is the longest reply that is wanted, and output the longest that is allowed.
	ceiling, output int
	// tightest is the budget that made output less than ceiling.
	tightest *budget
	// wait is set when the request may go ahead later, and refusal when it may not.
	wait    time.Duration
	refusal error
	release func()
}

func (g *Gate) meter(r route, call Call) *meter {
	m := &meter{Gate: g, call: call, route: r, rates: g.Settings().Providers[r.provider.Name], price: *cmp.Or(r.model.Price, &assumedPrice), release: func() {}}
	m.charge = store.Charge{Time: g.Now(), Conversation: g.Account(call.Conversation), Model: r.name, Assumed: r.model.Price == nil}
	m.budgets = g.budgets(call.Conversation, m.price)
	if call.Cap > 0 {
		m.budgets = append(m.budgets, budget{key: "task", kind: ErrTaskBudget, cap: float64(call.Cap)})
	}
	m.prompt = max(call.Request.Tokens(), call.Tokens)
	if !r.embeds {
		m.ceiling = cmp.Or(call.Request.MaxTokens, min(cmp.Or(r.model.output, r.model.Window), usualOutput))
	}
	m.output = m.ceiling
	return m
}

func (m *meter) limited() bool {
	return len(m.budgets) > 0 || m.rates.RequestsPerMinute > 0 || m.rates.TokensPerMinute > 0
}

// admit returns once the request may be sent. After that, settle must be called.
func (m *meter) admit(ctx context.Context) (err error) {
	if m.call.Guest {
		if m.budgets, err = m.forGuest(m.budgets, m.charge.Conversation); err != nil {
			return fmt.Errorf("the budget could not be checked: %w", err)
		}
	}
	for m.limited() {
		m.charge.Time = m.Now()
		var near bool
		err := m.Ledger.Reserve(&m.charge, func(ledger store.Ledger) (_ bool, err error) {
			near, err = m.decide(ledger)
			return !near && m.wait == 0 && m.refusal == nil, err
		})
		switch {
		case err != nil:
			return fmt.Errorf("the budget could not be checked: %w", err)
		case near:
			m.prompt, m.counted = max(m.call.Request.Count(), m.call.Tokens), true
		case m.refusal != nil:
			return m.refusal
		case m.wait == 0:
			m.keepHeld()
			return nil
		default:
			if m.wait > time.Second {
				m.call.retry("the rate set for "+m.route.provider.Name+" is reached", m.wait)
			}
			if err := sleep(ctx, m.wait); err != nil {
				return err
			}
		}
	}
	return nil
}

// decide fills in the hold, a wait or a refusal, unless a cap is so near that the prompt must first be counted.
func (m *meter) decide(ledger store.Ledger) (near bool, err error) {
	m.output, m.tightest, m.wait, m.refusal = m.ceiling, nil, 0, nil
	free := m.ceiling
	for i := range m.budgets {
		b := &m.budgets[i]
		if err := b.read(ledger, m.charge.Conversation); err != nil {
			return false, err
		}
		// A token is at least a byte, so no guess is out by more than four times.
		if !m.counted && b.room(b.spent, 4*m.prompt, m.price) < m.ceiling {
			return true, nil
		}
		room, least := b.room(b.spent, m.prompt, m.price), leastOutput
		if m.compresses(b) && b.spent > 0 {
			least = max(least, min(int(b.cap)/8, safeOutput)) // a summary is better than a cut answer
		}
		if room < min(least, m.ceiling) {
			m.refusal = b.refusal(m.prompt, m.call.Guest)
			return false, nil
		}
		if room < m.output {
			m.output, m.tightest = room, b
		}
		free = min(free, b.room(b.spent+b.held, m.prompt, m.price))
	}
	if m.tightest != nil && m.call.Request.MaxTokens == 0 && !m.route.takesLimit(m.prompt, m.output) {
		m.output = min(m.output, safeOutput)
	}
	if free < m.output { // running requests will give back most of what they hold
		m.wait = poll
	}
	m.charge.Usage = llm.Usage{Input: m.prompt}
	m.charge.USD = m.price.of(m.charge.Usage)
	m.charge.Held = store.Amount{Tokens: m.output, USD: (float64(m.prompt)*max(m.price.CacheWrite-m.price.Input, 0) + float64(m.output)*m.price.Output) / 1e6}
	m.charge.HeldUntil = m.charge.Time.Add(lease)
	return false, m.pace(ledger)
}

// pace makes the request wait while the last minute is full. One that is larger than a whole minute's tokens goes alone.
func (m *meter) pace(ledger store.Ledger) error {
	requests, tokens := m.rates.RequestsPerMinute, m.rates.TokensPerMinute
	if requests == 0 && tokens == 0 {
		return nil
	}
	from := m.charge.Time.Add(-time.Minute)
	minute, err := ledger.Provider(m.route.provider.Name, from)
	if requests > 0 && minute.Requests >= requests || tokens > 0 && minute.Spent.Tokens > 0 && minute.Spent.Tokens+m.prompt > tokens {
		m.wait = min(max(minute.Oldest.Sub(from), poll), time.Minute)
	}
	return err
}

// takesLimit reports whether the model is known to accept that limit on its reply.
func (r route) takesLimit(prompt, limit int) bool {
	return r.model.output >= limit && 2*prompt+limit < r.model.Window || r.provider.dialect == messages
}

// maxTokens is the limit to send, or 0 for none.
func (m *meter) maxTokens() int {
	if m.tightest != nil || len(m.budgets) > 0 && m.route.model.output > m.output && m.route.takesLimit(m.prompt, m.output) {
		return m.output
	}
	return m.call.Request.MaxTokens
}

// keepHeld renews the hold until release is called.
func (m *meter) keepHeld() {
	done, hold := make(chan struct{}), m.charge
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for tick := time.Tick(lease / 3); ; {
			select {
			case <-done:
				return
			case <-tick:
				hold.HeldUntil = m.Now().Add(lease)
				m.store(&hold)
			}
		}
	})
	m.release = func() { close(done); renewing.Wait() }
}

// store does not fail a request that is paid for already.
func (m *meter) store(charge *store.Charge) {
	if err := m.Ledger.Charge(charge); err != nil {
		slog.Error("a model call is missing from the usage", "model", charge.Model, "error", err)
	}
}

// settle charges for what the provider wrote, which is nil if it did no work,
// and completes the counts that the provider left out.
func (m *meter) settle(reply *llm.Reply) {
	m.release()
	c := &m.charge
	c.Usage, c.USD, c.Held = llm.Usage{}, 0, store.Amount{}
	if reply != nil {
		m.complete(reply)
		if c.Usage, c.USD = reply.Usage, m.price.of(reply.Usage); reply.USD != nil {
			c.USD, c.Assumed = *reply.USD, false
		}
	}
	m.store(c)
	if reply == nil || m.call.OnNotice == nil || m.call.Guest {
		return
	}
	if m.tightest != nil && reply.Stop == llm.StopLength {
		m.call.notice(fmt.Sprintf("budget.%s left room for only %d tokens of reply", m.tightest.key, m.output))
	}
	for _, b := range m.budgets {
		m.warn(b)
	}
}

// warn tells each conversation once a day that a budget is nearly spent.
func (m *meter) warn(b budget) {
	c := m.charge
	most := b.spent + b.held + b.measure(store.Amount{Tokens: c.Input + c.Output, USD: c.USD})
	if most < warnAt*b.cap || m.compresses(&b) || errors.Is(b.kind, ErrTaskBudget) {
		return
	}
	// Other requests may have ended meanwhile.
	err := m.Ledger.Reserve(&c, func(ledger store.Ledger) (bool, error) { return false, b.read(ledger, c.Conversation) })
	if err == nil && b.spent >= warnAt*b.cap && m.once(m.Today(), fmt.Sprint(b.key, b.cap, c.Conversation)) {
		m.call.notice(fmt.Sprintf("%.0f%% of %s: %s. %s", math.Floor(100*b.spent/b.cap), b.kind, b.state(b.spent), b.raise()))
	}
}

// compresses reports whether the conversation goes on from a summary when b is spent.
func (m *meter) compresses(b *budget) bool {
	return errors.Is(b.kind, ErrConversationBudget) && m.Settings().Budget.Policy == Compress
}

// complete loads the tokenizer only for a count that a cap depends on, and that
// is of a whole reply: someone who has pressed Stop should not wait for it.
func (m *meter) complete(reply *llm.Reply) {
	u, written := &reply.Usage, &llm.Request{Messages: []llm.Message{reply.Message}}
	count := (*llm.Request).Tokens
	if len(m.budgets) > 0 && reply.Stop != "" {
		count = (*llm.Request).Count
	}
	if u.Input <= 0 {
		u.Input = count(m.call.Request)
	}
	if u.Output <= 0 && (strings.TrimSpace(reply.Message.Text) != "" || len(reply.Message.Calls) > 0) {
		u.Output = count(written)
	}
	*u = llm.Usage{Input: u.Input, Output: max(u.Output, 0), CacheRead: max(u.CacheRead, 0), CacheWrite: max(u.CacheWrite, 0)}
}
