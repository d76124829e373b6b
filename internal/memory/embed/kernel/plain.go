package kernel

import "math"

var plain = set{"Go", false, tileGo, blockGo, quantizeGo, boundsGo, exp2Go, geluGo, addGo, affineGo, dotGo, dot8Go}

// geluTerms is a least-squares fit, highest power first, of P in
// Φ(t) = 1/2 + t·P(t²) for t from -4 to 4. The assembly reads it too.
var geluTerms = [9]float32{9.00837373e-11, -7.59802773e-09, 2.86919702e-07, -6.50242347e-06, 0.000100494515, -0.00114072811, 0.00989274504, -0.066425699, 0.398926965}

// exp2Terms is the Taylor series of 2^t, highest power first, for t from -1/2 to 1/2.
var exp2Terms = [6]float32{0.0013333558, 0.009618129, 0.05550411, 0.2402265, math.Ln2, 1}

func horner(terms []float32, t float32) (p float32) {
	for _, term := range terms {
		p = p*t + term
	}
	return p
}

func tileGo(dst []float32, stride int, a []int8, k int, steps []float32, panel []byte) {
	head, weights := View[float32](panel[:panelHead]), View[int8](panel[panelHead:])
	for r := range Rows {
		var sums [Panel]int32
		for i := 0; i < k; i += 4 {
			x, w := (*[4]int8)(a[r*k+i:]), (*[4 * Panel]int8)(weights[i*Panel:])
			x0, x1, x2, x3 := int32(x[0]), int32(x[1]), int32(x[2]), int32(x[3])
			for c := range sums {
				sums[c] += x0*int32(w[4*c]) + x1*int32(w[4*c+1]) + x2*int32(w[4*c+2]) + x3*int32(w[4*c+3])
			}
		}
		for c, sum := range sums {
			dst[r*stride+c] = float32(sum)*head[c]*steps[2*r] + head[Panel+c]*steps[2*r+1] + head[2*Panel+c]
		}
	}
}

func blockGo(dst []float32, dstStride int, a []float32, aStride int, b []float32, bStride, k int) {
	for r := range Rows {
		var sums [Block]float32
		for i, x := range a[r*aStride:][:k] {
			for c, y := range (*[Block]float32)(b[i*bStride:]) {
				sums[c] += x * y
			}
		}
		copy(dst[r*dstStride:], sums[:])
	}
}

func quantizeGo(dst []int8, x []float32, scale, shift float32, flip uint32) {
	for i, v := range x {
		dst[i] = int8(math.RoundToEven(float64(v*scale+shift))) ^ int8(flip)
	}
}

func boundsGo(x []float32) (lo, hi float32) {
	lo, hi = x[0], x[0]
	for _, v := range x {
		lo, hi = min(lo, v), max(hi, v)
	}
	return lo, hi
}

func exp2Go(x []float32, scale, shift float32) (sum float32) {
	for i, v := range x {
		t := max(v*scale+shift, -64)
		whole := float32(math.RoundToEven(float64(t)))
		x[i] = math.Float32frombits(math.Float32bits(horner(exp2Terms[:], t-whole)) + uint32(int32(whole)<<23))
		sum += x[i]
	}
	return sum
}

func geluGo(x []float32) {
	for i, v := range x {
		v = max(v, -4)
		t := min(v, 4)
		x[i] = v * (0.5 + t*horner(geluTerms[:], t*t))
	}
}

func addGo(x, y []float32) (sum float32) {
	for i := range x {
		x[i] += y[i]
		sum += x[i]
	}
	return sum
}

func affineGo(x, gain, bias []float32, scale, shift float32) {
	for i, v := range x {
		x[i] = (v*scale+shift)*gain[i] + bias[i]
	}
}

func dotGo(a, b []float32) (sum float32) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func dot8Go(a, b []int8) (sum int32) {
	for i, v := range a {
		sum += int32(v) * int32(b[i])
	}
	return sum
}
