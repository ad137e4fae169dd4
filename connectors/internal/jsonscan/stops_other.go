//go:build !amd64 || purego

package jsonscan

func markStops(stops, text []byte) { markStopsPortably(stops, text) }
