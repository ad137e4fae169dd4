//go:build !purego

package jsonscan

import "golang.org/x/sys/cpu"

func findStops(stops []uint32, text []byte, base uint32) int {
	if cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT {
		return findStopsAVX2(stops, text, base)
	}
	return findStopsPortably(stops, text, base)
}

//go:noescape
func findStopsAVX2(stops []uint32, text []byte, base uint32) int
