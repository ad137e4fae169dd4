//go:build !purego

#include "textflag.h"

DATA splats<>+0(SB)/4, $0x02020202
DATA splats<>+4(SB)/4, $0x21212121
DATA splats<>+8(SB)/4, $0x5c5c5c5c
GLOBL splats<>(SB), RODATA|NOPTR, $12

// MARK puts the stops of 32 bytes in a register. With bit 1 flipped, the quote and
// the control characters are below 0x21, and as signed bytes so are those past ASCII.
#define MARK(from, to) \
	VMOVDQU   from, Y3   \
	VPCMPEQB  Y3, Y2, Y4 \
	VPXOR     Y3, Y0, Y3 \
	VPCMPGTB  Y3, Y1, Y3 \
	VPOR      Y3, Y4, Y3 \
	VPMOVMSKB Y3, to

// TAKE writes the offset of the lowest mark, and clears that. With none left it writes
// what the next block's stops will replace, which is cheaper than to ask.
#define TAKE(to) \
	TZCNTQ AX, BX \
	BLSRQ  AX, AX \
	ADDL   DX, BX \
	MOVL   BX, to

#define TAKE4(at) \
	TAKE((at+0)(R8)) \
	TAKE((at+4)(R8)) \
	TAKE((at+8)(R8)) \
	TAKE((at+12)(R8))

// func findStopsAVX2(stops []uint32, text []byte, base uint32) int
TEXT ·findStopsAVX2(SB), NOSPLIT, $0-64
	MOVQ         stops_base+0(FP), DI
	MOVQ         text_base+24(FP), SI
	MOVQ         text_len+32(FP), CX
	MOVL         base+48(FP), DX
	VPBROADCASTD splats<>+0(SB), Y0
	VPBROADCASTD splats<>+4(SB), Y1
	VPBROADCASTD splats<>+8(SB), Y2
	JMP          more

block:
	MARK(0(SI), AX)
	MARK(32(SI), BX)
	SHLQ    $32, BX
	ORQ     BX, AX
	JZ      next
	POPCNTQ AX, BX
	MOVQ    DI, R8
	LEAQ    (DI)(BX*4), DI

take:
	TAKE4(0)
	TAKE4(16)
	TAKE4(32)
	ADDQ $48, R8
	CMPQ R8, DI
	JB   take

next:
	ADDQ $64, SI
	ADDL $64, DX

more:
	SUBQ $64, CX
	JGE  block
	SUBQ stops_base+0(FP), DI
	SHRQ $2, DI
	MOVQ DI, ret+56(FP)
	VZEROUPPER
	RET
