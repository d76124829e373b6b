package kernel

import "golang.org/x/sys/cpu"

// available lists the sets that this processor runs, the fastest first.
func available() []set {
	sets := []set{simd("NEON SDOT"), simd("NEON"), plain}
	if !cpu.ARM64.HasASIMDDP {
		return sets[1:]
	}
	sets[0].tile = tileDot
	return sets
}
