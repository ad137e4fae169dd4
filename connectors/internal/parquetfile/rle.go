package parquetfile

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Parquet's RLE encoding alternates runs of one number with bit-packed groups
// of eight. Only the last group of a page may be padded.
const (
	groupSize = 8
	maxPacked = 63 * groupSize // keeps the header of a bit-packed run to a byte
	minRun    = 3 * groupSize  // a shorter run saves less than its headers cost
)

func appendRun(dst []byte, value uint32, count, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(count)<<1)
	for ; width > 0; width -= 8 {
		dst = append(dst, byte(value))
		value >>= 8
	}
	return dst
}

func appendPacked(dst []byte, values []uint32, width int) []byte {
	for len(values) > 0 {
		part := values[:min(len(values), maxPacked)]
		values = values[len(part):]
		groups := (len(part) + groupSize - 1) / groupSize
		dst = append(dst, byte(groups<<1|1))
		start, size := len(dst), groups*width
		dst = slices.Grow(dst, size+8)[:start+size]
		pack(dst[start:start+size+8], part, uint(width))
	}
	return dst
}

// pack fills out, which has eight bytes to spare, with values and then zeros.
func pack(out []byte, values []uint32, width uint) {
	for ; width <= 8 && len(values) >= groupSize; out, values = out[width:], values[groupSize:] {
		v, w := (*[groupSize]uint32)(values), width&15
		low := v[0] | v[1]<<w | (v[2]|v[3]<<w)<<(2*w)
		high := v[4] | v[5]<<w | (v[6]|v[7]<<w)<<(2*w)
		binary.LittleEndian.PutUint64(out, uint64(low)|uint64(high)<<(4*w))
	}
	var (
		pending uint64
		held    uint
		at      int
	)
	for _, value := range values {
		pending |= uint64(value) << (held & 63)
		if held += width; held >= 32 {
			binary.LittleEndian.PutUint32(out[at:], uint32(pending))
			at, pending, held = at+4, pending>>32, held-32
		}
	}
	binary.LittleEndian.PutUint32(out[at:], uint32(pending))
	clear(out[at+4:])
}

// appendIndices appends the body of a page of indices into a dictionary.
func appendIndices(dst []byte, indices []uint32, dictionarySize int) []byte {
	width := indexWidth(dictionarySize)
	return appendNumbers(append(dst, byte(width)), indices, width)
}

// appendNumbers appends runs where numbers repeat, and packs the rest.
func appendNumbers(dst []byte, numbers []uint32, width int) []byte {
	done := 0
	for i := 0; i+minRun <= len(numbers); {
		end := i
		if numbers[i] == numbers[i+minRun-1] {
			for end < len(numbers) && numbers[end] == numbers[i] {
				end++
			}
		}
		if end-i < minRun {
			i += groupSize
			continue
		}
		dst = appendPacked(dst, numbers[done:i], width)
		dst = appendRun(dst, numbers[i], end-i, width)
		i, done = end, end
	}
	return appendPacked(dst, numbers[done:], width)
}

func indexWidth(dictionarySize int) int {
	return max(1, bits.Len(uint(dictionarySize-1)))
}

// levelEncoder keeps the scratch space for encoding levels.
type levelEncoder struct{ short []uint32 }

// append appends the repetition or the definition levels of a page, after
// their length. Levels that can only be zero are not stored.
func (e *levelEncoder) append(dst []byte, page Levels, entries int, maxLevel uint8, level func(Run) uint8) []byte {
	if maxLevel == 0 {
		return dst
	}
	width, start := bits.Len8(maxLevel), len(dst)
	if dst = append(dst, 0, 0, 0, 0); entries < groupSize*len(page) {
		dst = appendNumbers(dst, e.spell(page, entries, level), width)
	} else {
		dst = e.appendRuns(dst, page, width, level)
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// spell writes out runs that are mostly short. It fills a group at a time, and lets
// the next run replace the excess, since a branch on each length would be mispredicted.
func (e *levelEncoder) spell(page Levels, entries int, level func(Run) uint8) []uint32 {
	e.short = slices.Grow(e.short[:0], entries+groupSize)
	all, end := e.short[:entries+groupSize], 0
	for _, run := range page {
		v, at := uint32(level(run)), end
		for end += int(run.Count); at < end; at += groupSize {
			*(*[groupSize]uint32)(all[at:]) = [...]uint32{v, v, v, v, v, v, v, v}
		}
	}
	return all[:entries]
}

func (e *levelEncoder) appendRuns(dst []byte, page Levels, width int, level func(Run) uint8) []byte {
	short := e.short[:0]
	for i := 0; i < len(page); {
		value, count := level(page[i]), 0
		for ; i < len(page) && level(page[i]) == value; i++ {
			count += int(page[i].Count)
		}
		// Between two long runs, a short one is cheapest as a run too.
		isolated := len(short) == 0 && (i == len(page) || page[i].Count >= minRun)
		for ; !isolated && count > 0 && (count < minRun || len(short)%groupSize != 0); count-- {
			short = append(short, uint32(value))
		}
		if count > 0 {
			dst = appendRun(appendPacked(dst, short, width), uint32(value), count, width)
			short = short[:0]
		}
	}
	e.short = short
	return appendPacked(dst, short, width)
}
