package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// eachSet runs check with every set of routines that this processor has.
func eachSet(t *testing.T, check func(t *testing.T, random func(n int, spread float64) []float32)) {
	defer func(was set) { active = was }(active)
	for _, active = range available() {
		source := rand.New(rand.NewPCG(1, 2))
		t.Run(Name(), func(t *testing.T) {
			check(t, func(n int, spread float64) []float32 {
				x := make([]float32, n)
				for i := range x {
					x[i] = float32(source.NormFloat64() * spread)
				}
				return x
			})
		})
	}
}

func near(t *testing.T, what string, got float32, want, within float64) {
	t.Helper()
	if !(math.Abs(float64(got)-want) <= within) {
		t.Fatalf("%s is %g, want %g within %g", what, got, want, within)
	}
}

func exactDot(a, b []float32) (sum float64) {
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return sum
}

func TestLinearIsCloseToTheExactProduct(t *testing.T) {
	eachSet(t, func(t *testing.T, random func(int, float64) []float32) {
		for _, in := range []int{16, 48, 1536} {
			const rows, out = 2 * Rows, 2 * Panel
			weights, bias, x := random(in*out, 1/math.Sqrt(float64(in))), random(out, 1), random(rows*in, 1)
			for i := range in { // a row of zeros, a one-sided row, and a nearly constant one
				x[i], x[in+i], x[2*in+i], weights[i] = 0, max(x[in+i], 0), float32(min(i, 1)*2-1), 1/float32(in)
			}
			dst := make([]float32, rows*out+1)
			Pack(weights, bias).Apply(dst, x, in, new(Scratch))
			for i, got := range dst[:rows*out] {
				near(t, "an output", got, exactDot(x[i/out*in:][:in], weights[i%out*in:])+float64(bias[i%out]), 0.05)
			}
			near(t, "the value past the end", dst[rows*out], 0, 0)
		}
	})
}

func TestProductFollowsStrides(t *testing.T) {
	eachSet(t, func(t *testing.T, random func(int, float64) []float32) {
		for _, k := range []int{1, 7, 32} {
			a, b, dst := random(Rows*37, 1), random(k*41, 1), make([]float32, Rows*35)
			Product(dst, 35, a, 37, b, 41, k, 32)
			for at, got := range dst {
				want := 0.0
				for i := 0; i < k && at%35 < 32; i++ {
					want += float64(a[at/35*37+i] * b[i*41+at%35])
				}
				near(t, "a product", got, want, 1e-4)
			}
		}
	})
}

func TestActivationsMatchTheirDefinitions(t *testing.T) {
	eachSet(t, func(t *testing.T, random func(int, float64) []float32) {
		x := append(random(1022, 3), -1e30, 50)
		got := slices.Clone(x)
		GELU(got)
		for i, v := range x {
			near(t, "GELU", got[i], float64(v)*(1+math.Erf(float64(v)/math.Sqrt2))/2, 1e-3)
		}

		copy(got, x)
		sum, total := Softmax(got, 0.2), 0.0
		for _, v := range x {
			total += math.Exp(float64(v) * 0.2)
		}
		for i, v := range x {
			want := math.Exp(float64(v)*0.2) / total
			near(t, "softmax", got[i]/sum, want, want*1e-4+1e-12)
		}

		x, y, gain, bias := random(48, 2), random(48, 1), random(48, 1), random(48, 1)
		got = slices.Clone(x)
		AddNorm(got, y, gain, bias, 1e-12)
		var mean, variance float64
		for i := range x {
			mean += float64(x[i]+y[i]) / 48
		}
		for i := range x {
			variance += math.Pow(float64(x[i]+y[i])-mean, 2) / 48
		}
		for i := range x {
			near(t, "the norm", got[i], (float64(x[i]+y[i])-mean)/math.Sqrt(variance)*float64(gain[i])+float64(bias[i]), 1e-4)
		}
	})
}

func TestVectorsOfAnyLength(t *testing.T) {
	eachSet(t, func(t *testing.T, random func(int, float64) []float32) {
		for n := range 70 {
			a, b, qa, qb := random(n, 1), random(n, 1), make([]int8, n), make([]int8, n)
			near(t, "Dot", Dot(a, b), exactDot(a, b), 1e-4)
			step, want := Quantize(qa, a), 0.0
			Quantize(qb, b)
			for i := range a {
				near(t, "a quantised value", float32(qa[i])*step, float64(a[i]), float64(step)*0.501)
				want += float64(qa[i]) * float64(qb[i])
			}
			near(t, "Dot8", float32(Dot8(qa, qb)), want, 0)
		}
	})
}

func BenchmarkLinear(b *testing.B) {
	defer func(was set) { active = was }(active)
	layer, x, dst := Pack(make([]float32, 384*1536), make([]float32, 1536)), make([]float32, 32*384), make([]float32, 32*1536)
	for _, active = range available() {
		b.Run(Name(), func(b *testing.B) {
			var s Scratch
			for b.Loop() {
				layer.Apply(dst, x, 384, &s)
			}
		})
	}
}
