// Package openai speaks OpenAI's Chat Completions API, as do most other
// providers and local servers.
package openai

import (
	"context"
	"net/http"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// New returns the models behind an endpoint, whose base URL usually ends in /v1.
func New(endpoint wire.Endpoint) llm.Model { return model{endpoint} }

type model struct{ wire.Endpoint }

func (m model) Generate(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Reply, error) {
	s := stream{emit: emit}
	err := m.Stream(ctx, wire.Exchange{Path: "/chat/completions", Header: authorized(m.Endpoint), Body: encode(m.Provider, req), Emit: emit, Event: s.event})
	if err != nil {
		return nil, err
	}
	return s.reply()
}

func authorized(endpoint wire.Endpoint) http.Header {
	header := http.Header{}
	if endpoint.Key != "" {
		header.Set("Authorization", "Bearer "+endpoint.Key)
	}
	return header
}
