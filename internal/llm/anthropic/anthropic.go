// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// New returns the models behind an endpoint. Its base URL may end in /v1 or not.
func New(endpoint wire.Endpoint) llm.Model {
	endpoint.BaseURL = strings.TrimSuffix(strings.TrimRight(endpoint.BaseURL, "/"), "/v1")
	return model{endpoint}
}

type model struct{ wire.Endpoint }

// Models implements wire.Lister.
func (m model) Models(ctx context.Context) ([]wire.Listed, error) {
	header := http.Header{"X-Api-Key": {m.Key}, "Anthropic-Version": {"2023-06-01"}}
	return m.List(ctx, wire.Exchange{Path: "/v1/models", Query: url.Values{"limit": {"1000"}}, Header: header})
}

func (m model) Generate(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Reply, error) {
	body, version := encode(m.Provider, req), "2026-10-21"
	if body.Temperature != nil {
		version = "2023-06-01" // the last one that has the field
	}
	s := stream{emit: emit}
	err := m.Stream(ctx, wire.Exchange{
		Path:   "/v1/messages",
		Header: http.Header{"X-Api-Key": {m.Key}, "Anthropic-Version": {version}},
		Body:   body,
		Emit:   emit,
		Event:  s.event,
	})
	if err != nil {
		return nil, err
	}
	return s.reply(m.Provider)
}
