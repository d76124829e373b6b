// Package kernel holds the arithmetic of a transformer, in assembly for amd64
// and arm64 and in plain Go for the rest.
package kernel

import "math"

const (
	// Rows is how many rows a matrix product takes at once. Row counts are multiples of it.
	Rows = 4
	// Block is how many columns Product makes at once.
	Block = 16
	// Panel is how many outputs of a Linear are stored together.
	Panel = 64
)

// A set is one processor's routines. Each wants a length that is a positive
// multiple of Block, and none checks bounds.
type set struct {
	name string
	// unsigned says that tile wants its inputs moved up by 128.
	unsigned bool
	// tile multiplies Rows rows of k bytes by one panel. Row r stands for a*steps[2r] + steps[2r+1].
	tile func(dst []float32, stride int, a []int8, k int, steps []float32, panel []byte)
	// block sets Rows by Block values of dst to the product of a and b over k terms.
	block func(dst []float32, dstStride int, a []float32, aStride int, b []float32, bStride, k int)
	// quantize sets dst to the nearest integers to x*scale + shift, each XORed with a byte of flip.
	quantize func(dst []int8, x []float32, scale, shift float32, flip uint32)
	bounds   func(x []float32) (lo, hi float32)
	// exp2 sets x to 2 to the power x*scale + shift, which must not be positive, and returns the sum.
	exp2 func(x []float32, scale, shift float32) float32
	gelu func(x []float32)
	// add adds y to x and returns the sum of x.
	add func(x, y []float32) float32
	// affine sets x to (x*scale + shift)*gain + bias.
	affine func(x, gain, bias []float32, scale, shift float32)
	dot    func(a, b []float32) float32
	dot8   func(a, b []int8) int32
}

var active = available()[0]

// Name says which instructions are in use.
func Name() string { return active.name }

// Product sets Rows rows of n values in dst to a times b, where b has k rows.
// A stride is the distance between rows, and n a multiple of Block.
func Product(dst []float32, dstStride int, a []float32, aStride int, b []float32, bStride, k, n int) {
	_, _, _ = dst[(Rows-1)*dstStride+n-1], a[(Rows-1)*aStride+k-1], b[(k-1)*bStride+n-1]
	for c := 0; c < n; c += Block {
		active.block(dst[c:], dstStride, a, aStride, b[c:], bStride, k)
	}
}

// GELU applies the Gaussian error linear unit to x, whose length is a multiple of Block.
func GELU(x []float32) { active.gelu(x) }

// Softmax sets x to weights in proportion to exp(x*scale), and returns their
// sum. The length of x is a multiple of Block.
func Softmax(x []float32, scale float32) float32 {
	_, hi := active.bounds(x)
	scale *= math.Log2E
	return active.exp2(x, scale, -hi*scale)
}

// AddNorm adds y to x and normalises the layer. The length of x is a multiple of Block.
func AddNorm(x, y, gain, bias []float32, epsilon float32) {
	n := len(x)
	mean := active.add(x, y[:n]) / float32(n)
	variance := max(active.dot(x, x)/float32(n)-mean*mean, 0)
	scale := float32(1 / math.Sqrt(float64(variance+epsilon)))
	active.affine(x, gain[:n], bias[:n], scale, -mean*scale)
}

// Dot returns the dot product of a and the start of b.
func Dot(a, b []float32) (sum float32) {
	b, whole := b[:len(a)], len(a)&^(Block-1)
	if whole > 0 {
		sum = active.dot(a[:whole], b)
	}
	return sum + dotGo(a[whole:], b[whole:])
}

// Dot8 returns the dot product of a and the start of b.
func Dot8(a, b []int8) (sum int32) {
	b, whole := b[:len(a)], len(a)&^(Block-1)
	if whole > 0 {
		sum = active.dot8(a[:whole], b)
	}
	return sum + dot8Go(a[whole:], b[whole:])
}

// Quantize fills dst so that x[i] is close to dst[i]*step.
func Quantize(dst []int8, x []float32) (step float32) {
	dst, whole := dst[:len(x)], len(x)&^(Block-1)
	var top float32
	if whole > 0 {
		lo, hi := active.bounds(x[:whole])
		top = max(-lo, hi)
	}
	for _, v := range x[whole:] {
		top = max(top, v, -v)
	}
	top = max(top, tiny)
	if whole > 0 {
		active.quantize(dst, x[:whole], 127/top, 0, 0)
	}
	quantizeGo(dst[whole:], x[whole:], 127/top, 0, 0)
	return top / 127
}

// tiny keeps the step of an all-zero row from being zero.
const tiny = 1e-20
