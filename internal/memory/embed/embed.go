// Package embed turns texts into vectors, with a model that runs inside the
// process or at a provider, and scores passages against a question.
package embed

import (
	"context"
	"math"

	"example.com/weft/internal/memory/embed/kernel"
)

// An Embedder places related texts near each other. It is safe for concurrent use.
type Embedder interface {
	// Name changes whenever the vectors would, so it can label stored ones.
	Name() string
	// Embed returns a vector of length 1 for each text. Of a long text it reads the start.
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// Coverage says, from 0 to 1, how much of text the model understands. It takes
// microseconds. Providers' models are taken to read every language.
func Coverage(e Embedder, text string) float64 {
	if limited, ok := e.(interface{ Coverage(string) float64 }); ok {
		return limited.Coverage(text)
	}
	return 1
}

// Dot returns the dot product of a and the start of b: for an Embedder's vectors, their cosine.
func Dot(a, b []float32) float32 { return kernel.Dot(a, b) }

// Quantize fills dst so that v[i] is close to dst[i]*step.
func Quantize(dst []int8, v []float32) (step float32) { return kernel.Quantize(dst, v) }

// Dot8 is Dot for quantised vectors. Multiply it by both of their steps.
func Dot8(a, b []int8) int32 { return kernel.Dot8(a, b) }

func normalize(v []float32) []float32 {
	if length := float32(math.Sqrt(float64(Dot(v, v)))); length > 0 {
		scale(v, 1/length)
	}
	return v
}

func scale(v []float32, by float32) {
	for i := range v {
		v[i] *= by
	}
}
