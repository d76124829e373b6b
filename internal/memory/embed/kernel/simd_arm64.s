#include "textflag.h"

// Go's assembler lacks most vector arithmetic, so these are encoded by hand.
// They take register numbers, the destination first, and work on four floats
// or 32-bit integers unless noted.
#define OP(code, d, n, m) WORD $(code | ((m)<<16) | ((n)<<5) | (d))
#define ADDF(d, n, m) OP(0x4e20d400, d, n, m)
#define SUBF(d, n, m) OP(0x4ea0d400, d, n, m)
#define MULF(d, n, m) OP(0x6e20dc00, d, n, m)
#define MLAF(d, n, m) OP(0x4e20cc00, d, n, m)
#define MAXF(d, n, m) OP(0x4e20f400, d, n, m)
#define MINF(d, n, m) OP(0x4ea0f400, d, n, m)
#define MAXALL(d) OP(0x6e30f800, d, d, 0)
#define MINALL(d) OP(0x6eb0f800, d, d, 0)
#define SUMALL(d) OP(0x6e20d400, d, d, d); OP(0x6e20d400, d, d, d)
#define TOFLOAT(d, n) OP(0x4e21d800, d, n, 0)
#define TOINT(d, n) OP(0x4e21a800, d, n, 0)
#define CLEAR(d) OP(0x6e201c00, d, d, d)
#define CLEAR4(d) CLEAR(d); CLEAR(d+1); CLEAR(d+2); CLEAR(d+3)

// SDOT adds the products of each four signed bytes to a lane of d.
#define SDOT(d, n, m) OP(0x4e809400, d, n, m)

// LONGDOT is SDOT as SMULL, SMULL2, ADDP and SADALP. One side must not hold -128. It spoils V28 and V29.
#define LONGDOT(d, n, m) \
	OP(0x0e20c000, 28, n, m); OP(0x4e20c000, 29, n, m); OP(0x4e60bc00, 28, 28, 29); OP(0x4e606800, d, 28, 0)

// ROW adds the next four bytes at src times V16 to V19 into four registers from d.
#define ROW(op, src, d) \
	VLD1R.P 4(src), [V20.S4]; op(d, 16, 20); op(d+1, 17, 20); op(d+2, 18, 20); op(d+3, 19, 20)

// STEP does a ROW for each of the rows at R4 to R7, with the 64 bytes at R8; R9 leads to the next.
#define STEP(op) \
	VLD1 (R8), [V16.S4, V17.S4, V18.S4, V19.S4]; ADD R9, R8; \
	ROW(op, R4, 0); ROW(op, R5, 4); ROW(op, R6, 8); ROW(op, R7, 12)

#define START CLEAR4(0); CLEAR4(4); CLEAR4(8); CLEAR4(12); ADD R3, R4, R5; ADD R3, R5, R6; ADD R3, R6, R7

#define SCALE(d, i) TOFLOAT(d+i, d+i); MULF(d+i, d+i, 16+i); MULF(d+i, d+i, 28); MLAF(d+i, 20+i, 29); ADDF(d+i, d+i, 24+i)
#define FINISH(d) VLD2R.P 8(R12), [V28.S4, V29.S4]; SCALE(d, 0); SCALE(d, 1); SCALE(d, 2); SCALE(d, 3)

// STORE writes the four rows of results to R13, R1 floats apart.
#define STORE \
	VST1 [V0.S4, V1.S4, V2.S4, V3.S4], (R13); ADD R1<<2, R13; \
	VST1 [V4.S4, V5.S4, V6.S4, V7.S4], (R13); ADD R1<<2, R13; \
	VST1 [V8.S4, V9.S4, V10.S4, V11.S4], (R13); ADD R1<<2, R13; \
	VST1 [V12.S4, V13.S4, V14.S4, V15.S4], (R13)

// TILE works through the panel at R11 in four runs of 16 columns.
#define TILE(op) \
	MOVD $256, R9; MOVD $4, R15; \
columns: \
	MOVD R2, R4; MOVD R3, R14; ADD $768, R11, R8; START; \
loop: \
	STEP(op); SUBS $4, R14; BGT loop; \
	VLD1 (R11), [V16.S4, V17.S4, V18.S4, V19.S4]; ADD $256, R11, R8; \
	VLD1 (R8), [V20.S4, V21.S4, V22.S4, V23.S4]; ADD $512, R11, R8; \
	VLD1 (R8), [V24.S4, V25.S4, V26.S4, V27.S4]; \
	MOVD R10, R12; FINISH(0); FINISH(4); FINISH(8); FINISH(12); \
	MOVD R0, R13; STORE; \
	ADD $64, R0; ADD $64, R11; SUBS $1, R15; BGT columns

TEXT ·tileDot(SB), NOSPLIT, $0-112
	MOVD dst_base+0(FP), R0
	MOVD stride+24(FP), R1
	MOVD a_base+32(FP), R2
	MOVD k+56(FP), R3
	MOVD steps_base+64(FP), R10
	MOVD panel_base+88(FP), R11
	TILE(SDOT)
	RET

TEXT ·tileSIMD(SB), NOSPLIT, $0-112
	MOVD dst_base+0(FP), R0
	MOVD stride+24(FP), R1
	MOVD a_base+32(FP), R2
	MOVD k+56(FP), R3
	MOVD steps_base+64(FP), R10
	MOVD panel_base+88(FP), R11
	TILE(LONGDOT)
	RET

TEXT ·blockSIMD(SB), NOSPLIT, $0-104
	MOVD dst_base+0(FP), R13
	MOVD dstStride+24(FP), R1
	MOVD a_base+32(FP), R4
	MOVD aStride+56(FP), R3
	MOVD b_base+64(FP), R8
	MOVD bStride+88(FP), R9
	MOVD k+96(FP), R14
	LSL  $2, R3
	LSL  $2, R9
	START

loop:
	STEP(MLAF)
	SUBS $1, R14
	BGT  loop
	STORE
	RET

#define NEXT(n) SUBS $n, R1; BGT loop
#define SPLAT(bits, v) MOVW $bits, R5; VDUP R5, v

TEXT ·quantizeSIMD(SB), NOSPLIT, $0-60
	MOVD  dst_base+0(FP), R2
	MOVD  x_base+24(FP), R0
	MOVD  x_len+32(FP), R1
	MOVWU scale+48(FP), R3
	MOVWU shift+52(FP), R4
	MOVWU flip+56(FP), R5
	VDUP  R3, V4.S4
	VDUP  R4, V5.S4
	VDUP  R5, V6.S4

loop:
	VLD1.P 32(R0), [V2.S4, V3.S4]
	VMOV   V5.B16, V0.B16
	VMOV   V5.B16, V1.B16
	MLAF(0, 2, 4); MLAF(1, 3, 4); TOINT(0, 0); TOINT(1, 1)
	VUZP1  V1.H8, V0.H8, V0.H8
	VUZP1  V0.B16, V0.B16, V0.B16
	VEOR   V6.B8, V0.B8, V0.B8
	VST1.P [V0.B8], 8(R2)
	NEXT(8)
	RET

TEXT ·boundsSIMD(SB), NOSPLIT, $0-32
	MOVD x_base+0(FP), R0
	MOVD x_len+8(FP), R1
	VLD1 (R0), [V0.S4, V1.S4]

loop:
	VLD1.P 32(R0), [V2.S4, V3.S4]
	MINF(4, 2, 3); MAXF(5, 2, 3); MINF(0, 0, 4); MAXF(1, 1, 5)
	NEXT(8)
	MINALL(0); MAXALL(1)
	FMOVS  F0, lo+24(FP)
	FMOVS  F1, hi+28(FP)
	RET

// TERM is one step of Horner's rule: V2 = V2*V1 + the register v.
#define TERM(v) VMOV v, V3.B16; MLAF(3, 2, 1); VMOV V3.B16, V2.B16

TEXT ·exp2SIMD(SB), NOSPLIT, $0-36
	MOVD    x_base+0(FP), R0
	MOVD    x_len+8(FP), R1
	MOVWU   scale+24(FP), R3
	MOVWU   shift+28(FP), R4
	VDUP    R3, V4.S4
	VDUP    R4, V5.S4
	SPLAT(0xc2800000, V6.S4) // -64
	MOVD    $·exp2Terms(SB), R2
	VLD4R.P 16(R2), [V16.S4, V17.S4, V18.S4, V19.S4]
	VLD2R   (R2), [V20.S4, V21.S4]
	CLEAR(7)

loop:
	VLD1   (R0), [V0.S4]
	VMOV   V5.B16, V1.B16
	MLAF(1, 0, 4); MAXF(1, 1, 6); TOINT(0, 1); TOFLOAT(2, 0); SUBF(1, 1, 2)
	VMOV   V16.B16, V2.B16
	TERM(V17.B16); TERM(V18.B16); TERM(V19.B16); TERM(V20.B16); TERM(V21.B16)
	VSHL   $23, V0.S4, V0.S4
	VADD   V0.S4, V2.S4, V2.S4
	VST1.P [V2.S4], 16(R0)
	ADDF(7, 7, 2)
	NEXT(4)
	SUMALL(7)
	FMOVS  F7, ret+32(FP)
	RET

TEXT ·geluSIMD(SB), NOSPLIT, $0-24
	MOVD    x_base+0(FP), R0
	MOVD    x_len+8(FP), R1
	SPLAT(0xc0800000, V5.S4) // -4
	SPLAT(0x40800000, V6.S4) // 4
	SPLAT(0x3f000000, V7.S4) // 1/2
	MOVD    $·geluTerms(SB), R2
	VLD4R.P 16(R2), [V16.S4, V17.S4, V18.S4, V19.S4]
	VLD4R.P 16(R2), [V20.S4, V21.S4, V22.S4, V23.S4]
	VLD1R   (R2), [V24.S4]

loop:
	VLD1   (R0), [V0.S4]
	MAXF(0, 0, 5); MINF(4, 0, 6); MULF(1, 4, 4)
	VMOV   V16.B16, V2.B16
	TERM(V17.B16); TERM(V18.B16); TERM(V19.B16); TERM(V20.B16)
	TERM(V21.B16); TERM(V22.B16); TERM(V23.B16); TERM(V24.B16)
	VMOV   V7.B16, V3.B16
	MLAF(3, 2, 4); MULF(3, 3, 0)
	VST1.P [V3.S4], 16(R0)
	NEXT(4)
	RET

TEXT ·addSIMD(SB), NOSPLIT, $0-52
	MOVD x_base+0(FP), R0
	MOVD x_len+8(FP), R1
	MOVD y_base+24(FP), R2
	CLEAR(0)

loop:
	VLD1   (R0), [V1.S4]
	VLD1.P 16(R2), [V2.S4]
	ADDF(1, 1, 2); ADDF(0, 0, 1)
	VST1.P [V1.S4], 16(R0)
	NEXT(4)
	SUMALL(0)
	FMOVS  F0, ret+48(FP)
	RET

TEXT ·affineSIMD(SB), NOSPLIT, $0-80
	MOVD  x_base+0(FP), R0
	MOVD  x_len+8(FP), R1
	MOVD  gain_base+24(FP), R2
	MOVD  bias_base+48(FP), R5
	MOVWU scale+72(FP), R3
	MOVWU shift+76(FP), R4
	VDUP  R3, V4.S4
	VDUP  R4, V5.S4

loop:
	VLD1   (R0), [V0.S4]
	VLD1.P 16(R2), [V1.S4]
	VLD1.P 16(R5), [V2.S4]
	VMOV   V5.B16, V3.B16
	MLAF(3, 0, 4); MLAF(2, 3, 1)
	VST1.P [V2.S4], 16(R0)
	NEXT(4)
	RET

TEXT ·dotSIMD(SB), NOSPLIT, $0-52
	MOVD a_base+0(FP), R0
	MOVD a_len+8(FP), R1
	MOVD b_base+24(FP), R2
	CLEAR4(0)

loop:
	VLD1.P 64(R0), [V4.S4, V5.S4, V6.S4, V7.S4]
	VLD1.P 64(R2), [V8.S4, V9.S4, V10.S4, V11.S4]
	MLAF(0, 4, 8); MLAF(1, 5, 9); MLAF(2, 6, 10); MLAF(3, 7, 11)
	NEXT(16)
	ADDF(0, 0, 1); ADDF(2, 2, 3); ADDF(0, 0, 2); SUMALL(0)
	FMOVS  F0, ret+48(FP)
	RET

TEXT ·dot8SIMD(SB), NOSPLIT, $0-52
	MOVD a_base+0(FP), R0
	MOVD a_len+8(FP), R1
	MOVD b_base+24(FP), R2
	CLEAR(0); CLEAR(1)

loop:
	VLD1.P 16(R0), [V2.B16]
	VLD1.P 16(R2), [V3.B16]
	OP(0x0e20c000, 4, 2, 3); OP(0x4e20c000, 5, 2, 3) // SMULL, SMULL2
	OP(0x4e606800, 0, 4, 0); OP(0x4e606800, 1, 5, 0) // SADALP
	NEXT(16)
	VADD   V1.S4, V0.S4, V0.S4
	VADDV  V0.S4, V0
	FMOVS  F0, ret+48(FP)
	RET
