package batch

import (
	"encoding/binary"
	"fmt"
	"iter"
)

// Record is a view of one record. Its headers are checked but not decoded.
type Record struct {
	Offset    Offset
	Timestamp int64
	Key       []byte // nil if it has none
	Value     []byte // nil for a tombstone
}

// Records yields the batch's records in order. An error ends it. A record's
// key and value are valid only until the loop ends: copy what you keep.
func (b Batch) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := b.walk(func(r rawRecord) bool { return yield(r.Record, nil) })
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// rawRecord is a record beside its encoding.
type rawRecord struct {
	Record
	encoded []byte
}

// walk calls visit for each record until it returns false.
func (b Batch) walk(visit func(rawRecord) bool) error {
	return b.expand(MaxDecompressedBytes, nil, nil, func(data []byte) error {
		baseOffset, baseTimestamp := b.BaseOffset(), b.i64(posBaseTimestamp)
		stamped := b.LogAppendTime()
		for i := range b.Count() {
			var at layout
			if !at.read(data) {
				return b.malformed(i)
			}
			r := rawRecord{
				Record{baseOffset + Offset(at.offsetDelta), baseTimestamp + at.timestampDelta, at.key.in(data), at.value.in(data)},
				data[:at.size],
			}
			if data = data[at.size:]; stamped {
				r.Timestamp = b.MaxTimestamp()
			}
			if !visit(r) {
				return nil
			}
		}
		return b.checkEnd(data)
	})
}

func (b Batch) malformed(record int) error {
	return fmt.Errorf("%w: record %d of %d is malformed", ErrInvalid, record, b.Count())
}

// checkEnd judges what is left after the last record.
func (b Batch) checkEnd(rest []byte) error {
	if len(rest) > 0 || b.Count() < 0 {
		return fmt.Errorf("%w: %d bytes follow its %d records", ErrInvalid, len(rest), b.Count())
	}
	return nil
}

// layout is where a record's fields are. It holds no pointer, so checking a
// record costs no more than reading its lengths.
type layout struct {
	size           int
	timestampDelta int64
	offsetDelta    int
	key, value     field
}

// field is the place of some bytes. Its length is -1 for null.
type field struct{ pos, length int }

func (f field) in(data []byte) []byte {
	if f.length < 0 {
		return nil
	}
	return data[f.pos : f.pos+f.length : f.pos+f.length]
}

// read reports whether the record at the front of data is well formed.
func (l *layout) read(data []byte) bool { return l.readUsual(data) || l.readAny(data) }

// readUsual is readAny, several times faster, for a well-formed record with no
// headers whose numbers each fit in two bytes.
func (l *layout) readUsual(data []byte) bool {
	length, start := readShort(data, 0)
	timestampDelta, pos := readShort(data, start+1)
	offsetDelta, pos := readShort(data, pos)
	key, keyPos := readShort(data, pos)
	value, valuePos := readShort(data, keyPos+max(key, 0))
	last := valuePos + max(value, 0)
	*l = layout{last + 1, int64(timestampDelta), offsetDelta, field{keyPos, key}, field{valuePos, value}}
	return last < len(data) && data[last] == 0 && last+1 == start+length && key >= -1 && value >= -1
}

func (l *layout) readAny(data []byte) bool {
	body, end := readField(data, 0)
	if end > len(data) || body.length <= 0 {
		return false
	}
	data, l.size = data[:end], end
	pos := body.pos + 1 // The attributes, which no version uses.
	l.timestampDelta, pos = readVarlong(data, pos)
	l.offsetDelta, pos = readVarint(data, pos)
	l.key, pos = readField(data, pos)
	l.value, pos = readField(data, pos)
	headers, pos := readVarint(data, pos)
	for ; headers > 0; headers-- {
		var name field
		if name, pos = readField(data, pos); pos > end || name.length < 0 {
			return false
		}
		_, pos = readField(data, pos)
	}
	return headers == 0 && pos == end
}

// Each of these returns a value and the position after it. For a malformed one
// that is past the end, where it stays, so that a caller checks only once.

// readShort reads one or two bytes, and is small enough to be inlined.
func readShort(data []byte, pos int) (int, int) {
	if pos+1 >= len(data) {
		return 0, len(data) + 1
	}
	u := int(data[pos])
	if u >= 0x80 {
		pos++
		if u += int(data[pos])<<7 - 0x80; u >= 1<<14 {
			pos = len(data)
		}
	}
	return u>>1 ^ -(u & 1), pos + 1
}

func readVarlong(data []byte, pos int) (int64, int) {
	if pos < len(data) {
		if v, n := binary.Varint(data[pos:]); n > 0 {
			return v, pos + n
		}
	}
	return 0, len(data) + 1
}

// readVarint refuses what Java's readers would: more than five bytes, or 32 bits.
func readVarint(data []byte, pos int) (int, int) {
	v, next := readVarlong(data, pos)
	if next-pos > binary.MaxVarintLen32 || v != int64(int32(v)) {
		return 0, len(data) + 1
	}
	return int(v), next
}

func readField(data []byte, pos int) (field, int) {
	n, pos := readVarint(data, pos)
	if n < -1 || n > len(data)-pos {
		return field{}, len(data) + 1
	}
	return field{pos, n}, pos + max(n, 0)
}
