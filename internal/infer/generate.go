package infer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/spoken"
	"example.com/weft/internal/llm/wire"
)

// Generate returns the whole reply of the model, or of the first fallback that
// gives one. Its error is ctx's own, or a message for the owner that wraps the
// kinds of failure.
func (g *Gate) Generate(ctx context.Context, call Call) (*llm.Reply, error) {
	if err := g.Check(call.Model); err != nil {
		return nil, err
	}
	for {
		reply, err := g.chain(ctx, call)
		if err == nil || !g.Settings().Retry.Persistent || !passing(err) || errors.Is(err, llm.ErrOverflow) || errors.Is(err, llm.ErrThinking) {
			return reply, err
		}
		wait := max(min(time.Duration(g.Settings().Retry.WaitMs)*time.Millisecond<<g.Settings().Retry.Attempts, maxWait), retryAfter(err), poll)
		call.retry(err.Error(), wait)
		if err := sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// chain tries each model in turn. One that has just failed goes last, so that
// not every step of a turn waits for it.
func (g *Gate) chain(ctx context.Context, call Call) (*llm.Reply, error) {
	var fresh, resting []string
	for _, name := range append([]string{call.Model}, g.Settings().Fallback...) {
		switch {
		case name == "" || slices.Contains(fresh, name) || slices.Contains(resting, name):
		case g.traitsOf(name).restUntil.Load() > g.Now().UnixMilli():
			resting = append(resting, name)
		default:
			fresh = append(fresh, name)
		}
	}
	var failures error
	for _, name := range append(fresh, resting...) {
		if failures != nil {
			call.retry(fmt.Sprintf("%v. Next is %s", failures, name), 0)
		}
		reply, err := g.adapt(ctx, name, call)
		switch {
		case err == nil:
			if reply.Model = name; name != call.Model {
				call.notice(fmt.Sprintf("%s answered, since %s could not", name, call.Model))
			}
			return reply, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case failures == nil:
			failures = err
		default:
			failures = fmt.Errorf("%w. Then %w", failures, err)
		}
		if errors.Is(err, llm.ErrOverflow) || errors.Is(err, llm.ErrThinking) || errors.Is(err, ErrConversationBudget) {
			break // the caller can mend these
		}
		if passing(err) {
			g.traitsOf(name).restUntil.Store(g.Now().Add(max(maxWait, retryAfter(err))).UnixMilli())
		}
	}
	return nil, failures
}

// adapt asks one model, and asks again without the tools or the images if it refuses them.
func (g *Gate) adapt(ctx context.Context, name string, call Call) (*llm.Reply, error) {
	r, err := g.route(name)
	if err != nil {
		return nil, err
	}
	req, traits := *call.Request, g.traitsOf(name)
	req.Model, call.Model, call.Request = r.id, name, &req
	for blind, inWords := false, false; ; {
		reply, err := g.persist(ctx, r, call, func(ctx context.Context, maxTokens int, alive func()) (*llm.Reply, error) {
			return g.ask(ctx, r, call, maxTokens, alive)
		})
		switch {
		case errors.Is(err, llm.ErrNoTools) && !inWords && r.speaks() && g.Settings().Models[name].Tools != "native":
			inWords = true
			traits.NoTools.Store(true)
		case errors.Is(err, llm.ErrRequest) && slices.ContainsFunc(req.Messages, func(m llm.Message) bool { return len(m.Images) > 0 }):
			req.Messages, blind = withoutImages(req.Messages), true
		default:
			if blind && err == nil {
				call.notice(name + " refused the images, and answered without them")
			}
			return reply, err
		}
		call.retry(err.Error(), 0)
	}
}

func withoutImages(messages []llm.Message) []llm.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		if m := &messages[i]; len(m.Images) > 0 {
			m.Text, m.Images = m.Text+"\n[An image was here, which you cannot see.]", nil
		}
	}
	return messages
}

// speaks reports whether the model may be an open one, which writes reasoning and calls in its text.
func (r route) speaks() bool {
	return r.own == nil && r.provider.dialect != messages && !r.endpoint.Has(wire.OpenAIModels)
}

// ask is a request for a reply.
func (g *Gate) ask(ctx context.Context, r route, call Call, maxTokens int, alive func()) (*llm.Reply, error) {
	if r.provider.dialect == ollamaChat && call.Request.Tokens() > r.model.Window { // older versions would drop its start, unasked
		return nil, &llm.Error{Kind: llm.ErrOverflow}
	}
	model := r.own
	if model == nil {
		release, err := g.connect(ctx, &r)
		if err != nil {
			return nil, err
		}
		defer release()
		model = r.provider.dialect.open(r.endpoint)
	}
	if r.speaks() {
		model = spoken.Model{Model: model, Habits: g.habits(ctx, r), Withdraw: func() { call.retry("", 0) }}
	}
	req := *call.Request
	req.MaxTokens = maxTokens
	var written strings.Builder
	reply, err := model.Generate(ctx, &req, func(delta llm.Delta) {
		alive()
		written.WriteString(delta.Thinking + delta.Text)
		if call.OnDelta != nil && delta != (llm.Delta{}) {
			call.OnDelta(delta)
		}
	})
	switch {
	case err == nil && reply == nil:
		return nil, &llm.Error{Kind: llm.ErrReply, Detail: "the back end returned neither a reply nor an error"}
	case err == nil:
		return reply, nil
	case written.Len() > 0 || ctx.Err() != nil || errors.Is(err, llm.ErrCut): // providers charge for these
		return &llm.Reply{Message: llm.Message{Text: written.String()}}, err
	}
	return nil, err
}

// connect gives the route its client, and first its server if that is Weft's to start.
func (g *Gate) connect(ctx context.Context, r *route) (release func(), err error) {
	release = func() {}
	if r.provider.Name == Managed {
		if r.endpoint.BaseURL, r.endpoint.Key, release, err = g.Local.Serve(ctx, r.id, r.model.Window); err != nil {
			return nil, err
		}
	}
	r.endpoint.Client = g.Client(r.endpoint.BaseURL)
	return release, nil
}

// habits returns what is known of an open model. llama.cpp does not refuse
// tools that the model's template has no place for, so it is asked.
func (g *Gate) habits(ctx context.Context, r route) *spoken.Habits {
	traits := g.traitsOf(r.name)
	if tools := g.Settings().Models[r.name].Tools; tools != "" {
		traits.NoTools.Store(tools == "text")
	} else if (r.provider.Name == "llamacpp" || r.provider.Name == Managed) && !traits.probed.Load() {
		if template := properties(ctx, r.endpoint).Template; template != "" {
			traits.NoTools.CompareAndSwap(false, !strings.Contains(template, "tools"))
			traits.probed.Store(true)
		}
	}
	return &traits.Habits
}
