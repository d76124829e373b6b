package embed

import (
	"math"
	"slices"

	"example.com/weft/internal/memory/embed/kernel"
)

// A shape gives the sizes of a BERT. width and inner are multiples of
// kernel.Panel, a head's width of kernel.Block, and tokens of kernel.Rows.
type shape struct {
	words, tokens, layers, heads, width, inner int
	// classifier marks a model that ends in one score.
	classifier bool
}

// A bert is a view of a prepared file.
type bert struct {
	shape
	vocab            vocabulary
	wordSteps        []float32
	wordVectors      []int8
	places, segments []float32
	entry            norm
	stack            []layer

	pooler, poolerBias, verdict, verdictBias []float32
}

type layer struct {
	// project makes a token's query, key and value, side by side.
	project, merge, widen, narrow kernel.Linear
	attended, output              norm
}

type norm struct{ gain, bias []float32 }

// add adds y to x and normalises each row.
func (n norm) add(x, y []float32) {
	const epsilon = 1e-12
	for at, width := 0, len(n.gain); at < len(x); at += width {
		kernel.AddNorm(x[at:at+width], y[at:], n.gain, n.bias, epsilon)
	}
}

// A workspace is the memory of one run, kept for the next.
type workspace struct {
	states, change, mixed, wide, keys, scores []float32
	linear                                    kernel.Scratch
}

func resize(s *[]float32, n int) []float32 {
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// run returns the last states of the first wanted tokens, valid until w is
// used again. The tokens from second on belong to the second text of a pair.
func (b *bert) run(w *workspace, ids []int, second, wanted int) []float32 {
	rows := roundUp(len(ids), kernel.Rows)
	x, change := resize(&w.states, rows*b.width), resize(&w.change, rows*b.width)
	mixed, wide := resize(&w.mixed, rows*b.width), resize(&w.wide, rows*max(b.inner, 3*b.width))
	clear(x)
	for token, id := range ids {
		row, segment, step := x[token*b.width:][:b.width], b.segments, b.wordSteps[id]
		if token >= second {
			segment = segment[b.width:]
		}
		for c, v := range b.wordVectors[id*b.width:][:b.width] {
			row[c] = float32(v)*step + segment[c]
		}
	}
	b.entry.add(x, b.places)
	for i, l := range b.stack {
		l.project.Apply(wide, x, b.width, &w.linear)
		if i == len(b.stack)-1 { // no later layer looks at the other tokens
			rows = roundUp(wanted, kernel.Rows)
			x, mixed = x[:rows*b.width], mixed[:rows*b.width]
		}
		b.attend(w, mixed, wide, len(ids))
		l.merge.Apply(change, mixed, b.width, &w.linear)
		l.attended.add(x, change)
		l.widen.Apply(wide, x, b.width, &w.linear)
		kernel.GELU(wide[:rows*b.inner])
		l.narrow.Apply(change, wide[:rows*b.inner], b.inner, &w.linear)
		l.output.add(x, change)
	}
	return x[:wanted*b.width]
}

// attend fills each row of mixed with its blend of the values of n tokens.
func (b *bert) attend(w *workspace, mixed, projected []float32, n int) {
	size, stride, span := b.width/b.heads, 3*b.width, roundUp(n, kernel.Block)
	keys, scores := resize(&w.keys, size*span), resize(&w.scores, kernel.Rows*span)
	clear(keys)
	sharpness := float32(1 / math.Sqrt(float64(size)))
	for head := 0; head < b.width; head += size {
		for token := range n {
			for c, v := range projected[token*stride+b.width+head:][:size] {
				keys[c*span+token] = v
			}
		}
		for row := 0; row*b.width < len(mixed); row += kernel.Rows {
			kernel.Product(scores, span, projected[row*stride+head:], stride, keys, span, size, span)
			var sums [kernel.Rows]float32
			for r := range sums {
				line := scores[r*span:][:span]
				for padding := n; padding < span; padding++ {
					line[padding] = -1e30
				}
				sums[r] = kernel.Softmax(line, sharpness)
			}
			out := mixed[row*b.width+head:]
			kernel.Product(out, b.width, scores, span, projected[2*b.width+head:], stride, n, size)
			for r, sum := range sums {
				scale(out[r*b.width:][:size], 1/sum)
			}
		}
	}
}
