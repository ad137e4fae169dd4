package column

import (
	"unsafe"

	"github.com/logchute/logchute/connectors/internal/parquetfile"
)

// buffer holds what one node has in the row group being built. It describes the
// node only in terms of its parent's slots, and never in Parquet's levels, so a
// node that appears late needs no catching up.
type buffer struct {
	// filled is the slot after the last that has a value, and gaps are the runs
	// of earlier slots that have none.
	filled uint32
	// places counts the slots that a container has made for its children.
	places uint32
	// doubles is set once values are doubles. A column widens in the schema
	// first, and each buffer follows when it is next used.
	doubles bool
	values  parquetfile.Values
	gaps    []gap
	lengths []uint32 // of each list or map
}

type gap struct{ from, to uint32 }

// take notes that a slot has a value.
func (b *buffer) take(slot uint32) {
	if slot != b.filled {
		b.gaps = append(b.gaps, gap{b.filled, slot})
	}
	b.filled = slot + 1
}

func (b *buffer) addLength(length uint32) {
	b.lengths = append(b.lengths, length)
	b.places += length
}

func (b *buffer) addInt64(n *node, value int64) {
	if uint64(value+maxExactInt) > 2*maxExactInt && !n.inexact {
		n.inexact = !exactAsDouble(value)
	}
	b.values.AddInt(value)
}

func (b *buffer) addDouble(value float64) {
	b.widen()
	b.values.AddDouble(value)
}

func (b *buffer) widen() {
	if !b.doubles {
		b.values.Widen()
		b.doubles = true
	}
}

func (b *buffer) addDecimal(n *node, text []byte) bool {
	high, low, ok := unscaled(text, n.precision, n.scale)
	if ok {
		b.values.AddDecimal(high, low, n.precision)
	}
	return ok
}

func (b *buffer) size() int { return b.values.Size() + len(b.gaps) + len(b.lengths) }

func (b *buffer) memory() int {
	return int(unsafe.Sizeof(*b)) + b.values.Memory() + 8*cap(b.gaps) + 4*cap(b.lengths)
}

func (b *buffer) reset() {
	b.values.Reset()
	b.filled, b.places, b.gaps, b.lengths = 0, 0, b.gaps[:0], b.lengths[:0]
}

// appendLevels derives the levels of n from its parent's, in which the slots
// are the entries at the parent's own definition level. For a container, the
// result is also the levels of any leaf below it that has no values.
func (b *buffer) appendLevels(dst parquetfile.Levels, n *node, parent parquetfile.Levels) parquetfile.Levels {
	slot, gaps, lengths := uint32(0), b.gaps, b.lengths
	for _, run := range parent {
		if run.Def != n.parent.def {
			dst = dst.Append(run.Rep, run.Def, run.Count)
			continue
		}
		for end := slot + run.Count; slot < end; {
			// Find how far the slots are all null, or all taken.
			stop, null := min(end, b.filled), false
			switch {
			case slot >= b.filled:
				stop, null = end, true
			case len(gaps) == 0:
			case slot < gaps[0].from:
				stop = min(end, gaps[0].from)
			default:
				if stop, null = min(end, gaps[0].to), true; stop == gaps[0].to {
					gaps = gaps[1:]
				}
			}
			count := stop - slot
			switch slot = stop; {
			case null:
				dst = dst.Append(run.Rep, run.Def, count)
			case n.kind == List || n.kind == Map:
				dst, lengths = appendElementLevels(dst, n, run.Rep, lengths[:count]), lengths[count:]
			default:
				dst = dst.Append(run.Rep, n.def, count)
			}
		}
	}
	return dst
}

func appendElementLevels(dst parquetfile.Levels, n *node, rep uint8, lengths []uint32) parquetfile.Levels {
	for _, length := range lengths {
		if length == 0 {
			dst = dst.Append(rep, n.def-1, 1)
		} else {
			dst = dst.Append(rep, n.def, 1).Append(n.rep, n.def, length-1)
		}
	}
	return dst
}
