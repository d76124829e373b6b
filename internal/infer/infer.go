// Package infer is the gate that every model call passes. It finds the
// provider, keeps to the budgets, retries what may pass, falls back, audits
// each attempt, and words a failure so that the owner knows what to do.
package infer

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/spoken"
	"example.com/weft/internal/local"
	"example.com/weft/internal/store"
)

// Options holds what a Gate works with. Local and Models may be nil.
type Options struct {
	// Settings returns the settings in force.
	Settings func() *config.Settings
	// Env returns the value of a key's variable.
	Env func(name string) string
	// Client returns the client that may reach a base URL. It is asked for
	// each call, so it should return the same one, with its connections.
	Client func(baseURL string) *http.Client
	Audit  func(store.AuditRow)
	// Ledger keeps the usage. With Private, it does not learn the conversations' ids.
	Ledger  *store.Store
	Private bool
	Now     func() time.Time
	// Local runs the Managed models.
	Local *local.Host
	// Models holds an embedder's own back ends by provider prefix. They win over built-in ones.
	Models map[string]llm.Model
}

// A Gate calls models. It is safe for concurrent use.
type Gate struct {
	Options
	seed maphash.Seed
	// traits holds a *traits for each model that was called.
	traits sync.Map

	mu sync.Mutex
	// warned holds the warnings given on the day warnedOn.
	warned   map[string]bool
	warnedOn time.Time
}

// traits is what this process has learned of a model.
type traits struct {
	spoken.Habits
	probed atomic.Bool
	// restUntil is the time, in milliseconds, until which fallbacks go first.
	restUntil atomic.Int64
}

// New returns a gate.
func New(options Options) *Gate { return &Gate{Options: options, seed: maphash.MakeSeed()} }

func (g *Gate) traitsOf(model string) *traits {
	t, _ := g.traits.LoadOrStore(model, &traits{})
	return t.(*traits)
}

func (g *Gate) alias(conversation string) string {
	return fmt.Sprintf("ephemeral-%016x", maphash.String(g.seed, conversation))
}

// once reports whether this is the day's first time for a warning.
func (g *Gate) once(day time.Time, warning string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !day.Equal(g.warnedOn) {
		g.warned, g.warnedOn = map[string]bool{}, day
	}
	first := !g.warned[warning]
	g.warned[warning] = true
	return first
}

// A Call is one step's question to a model.
type Call struct {
	// Model is provider/model. It takes the place of the request's own.
	Model        string
	Conversation string
	Request      *llm.Request
	// Cap, if set, is all the tokens that Conversation may ever use.
	Cap int
	// Guest keeps the call to a share of each budget, and their figures out of what it is told.
	Guest bool
	// Tokens is the size of the request, if the provider's earlier counts say more than its text does.
	Tokens int
	// OnDelta, if set, gets each piece of text or thinking.
	OnDelta func(llm.Delta)
	// OnRetry, if set, says that the deltas so far are void and another attempt follows the wait.
	// With no reason, they were the model's reasoning, and its answer follows.
	OnRetry func(reason string, wait time.Duration)
	// OnNotice, if set, gets what the owner should be told beside the reply.
	OnNotice func(string)
}

func (c Call) retry(reason string, wait time.Duration) {
	if c.OnRetry != nil {
		c.OnRetry(reason, wait)
	}
}

func (c Call) notice(text string) {
	if c.OnNotice != nil {
		c.OnNotice(text)
	}
}

// maxWait is the longest pause between attempts. Only a persistent call waits for a provider that asks for more.
const maxWait = time.Minute

// A request goes to a provider once, with that limit on its reply. It calls alive at
// each sign of life. Beside an error it may return the part that must be paid for.
type request func(ctx context.Context, maxTokens int, alive func()) (*llm.Reply, error)

// persist repeats send while its failure may pass. Each attempt is metered and audited.
func (g *Gate) persist(ctx context.Context, r route, call Call, send request) (*llm.Reply, error) {
	retry := g.Settings().Retry
	backoff := time.Duration(retry.WaitMs) * time.Millisecond
	for attempt := 1; ; attempt++ {
		reply, err := g.attempt(ctx, r, call, send)
		switch {
		case err == nil:
			return reply, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, ErrBudget):
			return nil, err
		case !passing(err) || attempt >= retry.Attempts || retryAfter(err) > maxWait:
			return nil, r.explain(err, attempt)
		}
		// Jitter keeps conversations that failed together from returning together.
		wait := max(backoff-rand.N(backoff/4+1), retryAfter(err))
		backoff = min(2*backoff, maxWait)
		call.retry(err.Error(), wait)
		if err := sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// attempt makes the request if the budgets allow, and gives it up when the provider goes silent.
func (g *Gate) attempt(ctx context.Context, r route, call Call, send request) (reply *llm.Reply, err error) {
	row := store.AuditRow{Time: time.Now(), Conversation: call.Conversation, Action: store.ActionInference, Name: r.name, Outcome: store.OutcomeSuccess}
	m := g.meter(r, call)
	if err := m.admit(ctx); err != nil {
		row.Action, row.Outcome, row.Reason = store.ActionBlocked, store.OutcomeBlocked, err.Error()
		g.Audit(row)
		return nil, err
	}
	defer func() { // also if an embedder's back end panics
		m.settle(reply)
		if row.Duration, row.Tokens = time.Since(row.Time), m.charge.Input+m.charge.Output; err != nil {
			row.Outcome, row.Reason = store.OutcomeError, err.Error()
		}
		g.Audit(row)
	}()

	patience := time.Duration(g.Settings().Retry.StallSeconds) * time.Second
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() {
		cancel(&llm.Error{Kind: llm.ErrCut, Detail: fmt.Sprintf("nothing arrived for %s, the limit set by retry.stallSeconds", patience)})
	})
	defer stall.Stop()
	if reply, err = send(ctx, m.maxTokens(), func() { stall.Reset(patience) }); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// passing reports whether the same request may succeed later.
func passing(err error) bool {
	return errors.Is(err, llm.ErrUnreachable) || errors.Is(err, llm.ErrCut) || errors.Is(err, llm.ErrBusy)
}

func retryAfter(err error) time.Duration {
	if failure, ok := errors.AsType[*llm.Error](err); ok {
		return failure.RetryAfter
	}
	return 0
}
