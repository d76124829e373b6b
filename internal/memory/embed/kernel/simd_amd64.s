#include "textflag.h"

#define SPLAT(bits, x, y) MOVL $bits, AX; VMOVD AX, x; VPBROADCASTD x, y
#define ZERO4(a, b, c, d) VXORPS a, a, a; VXORPS b, b, b; VXORPS c, c, c; VXORPS d, d, d

// FOLD reduces y, whose low half is x, to one value in x. It spoils X15.
#define FOLD(op, y, x) \
	VEXTRACTF128 $1, y, X15; op X15, x, x; \
	VPERMILPS $0x4e, x, X15; op X15, x, x; \
	VPERMILPS $0xb1, x, X15; op X15, x, x

#define VNNI_ROW(src, a, b, c, d) \
	VPBROADCASTD src, Z20; \
	VPDPBUSD Z16, Z20, a; VPDPBUSD Z17, Z20, b; VPDPBUSD Z18, Z20, c; VPDPBUSD Z19, Z20, d

// FINISH turns the integer sums into outputs, by the panel's head at DX, and stores them.
#define FINISH(sums, at, step, offset, t) \
	VCVTDQ2PS sums, sums; VMULPS at(DX), sums, sums; \
	VMOVUPS (512+at)(DX), t; VFMADD231PS (256+at)(DX), offset, t; \
	VFMADD231PS sums, step, t; VMOVUPS t, at(DI)

#define VNNI_STORE(a, b, c, d) \
	VBROADCASTSS (R9), Z16; VBROADCASTSS 4(R9), Z17; \
	FINISH(a, 0, Z16, Z17, Z18); FINISH(b, 64, Z16, Z17, Z18); \
	FINISH(c, 128, Z16, Z17, Z18); FINISH(d, 192, Z16, Z17, Z18); \
	ADDQ $8, R9; LEAQ (DI)(R8*4), DI

TEXT ·tileDot(SB), NOSPLIT, $0-112
	MOVQ dst_base+0(FP), DI
	MOVQ stride+24(FP), R8
	MOVQ a_base+32(FP), SI
	MOVQ k+56(FP), BX
	MOVQ steps_base+64(FP), R9
	MOVQ panel_base+88(FP), DX
	LEAQ 768(DX), R10
	LEAQ (BX)(BX*2), R11
	MOVQ BX, CX
	ZERO4(Y0, Y1, Y2, Y3)
	ZERO4(Y4, Y5, Y6, Y7)
	ZERO4(Y8, Y9, Y10, Y11)
	ZERO4(Y12, Y13, Y14, Y15)
	PCALIGN $64

loop:
	VMOVDQU32 (R10), Z16
	VMOVDQU32 64(R10), Z17
	VMOVDQU32 128(R10), Z18
	VMOVDQU32 192(R10), Z19
	VNNI_ROW((SI), Z0, Z1, Z2, Z3)
	VNNI_ROW((SI)(BX*1), Z4, Z5, Z6, Z7)
	VNNI_ROW((SI)(BX*2), Z8, Z9, Z10, Z11)
	VNNI_ROW((SI)(R11*1), Z12, Z13, Z14, Z15)
	ADDQ $256, R10
	ADDQ $4, SI
	SUBQ $4, CX
	JG   loop
	VNNI_STORE(Z0, Z1, Z2, Z3)
	VNNI_STORE(Z4, Z5, Z6, Z7)
	VNNI_STORE(Z8, Z9, Z10, Z11)
	VNNI_STORE(Z12, Z13, Z14, Z15)
	VZEROUPPER
	RET

// VPMADDUBSW wants one side unsigned, so the weights in Y8 and Y9 give their
// signs to the inputs, and Y10 and Y11 hold their magnitudes.
#define AVX_SUM(w, size, sums) \
	VPSIGNB w, Y12, Y13; VPMADDUBSW Y13, size, Y13; VPMADDWD Y14, Y13, Y13; VPADDD Y13, sums, sums

#define AVX_ROW(src, a, b) VPBROADCASTD src, Y12; AVX_SUM(Y8, Y10, a); AVX_SUM(Y9, Y11, b)

#define AVX_STORE(row, a, b) \
	VBROADCASTSS (8*row)(R9), Y8; VBROADCASTSS (8*row+4)(R9), Y9; \
	FINISH(a, 0, Y8, Y9, Y10); FINISH(b, 32, Y8, Y9, Y10); \
	LEAQ (DI)(R8*4), DI

TEXT ·tileSIMD(SB), NOSPLIT, $0-112
	MOVQ stride+24(FP), R8
	MOVQ k+56(FP), BX
	MOVQ steps_base+64(FP), R9
	LEAQ (BX)(BX*2), R11
	SPLAT(0x00010001, X14, Y14)
	XORQ R12, R12 // the offset of these 16 columns

columns:
	MOVQ dst_base+0(FP), DI
	MOVQ a_base+32(FP), SI
	MOVQ panel_base+88(FP), DX
	ADDQ R12, DI
	ADDQ R12, DX
	LEAQ 768(DX), R10
	MOVQ BX, CX
	ZERO4(Y0, Y1, Y2, Y3)
	ZERO4(Y4, Y5, Y6, Y7)

loop:
	VMOVDQU (R10), Y8
	VMOVDQU 32(R10), Y9
	VPABSB  Y8, Y10
	VPABSB  Y9, Y11
	AVX_ROW((SI), Y0, Y1)
	AVX_ROW((SI)(BX*1), Y2, Y3)
	AVX_ROW((SI)(BX*2), Y4, Y5)
	AVX_ROW((SI)(R11*1), Y6, Y7)
	ADDQ    $256, R10
	ADDQ    $4, SI
	SUBQ    $4, CX
	JG      loop
	AVX_STORE(0, Y0, Y1)
	AVX_STORE(1, Y2, Y3)
	AVX_STORE(2, Y4, Y5)
	AVX_STORE(3, Y6, Y7)
	ADDQ    $64, R12
	CMPQ    R12, $256
	JL      columns
	VZEROUPPER
	RET

#define BLOCK_ROW(src, a, b) VBROADCASTSS src, Y10; VFMADD231PS Y8, Y10, a; VFMADD231PS Y9, Y10, b
#define BLOCK_STORE(a, b) VMOVUPS a, (DI); VMOVUPS b, 32(DI); LEAQ (DI)(R8*4), DI

TEXT ·blockSIMD(SB), NOSPLIT, $0-104
	MOVQ dst_base+0(FP), DI
	MOVQ dstStride+24(FP), R8
	MOVQ a_base+32(FP), SI
	MOVQ aStride+56(FP), BX
	MOVQ b_base+64(FP), DX
	MOVQ bStride+88(FP), R9
	MOVQ k+96(FP), CX
	LEAQ (BX)(BX*2), R11
	ZERO4(Y0, Y1, Y2, Y3)
	ZERO4(Y4, Y5, Y6, Y7)

loop:
	VMOVUPS (DX), Y8
	VMOVUPS 32(DX), Y9
	BLOCK_ROW((SI), Y0, Y1)
	BLOCK_ROW((SI)(BX*4), Y2, Y3)
	BLOCK_ROW((SI)(BX*8), Y4, Y5)
	BLOCK_ROW((SI)(R11*4), Y6, Y7)
	LEAQ    (DX)(R9*4), DX
	ADDQ    $4, SI
	DECQ    CX
	JG      loop
	BLOCK_STORE(Y0, Y1)
	BLOCK_STORE(Y2, Y3)
	BLOCK_STORE(Y4, Y5)
	BLOCK_STORE(Y6, Y7)
	VZEROUPPER
	RET

// NEXT moves SI on by n floats, and repeats while CX has some left.
#define NEXT(n) ADDQ $(4*n), SI; SUBQ $n, CX; JG loop

TEXT ·quantizeSIMD(SB), NOSPLIT, $0-60
	MOVQ         dst_base+0(FP), DI
	MOVQ         x_base+24(FP), SI
	MOVQ         x_len+32(FP), CX
	VBROADCASTSS scale+48(FP), Y4
	VBROADCASTSS shift+52(FP), Y5
	VBROADCASTSS flip+56(FP), Y6

loop:
	VMOVUPS      (SI), Y0
	VMOVUPS      32(SI), Y1
	VFMADD213PS  Y5, Y4, Y0
	VFMADD213PS  Y5, Y4, Y1
	VCVTPS2DQ    Y0, Y0
	VCVTPS2DQ    Y1, Y1
	VPACKSSDW    Y1, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKSSWB    X1, X0, X0
	VPSHUFD      $0xd8, X0, X0
	VPXOR        X6, X0, X0
	VMOVDQU      X0, (DI)
	ADDQ         $16, DI
	NEXT(16)
	VZEROUPPER
	RET

TEXT ·boundsSIMD(SB), NOSPLIT, $0-32
	MOVQ    x_base+0(FP), SI
	MOVQ    x_len+8(FP), CX
	VMOVUPS (SI), Y0
	VMOVAPS Y0, Y1

loop:
	VMOVUPS (SI), Y2
	VMINPS  32(SI), Y2, Y3
	VMAXPS  32(SI), Y2, Y2
	VMINPS  Y3, Y0, Y0
	VMAXPS  Y2, Y1, Y1
	NEXT(16)
	FOLD(VMINPS, Y0, X0)
	FOLD(VMAXPS, Y1, X1)
	VMOVSS  X0, lo+24(FP)
	VMOVSS  X1, hi+28(FP)
	VZEROUPPER
	RET

// TERM is one step of Horner's rule: Y2 = Y2*Y1 + the term i at DX.
#define TERM(i) VBROADCASTSS (4*i)(DX), Y3; VFMADD213PS Y3, Y1, Y2

TEXT ·exp2SIMD(SB), NOSPLIT, $0-36
	MOVQ         x_base+0(FP), SI
	MOVQ         x_len+8(FP), CX
	VBROADCASTSS scale+24(FP), Y4
	VBROADCASTSS shift+28(FP), Y5
	LEAQ         ·exp2Terms(SB), DX
	SPLAT(0xc2800000, X6, Y6) // -64
	VXORPS       Y7, Y7, Y7

loop:
	VMOVUPS      (SI), Y1
	VFMADD213PS  Y5, Y4, Y1
	VMAXPS       Y6, Y1, Y1
	VCVTPS2DQ    Y1, Y0
	VCVTDQ2PS    Y0, Y2
	VSUBPS       Y2, Y1, Y1
	VBROADCASTSS (DX), Y2
	TERM(1); TERM(2); TERM(3); TERM(4); TERM(5)
	VPSLLD       $23, Y0, Y0
	VPADDD       Y0, Y2, Y2
	VMOVUPS      Y2, (SI)
	VADDPS       Y2, Y7, Y7
	NEXT(8)
	FOLD(VADDPS, Y7, X7)
	VMOVSS       X7, ret+32(FP)
	VZEROUPPER
	RET

TEXT ·geluSIMD(SB), NOSPLIT, $0-24
	MOVQ x_base+0(FP), SI
	MOVQ x_len+8(FP), CX
	LEAQ ·geluTerms(SB), DX
	SPLAT(0xc0800000, X5, Y5) // -4
	SPLAT(0x40800000, X6, Y6) // 4
	SPLAT(0x3f000000, X7, Y7) // 1/2

loop:
	VMAXPS       (SI), Y5, Y0
	VMINPS       Y6, Y0, Y4
	VMULPS       Y4, Y4, Y1
	VBROADCASTSS (DX), Y2
	TERM(1); TERM(2); TERM(3); TERM(4); TERM(5); TERM(6); TERM(7); TERM(8)
	VFMADD213PS  Y7, Y4, Y2
	VMULPS       Y0, Y2, Y2
	VMOVUPS      Y2, (SI)
	NEXT(8)
	VZEROUPPER
	RET

TEXT ·addSIMD(SB), NOSPLIT, $0-52
	MOVQ   x_base+0(FP), SI
	MOVQ   x_len+8(FP), CX
	MOVQ   y_base+24(FP), DX
	VXORPS Y0, Y0, Y0

loop:
	VMOVUPS (SI), Y1
	VADDPS  (DX), Y1, Y1
	VMOVUPS Y1, (SI)
	VADDPS  Y1, Y0, Y0
	ADDQ    $32, DX
	NEXT(8)
	FOLD(VADDPS, Y0, X0)
	VMOVSS  X0, ret+48(FP)
	VZEROUPPER
	RET

TEXT ·affineSIMD(SB), NOSPLIT, $0-80
	MOVQ         x_base+0(FP), SI
	MOVQ         x_len+8(FP), CX
	MOVQ         gain_base+24(FP), DX
	MOVQ         bias_base+48(FP), BX
	VBROADCASTSS scale+72(FP), Y4
	VBROADCASTSS shift+76(FP), Y5

loop:
	VMOVUPS     (SI), Y0
	VMOVUPS     (BX), Y1
	VFMADD213PS Y5, Y4, Y0
	VFMADD231PS (DX), Y0, Y1
	VMOVUPS     Y1, (SI)
	ADDQ        $32, DX
	ADDQ        $32, BX
	NEXT(8)
	VZEROUPPER
	RET

TEXT ·dotSIMD(SB), NOSPLIT, $0-52
	MOVQ a_base+0(FP), SI
	MOVQ a_len+8(FP), CX
	MOVQ b_base+24(FP), DX
	ZERO4(Y0, Y1, Y2, Y3)

loop:
	VMOVUPS     (SI), Y2
	VMOVUPS     32(SI), Y3
	VFMADD231PS (DX), Y2, Y0
	VFMADD231PS 32(DX), Y3, Y1
	ADDQ        $64, DX
	NEXT(16)
	VADDPS      Y1, Y0, Y0
	FOLD(VADDPS, Y0, X0)
	VMOVSS      X0, ret+48(FP)
	VZEROUPPER
	RET

TEXT ·dot8SIMD(SB), NOSPLIT, $0-52
	MOVQ  a_base+0(FP), SI
	MOVQ  a_len+8(FP), CX
	MOVQ  b_base+24(FP), DX
	VPXOR Y0, Y0, Y0
	XORQ  AX, AX
	PCALIGN $32

loop:
	VPMOVSXBW (SI)(AX*1), Y1
	VPMOVSXBW (DX)(AX*1), Y2
	VPMADDWD  Y1, Y2, Y1
	VPADDD    Y1, Y0, Y0
	ADDQ      $16, AX
	CMPQ      AX, CX
	JL        loop
	FOLD(VPADDD, Y0, X0)
	VMOVSS    X0, ret+48(FP)
	VZEROUPPER
	RET
