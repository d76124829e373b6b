package infer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// A route leads to one model.
type route struct {
	// name is Weft's name for the model, and id the provider's.
	name, id string
	// own is set for an embedder's model, which has no provider or endpoint.
	own      llm.Model
	provider Provider
	endpoint wire.Endpoint
	// embeds is set when the model is asked for vectors.
	embeds bool
}

// Check reports what is missing before model can be called. It uses no network.
func (g *Gate) Check(model string) error {
	_, err := g.route(model)
	return err
}

// Window returns how many tokens model can take in.
func (g *Gate) Window(model string) int {
	prefix, _, _ := strings.Cut(model, "/")
	provider, _ := providerNamed(prefix)
	return cmp.Or(g.Settings().Providers[prefix].ContextWindow, windows.For(model), provider.window, defaultWindow)
}

func (g *Gate) route(model string) (route, error) {
	if model == "" {
		return route{}, errors.New("no model is set. Run `weft setup`, or set WEFT_MODEL to a name such as anthropic/claude-sonnet-5-5")
	}
	prefix, id, _ := strings.Cut(model, "/")
	if id == "" {
		return route{}, fmt.Errorf("%s: a model is named provider/model, such as anthropic/claude-sonnet-5-5", model)
	}
	if own, ok := g.Models[prefix]; ok {
		return route{name: model, id: id, own: own}, nil
	}
	provider, ok := providerNamed(prefix)
	if !ok {
		names := slices.Sorted(maps.Keys(g.Models))
		for _, p := range providers {
			names = append(names, p.Name)
		}
		return route{}, fmt.Errorf("%s: no provider is named %q. Choose from %s; custom reaches any Chat Completions server", model, prefix, strings.Join(names, ", "))
	}
	endpoint := wire.Endpoint{
		Provider: prefix,
		BaseURL:  cmp.Or(g.Settings().Providers[prefix].BaseURL, provider.BaseURL),
		Key:      strings.TrimSpace(g.Env(provider.KeyVar)),
	}
	switch {
	case endpoint.BaseURL == "":
		return route{}, fmt.Errorf("%s: its server has no address. Set WEFT_BASE_URL, or run `weft config set providers.%s.baseUrl URL`", model, prefix)
	case endpoint.Key == "" && !provider.Local:
		return route{}, fmt.Errorf("%s: there is no key for %s. Save one with `weft secret set %s`", model, provider.Label, provider.KeyVar)
	case strings.ContainsFunc(endpoint.Key, func(r rune) bool { return r < ' ' || r > '~' }):
		return route{}, fmt.Errorf("%s: the key holds a line break or another stray character. Save it again with `weft secret set %s`", model, provider.KeyVar)
	}
	return route{name: model, id: id, provider: provider, endpoint: endpoint}, nil
}

// explain words a final failure for the owner.
func (r route) explain(err error, attempts int) error {
	tries := ""
	if attempts > 1 {
		tries = fmt.Sprintf(" (tried %d times)", attempts)
	}
	if failure, ok := errors.AsType[*llm.Error](err); ok {
		trimmed := *failure
		trimmed.Detail = strings.TrimRight(trimmed.Detail, ". ")
		err = &trimmed
	}
	return fmt.Errorf("%s: %w%s. %s", r.name, err, tries, r.advice(err))
}

func (r route) advice(err error) string {
	is := func(kind error) bool { return errors.Is(err, kind) }
	switch wait := retryAfter(err); {
	case r.embeds && (is(llm.ErrOverflow) || is(llm.ErrNoModel) || is(llm.ErrRequest)):
		return fmt.Sprintf("Check that %s serves this model for embeddings; `weft config set memory.embeddings PROVIDER/MODEL` changes it", r.address())
	case is(llm.ErrOverflow):
		return "Send less, start a new conversation, or choose a model with a larger window"
	case is(llm.ErrThinking):
		return "Start a new conversation"
	case is(llm.ErrSpend):
		return "Add credit or raise the limit with the provider, or choose another model"
	case wait > 0:
		return fmt.Sprintf("Try again in %s", wait.Round(time.Second))
	case r.own != nil || is(llm.ErrBusy) || is(llm.ErrCut):
		return "Try again in a moment"
	case is(llm.ErrAuth):
		return fmt.Sprintf("Save a valid key with `weft secret set %s`; one set in the environment overrides it", r.provider.KeyVar)
	case is(llm.ErrUnreachable) && r.provider.Local:
		return fmt.Sprintf("Check that the server at %s is running, then try again", r.address())
	case is(llm.ErrUnreachable):
		return fmt.Sprintf("Check the connection to %s, then try again", r.address())
	case is(llm.ErrNoModel):
		return fmt.Sprintf("Check the base URL, %s, and the name; `weft config set model PROVIDER/MODEL` changes it", r.address())
	case is(llm.ErrReply):
		return fmt.Sprintf("Check that %s is the base URL of a model's API", r.address())
	}
	return "Check the model's settings with `weft config get`, or start a new conversation"
}

// address is the base URL without the parts that may be secret.
func (r route) address() string {
	u, err := url.Parse(r.endpoint.BaseURL)
	if err != nil {
		return "its address"
	}
	return u.Scheme + "://" + u.Host + u.Path
}
