//go:build !purego

package jsonscan

import "golang.org/x/sys/cpu"

func markStops(stops, text []byte) {
	if cpu.X86.HasAVX2 {
		markStopsAVX2(stops[:len(text)/8], text)
	} else {
		markStopsPortably(stops, text)
	}
}

//go:noescape
func markStopsAVX2(stops, text []byte)
