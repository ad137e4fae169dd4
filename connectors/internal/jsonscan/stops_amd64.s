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

// func markStopsAVX2(stops, text []byte)
TEXT ·markStopsAVX2(SB), NOSPLIT, $0-48
	MOVQ         stops_base+0(FP), DI
	MOVQ         text_base+24(FP), SI
	MOVQ         text_len+32(FP), CX
	VPBROADCASTD splats<>+0(SB), Y0
	VPBROADCASTD splats<>+4(SB), Y1
	VPBROADCASTD splats<>+8(SB), Y2
	JMP          more

block:
	MARK(0(SI), AX)
	MARK(32(SI), BX)
	MOVL AX, 0(DI)
	MOVL BX, 4(DI)
	ADDQ $64, SI
	ADDQ $8, DI

more:
	SUBQ $64, CX
	JGE  block
	VZEROUPPER
	RET
