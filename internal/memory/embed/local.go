package embed

import (
	"context"
	"math"
)

var miniLM = spec{
	repo:     "sentence-transformers/all-MiniLM-L6-v2",
	revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
	weights:  pin{90868376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"},
	vocab:    uncased,
	shape:    shape{words: 30522, tokens: 256, layers: 6, heads: 12, width: 384, inner: 1536},
}

var msMarco = spec{
	repo:     "cross-encoder/ms-marco-MiniLM-L6-v2",
	revision: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
	weights:  pin{90870598, "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae"},
	vocab:    uncased,
	shape:    shape{words: 30522, tokens: 512, layers: 6, heads: 12, width: 384, inner: 1536, classifier: true},
}

var uncased = pin{231508, "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"}

// Local is the Embedder inside the binary: all-MiniLM-L6-v2, which reads the first 256 tokens of English text.
type Local struct{ *model }

// NewLocal returns the local embedder. It touches neither disk nor network.
func NewLocal(o Options) *Local { return &Local{newModel(miniLM, o)} }

// Name implements Embedder.
func (l *Local) Name() string { return "local/" + l.spec.id() }

// Embed implements Embedder, on all cores. A text's vector does not depend on the other texts.
func (l *Local) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	err := l.each(ctx, len(texts), func(b *bert, w *workspace, i int) {
		ids := b.vocab.single(texts[i], b.tokens)
		states, sum := b.run(w, ids, len(ids), len(ids)), make([]float32, b.width)
		for token := range ids {
			for c, v := range states[token*b.width:][:b.width] {
				sum[c] += v
			}
		}
		vectors[i] = normalize(sum)
	})
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

// A Reranker reads a question together with each passage, which ranks better
// than vectors do and costs one run of ms-marco-MiniLM-L6-v2 for each pair.
type Reranker struct{ *model }

// NewReranker returns the local reranker. It touches neither disk nor network.
func NewReranker(o Options) *Reranker { return &Reranker{newModel(msMarco, o)} }

// Score says how well each passage answers query, from about -11 (unrelated)
// to 11. A pair is cut to 512 tokens.
func (r *Reranker) Score(ctx context.Context, query string, passages []string) ([]float32, error) {
	scores := make([]float32, len(passages))
	err := r.each(ctx, len(passages), func(b *bert, w *workspace, i int) {
		ids, second := b.vocab.pair(query, passages[i], b.tokens)
		first := b.run(w, ids, second, 1)
		scores[i] = b.verdictBias[0]
		for c, weight := range b.verdict {
			scores[i] += weight * float32(math.Tanh(float64(Dot(first, b.pooler[c*b.width:])+b.poolerBias[c])))
		}
	})
	if err != nil {
		return nil, err
	}
	return scores, nil
}
