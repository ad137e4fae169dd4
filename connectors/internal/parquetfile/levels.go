package parquetfile

import (
	"encoding/binary"
	"errors"
)

// Run is Count consecutive entries of a column with the same repetition and
// definition level.
type Run struct {
	Rep, Def uint8
	Count    uint32
}

// Levels holds a column's repetition and definition levels as runs, so that a
// column that is nearly always null costs nearly nothing.
type Levels []Run

// Append adds count entries, which may be none.
func (l Levels) Append(rep, def uint8, count uint32) Levels {
	if count == 0 {
		return l
	}
	if last := len(l) - 1; last >= 0 && l[last].Rep == rep && l[last].Def == def {
		l[last].Count += count
		return l
	}
	return append(l, Run{rep, def, count})
}

// Pack appends a compact form of l, which is for scratch space only.
func (l Levels) Pack(dst []byte) []byte {
	for _, run := range l {
		dst = binary.AppendUvarint(append(dst, run.Rep, run.Def), uint64(run.Count))
	}
	return dst
}

// Unpack appends the runs that Pack wrote.
func (l Levels) Unpack(packed []byte) (Levels, error) {
	for len(packed) > 0 {
		count, size := binary.Uvarint(packed[min(2, len(packed)):])
		if size <= 0 {
			return nil, errors.New("packed levels are cut short")
		}
		l = append(l, Run{packed[0], packed[1], uint32(count)})
		packed = packed[2+size:]
	}
	return l, nil
}

// pager cuts levels into pages that start with a row.
type pager struct {
	rest   Levels
	taken  uint32 // entries of rest[0] that are in earlier pages
	maxDef uint8
}

// next appends to page the rows that hold the next want values, and returns it
// with its counts of entries and of values.
func (p *pager) next(page Levels, want int) (_ Levels, entries, values int) {
	for len(p.rest) > 0 {
		run := p.rest[0]
		run.Count -= p.taken
		if run.Rep == 0 && values >= want {
			break
		}
		if run.Rep == 0 && run.Def == p.maxDef && int(run.Count) > want-values {
			run.Count = uint32(want - values)
			p.taken += run.Count
		} else {
			p.rest, p.taken = p.rest[1:], 0
		}
		page = append(page, run)
		entries += int(run.Count)
		if run.Def == p.maxDef {
			values += int(run.Count)
		}
	}
	return page, entries, values
}
