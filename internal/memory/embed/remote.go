package embed

import (
	"context"

	"example.com/weft/internal/infer"
)

// Remote returns the Embedder for a provider's model, named provider/model.
func Remote(gate *infer.Gate, model string) Embedder { return remote{gate, model} }

type remote struct {
	gate  *infer.Gate
	model string
}

func (r remote) Name() string { return r.model }

func (r remote) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, err := r.gate.Embed(ctx, r.model, texts)
	for _, vector := range vectors {
		normalize(vector)
	}
	return vectors, err
}
