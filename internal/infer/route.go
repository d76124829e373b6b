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
	model    Model
	// own is set for an embedder's model, which has no provider or endpoint.
	own      llm.Model
	provider Provider
	endpoint wire.Endpoint
	// embeds is set when the model is asked for vectors.
	embeds bool
}

// Check reports what is missing before model can be called. It uses no network.
func (g *Gate) Check(model string) error {
	r, err := g.route(model)
	if err == nil && r.own == nil && r.provider.Name == Managed {
		if _, err := g.Local.Weights(r.id); err != nil {
			return fmt.Errorf("%s: %w", model, err)
		}
	}
	return err
}

// baseURL is the provider's address, which is empty if the owner has yet to give it.
func (g *Gate) baseURL(p Provider) string {
	return cmp.Or(g.Settings().Providers[p.Name].BaseURL, p.BaseURL)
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
		return route{name: model, id: id, model: g.Model(model), own: own, provider: Provider{Name: prefix}}, nil
	}
	provider, ok := ProviderNamed(prefix)
	if !ok {
		names := slices.Sorted(maps.Keys(g.Models))
		for _, p := range providers {
			names = append(names, p.Name)
		}
		return route{}, fmt.Errorf("%s: no provider is named %q. Choose from %s; custom reaches any Chat Completions server", model, prefix, strings.Join(names, ", "))
	}
	facts := g.Model(model)
	endpoint := wire.Endpoint{
		Provider: prefix, BaseURL: g.baseURL(provider), Key: strings.TrimSpace(g.Env(provider.KeyVar)),
		Quirks: provider.quirks, APIVersion: g.Settings().Providers[prefix].APIVersion, Window: facts.Window,
	}
	provider.dialect = provider.dialectFor(id, endpoint, g.Settings().Providers[prefix].API)
	switch {
	case prefix == Managed:
	case endpoint.BaseURL == "":
		return route{}, fmt.Errorf("%s: its server has no address. Set WEFT_BASE_URL, or run `weft config set providers.%s.baseUrl URL`", model, prefix)
	case endpoint.Key == "" && !provider.Local:
		return route{}, fmt.Errorf("%s: there is no key for %s. Save one with `weft secret set %s`", model, provider.Label, provider.KeyVar)
	case strings.ContainsFunc(endpoint.Key, func(r rune) bool { return r < ' ' || r > '~' }):
		return route{}, fmt.Errorf("%s: the key holds a line break or another stray character. Save it again with `weft secret set %s`", model, provider.KeyVar)
	}
	return route{name: model, id: id, model: facts, provider: provider, endpoint: endpoint}, nil
}

// dialectFor chooses between OpenAI's two APIs, unless the owner has. Responses
// is for the models that reason, some of which take tools in no other way.
func (p Provider) dialectFor(model string, e wire.Endpoint, chosen string) dialect {
	reasons := llm.ByPrefix[bool]{{Prefixes: []string{"gpt-3", "gpt-4", "chatgpt-"}}, {Prefixes: []string{"gpt-", "o1", "o3", "o4", "codex"}, Value: true}}
	switch {
	case p.dialect != chat && p.dialect != responses:
		return p.dialect
	case chosen == "responses":
		return responses
	case chosen == "chat" || !reasons.For(model) || e.APIVersion != "" || strings.Contains(e.BaseURL, "api-version="):
		return chat
	}
	return p.dialect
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
	if r.provider.Name == Managed && !errors.As(err, new(*llm.Error)) { // the server did not start, and says what to do
		return fmt.Errorf("%s: %w", r.name, err)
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
	case r.own != nil || r.provider.Name == Managed || is(llm.ErrBusy) || is(llm.ErrCut):
		return "Try again in a moment"
	case is(llm.ErrAuth):
		return fmt.Sprintf("Save a valid key with `weft secret set %s`; one set in the environment overrides it", r.provider.KeyVar)
	case is(llm.ErrUnreachable) && r.provider.Local:
		return fmt.Sprintf("Check that the server at %s is running, then try again", r.address())
	case is(llm.ErrUnreachable):
		return fmt.Sprintf("Check the connection to %s, then try again", r.address())
	case is(llm.ErrNoModel) && r.provider.dialect == ollamaChat:
		return fmt.Sprintf("Get it with `ollama pull %s`, or choose one from `weft models ollama`", r.id)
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
