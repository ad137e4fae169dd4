//go:build !amd64 || purego

package jsonscan

func findStops(stops []uint32, text []byte, base uint32) int {
	return findStopsPortably(stops, text, base)
}
