package kernel

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

// A Linear is a dense layer with 8-bit weights, in the order that the tile
// routines read them. Each panel starts with three lists of Panel floats (the
// outputs' steps, sums of weights and biases); then come, for each four
// inputs, every output's four weights.
type Linear []byte

const panelHead = 3 * Panel * 4

// LinearSize is the length of a Linear.
func LinearSize(in, out int) int { return out / Panel * (panelHead + in*Panel) }

// hadamard is an orthogonal matrix whose entries all have the same size.
var hadamard = func() (h [Block * Block]float32) {
	for i := range h {
		h[i] = 0.25 - 0.5*float32(bits.OnesCount(uint(i/Block&i))%2)
	}
	return h
}()

// spread rotates each Block of values of x into dst. Done to both weights and
// inputs, this keeps their products, and shares out the few huge values of a
// BERT that would otherwise leave the rest only a handful of the 256 steps.
func spread(dst, x []float32) []float32 {
	for at := 0; at < len(x); at += Rows * Block {
		active.block(dst[at:at+Rows*Block], Block, x[at:at+Rows*Block], Block, hadamard[:], Block, Block)
	}
	return dst[:len(x)]
}

// Pack makes a Linear from one row of weights for each bias. The number of
// inputs is a multiple of Block, and of outputs a multiple of Panel.
func Pack(weights, bias []float32) Linear {
	in := len(weights) / len(bias)
	packed, row := make(Linear, LinearSize(in, len(bias))), make([]int8, in)
	weights = spread(make([]float32, len(weights)), weights)
	for out := range bias {
		panel, c := packed[LinearSize(in, out):], out%Panel
		step, sum := Quantize(row, weights[out*in:][:in]), 0
		for i, w := range row {
			panel[panelHead+i/4*4*Panel+c*4+i%4] = byte(w)
			sum += int(w)
		}
		head := View[float32](panel[:panelHead])
		head[c], head[Panel+c], head[2*Panel+c] = step, step*float32(sum), bias[out]
	}
	return packed
}

// Scratch is the working memory of Apply. The zero value is ready to use.
type Scratch struct {
	bytes  []int8
	steps  []float32
	spread []float32
}

// Apply sets the start of dst to the layer's outputs for the rows of x, each of in values.
func (l Linear) Apply(dst, x []float32, in int, s *Scratch) {
	rows, size := len(x)/in, LinearSize(in, Panel)
	out := len(l) / size * Panel
	_ = dst[rows*out-1]
	s.bytes, s.steps = slices.Grow(s.bytes[:0], len(x))[:len(x)], s.steps[:0]
	s.spread = slices.Grow(s.spread[:0], Rows*in)[:Rows*in]
	var flip uint32
	var lift float32
	if active.unsigned {
		flip, lift = 0x80808080, 128
	}
	// Each row has its own range, so that one token's outliers cost the others nothing.
	for r := range rows {
		if r%Rows == 0 {
			spread(s.spread, x[r*in:][:Rows*in])
		}
		row := s.spread[r%Rows*in:][:in]
		lo, hi := active.bounds(row)
		step := max(max(hi, 0)-min(lo, 0), tiny) / 253
		middle := float32(math.RoundToEven(float64((hi + lo) / 2 / step))) // whole, so that zero stays exact
		active.quantize(s.bytes[r*in:], row, 1/step, -middle, flip)
		s.steps = append(s.steps, step, (middle-lift)*step)
	}
	for c := 0; c < out; c += Panel {
		panel := l[c/Panel*size:][:size]
		for r := 0; r+Rows <= rows; r += Rows {
			active.tile(dst[r*out+c:], out, s.bytes[r*in:], in, s.steps[2*r:], panel)
		}
	}
}

// View returns the same memory as values of another type, in the machine's byte order.
func View[To, From byte | int8 | uint32 | float32](from []From) []To {
	size := len(from) * int(unsafe.Sizeof(From(0))) / int(unsafe.Sizeof(To(0)))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), size)
}
