//go:build amd64 || arm64

package kernel

// simd is what every fast processor of the architecture runs: AVX2 with FMA, or NEON.
func simd(name string) set {
	return set{name, false, tileSIMD, blockSIMD, quantizeSIMD, boundsSIMD, exp2SIMD, geluSIMD, addSIMD, affineSIMD, dotSIMD, dot8SIMD}
}

// tileDot uses the instructions that sum four products of bytes: AVX-512 VNNI, or SDOT.
func tileDot(dst []float32, stride int, a []int8, k int, steps []float32, panel []byte)
func tileSIMD(dst []float32, stride int, a []int8, k int, steps []float32, panel []byte)
func blockSIMD(dst []float32, dstStride int, a []float32, aStride int, b []float32, bStride, k int)
func quantizeSIMD(dst []int8, x []float32, scale, shift float32, flip uint32)
func boundsSIMD(x []float32) (lo, hi float32)
func exp2SIMD(x []float32, scale, shift float32) float32
func geluSIMD(x []float32)
func addSIMD(x, y []float32) float32
func affineSIMD(x, gain, bias []float32, scale, shift float32)
func dotSIMD(a, b []float32) float32
func dot8SIMD(a, b []int8) int32
