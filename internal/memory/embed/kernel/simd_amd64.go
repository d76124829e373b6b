package kernel

import "golang.org/x/sys/cpu"

// available lists the sets that this processor runs, the fastest first.
func available() []set {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return []set{plain}
	}
	sets := []set{simd("AVX-512 VNNI"), simd("AVX2"), plain}
	if !cpu.X86.HasAVX512VNNI {
		return sets[1:]
	}
	sets[0].tile, sets[0].unsigned = tileDot, true
	return sets
}
