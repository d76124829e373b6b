package infer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/ollama"
	"example.com/weft/internal/llm/openai"
	"example.com/weft/internal/text"
)

// Gemini takes 100 texts a request; OpenAI takes 8,192 tokens a text and
// 300,000 a request. A token is at least a byte.
const (
	batchTexts = 100
	batchBytes = 250_000
	textBytes  = 8000
	// fewestBytes fits the window of any embedding model.
	fewestBytes = 250
)

// embeddingModels lists the choices for "auto", the preferred one first.
var embeddingModels = []string{"openai/text-embedding-3-small", "gemini/gemini-embedding-001"}

// EmbeddingModel names an embedding model whose provider has a key, or returns "".
func (g *Gate) EmbeddingModel() string {
	for _, model := range embeddingModels {
		if _, err := g.embeddingRoute(model); err == nil {
			return model
		}
	}
	return ""
}

func (g *Gate) embeddingRoute(model string) (route, error) {
	r, err := g.route(model)
	if err == nil && (r.own != nil || r.provider.dialect == messages || r.provider.Name == Managed) {
		err = fmt.Errorf("%s: this provider has no embeddings. Set memory.embeddings to local, or to a model such as %s", model, embeddingModels[0])
	}
	if r.provider.dialect == ollamaChat {
		r.endpoint.BaseURL = ollama.Root(r.endpoint.BaseURL) + "/v1"
	}
	r.embeds = true
	return r, err
}

// Embed returns the provider's vector for each text, or for its start if it
// is too long for the model. Errors are as for Generate.
func (g *Gate) Embed(ctx context.Context, model string, texts []string) ([][]float32, error) {
	r, err := g.embeddingRoute(model)
	if err != nil {
		return nil, err
	}
	r.endpoint.Client = g.Client(r.endpoint.BaseURL)
	vectors := make([][]float32, 0, len(texts))
	for limit := textBytes; len(vectors) < len(texts); {
		batch := nextBatch(texts[len(vectors):], limit)
		call := Call{Request: &llm.Request{System: strings.Join(batch, "\n")}} // for its size
		_, err := g.persist(ctx, r, call, func(ctx context.Context, _ int, alive func()) (*llm.Reply, error) {
			some, tokens, err := openai.Embed(ctx, r.endpoint, r.id, batch, alive)
			if err != nil {
				return nil, err
			}
			vectors = append(vectors, some...)
			return &llm.Reply{Stop: llm.StopEnd, Usage: llm.Usage{Input: tokens}}, nil
		})
		if longest := len(slices.MaxFunc(batch, func(a, b string) int { return len(a) - len(b) })); errors.Is(err, llm.ErrOverflow) && longest > fewestBytes {
			limit = longest / 2
		} else if err != nil {
			return nil, err
		}
	}
	return vectors, nil
}

// nextBatch returns as many of the first texts as one request takes, each cut to limit bytes.
func nextBatch(texts []string, limit int) (batch []string) {
	size := 0
	for _, whole := range texts[:min(len(texts), batchTexts)] {
		start := text.Head(whole, limit)
		if size += len(start); size > batchBytes {
			break
		}
		batch = append(batch, start)
	}
	return batch
}
