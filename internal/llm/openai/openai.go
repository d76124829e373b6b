// Package openai speaks OpenAI's two APIs: Responses, and Chat Completions, as
// do most other providers and local servers.
package openai

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// New returns the Chat Completions models behind an endpoint, whose base URL usually ends in /v1.
func New(endpoint wire.Endpoint) llm.Model { return model{endpoint} }

type model struct{ wire.Endpoint }

func (m model) Generate(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Reply, error) {
	s := stream{endpoint: m.Endpoint, emit: emit}
	endpoint, x := address(m.Endpoint, req.Model, "/chat/completions")
	x.Body, x.Emit, x.Event = encode(endpoint, req), emit, s.event
	if err := endpoint.Stream(ctx, x); err != nil {
		return nil, err
	}
	return s.reply(req.Model)
}

// Models implements wire.Lister.
func (m model) Models(ctx context.Context) ([]wire.Listed, error) {
	endpoint, x := address(m.Endpoint, "", "/models")
	return endpoint.List(ctx, x)
}

// address says where a request for a model goes, and with which headers.
// Azure's base URL may be the resource's, or any that its portal shows.
func address(e wire.Endpoint, model, path string) (wire.Endpoint, wire.Exchange) {
	base, err := url.Parse(e.BaseURL)
	if !e.Has(wire.Azure) || err != nil {
		return e, wire.Exchange{Path: path, Header: e.Bearer()}
	}
	x := wire.Exchange{Path: "/openai/v1" + path, Header: http.Header{"Api-Key": {e.Key}}}
	if version := cmp.Or(e.APIVersion, base.Query().Get("api-version")); version != "" {
		x.Path, x.Query = "/openai"+path, url.Values{"api-version": {version}}
		if model != "" {
			x.Path = "/openai/deployments/" + model + path
		}
	}
	base.Path, _, _ = strings.Cut(base.Path, "/openai")
	e.BaseURL = base.String()
	return e, x
}
