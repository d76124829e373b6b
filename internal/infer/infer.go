// Package infer is the gate that every model call passes. It finds the
// provider, retries what may pass, audits each attempt, and words a failure so
// that the owner knows what to do.
package infer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/store"
)

// Options holds what a Gate works with. Only Models may be nil.
type Options struct {
	// Settings returns the settings in force.
	Settings func() *config.Settings
	// Env returns the value of a key's variable.
	Env func(name string) string
	// Client returns the client that may reach a base URL. It is asked for
	// each call, so it should return the same one, with its connections.
	Client func(baseURL string) *http.Client
	Audit  func(store.AuditRow)
	// Models holds an embedder's own back ends by provider prefix. They win over built-in ones.
	Models map[string]llm.Model
}

// A Gate calls models. It is safe for concurrent use.
type Gate struct{ Options }

// New returns a gate.
func New(options Options) *Gate { return &Gate{options} }

// A Call is one step's question to a model.
type Call struct {
	// Model is provider/model. It takes the place of the request's own.
	Model        string
	Conversation string
	Request      *llm.Request
	// OnDelta, if set, gets each piece of text or thinking.
	OnDelta func(llm.Delta)
	// OnRetry, if set, says that the deltas so far are void and another attempt follows the wait.
	OnRetry func(reason string, wait time.Duration)
}

// maxWait is the longest pause between attempts. A provider that asks for more is not kept waiting for.
const maxWait = time.Minute

// Generate returns the model's whole reply. Its error is ctx's own, or one
// message for the owner that wraps the kind of failure.
func (g *Gate) Generate(ctx context.Context, call Call) (*llm.Reply, error) {
	r, err := g.route(call.Model)
	if err != nil {
		return nil, err
	}
	model := r.own
	if model == nil {
		r.endpoint.Client = g.Client(r.endpoint.BaseURL)
		model = r.provider.dialect(r.endpoint)
	}
	req := *call.Request
	req.Model = r.id
	var reply *llm.Reply
	err = g.persist(ctx, r, call, func(ctx context.Context, alive func()) (tokens int, err error) {
		reply, err = model.Generate(ctx, &req, func(delta llm.Delta) {
			alive()
			if call.OnDelta != nil && delta != (llm.Delta{}) {
				call.OnDelta(delta)
			}
		})
		switch {
		case err != nil:
			return 0, err
		case reply == nil:
			return 0, &llm.Error{Kind: llm.ErrReply, Detail: "the back end returned neither a reply nor an error"}
		}
		return reply.Usage.Input + reply.Usage.Output, nil
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// A request goes to a provider once. It calls alive at each sign of life, and returns the tokens that it used.
type request func(ctx context.Context, alive func()) (tokens int, err error)

// persist repeats send while its failure may pass, and audits each attempt.
func (g *Gate) persist(ctx context.Context, r route, call Call, send request) error {
	retry := g.Settings().Retry
	backoff := time.Duration(retry.WaitMs) * time.Millisecond
	for attempt := 1; ; attempt++ {
		began := time.Now()
		tokens, err := send.within(ctx, time.Duration(retry.StallSeconds)*time.Second)
		g.audit(call, began, tokens, err)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !passing(err) || attempt >= retry.Attempts || retryAfter(err) > maxWait:
			return r.explain(err, attempt)
		}
		// Jitter keeps conversations that failed together from returning together.
		wait := max(backoff-rand.N(backoff/4+1), retryAfter(err))
		backoff = min(2*backoff, maxWait)
		if call.OnRetry != nil {
			call.OnRetry(err.Error(), wait)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// within makes the request, and gives it up when the provider goes silent.
func (send request) within(ctx context.Context, patience time.Duration) (tokens int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() {
		cancel(&llm.Error{Kind: llm.ErrCut, Detail: fmt.Sprintf("nothing arrived for %s, the limit set by retry.stallSeconds", patience)})
	})
	defer stall.Stop()
	if tokens, err = send(ctx, func() { stall.Reset(patience) }); err != nil && ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return tokens, err
}

func (g *Gate) audit(call Call, began time.Time, tokens int, err error) {
	row := store.AuditRow{Time: began, Duration: time.Since(began), Conversation: call.Conversation, Action: store.ActionInference, Name: call.Model}
	if err != nil {
		row.Outcome, row.Reason = store.OutcomeError, err.Error()
	} else {
		row.Outcome, row.Tokens = store.OutcomeSuccess, tokens
	}
	g.Audit(row)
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
