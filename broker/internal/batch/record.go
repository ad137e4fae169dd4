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
	data := []byte(b[HeaderSize:])
	if codec := b.Codec(); codec != None {
		d := decompressors.Get().(*decompressor)
		defer decompressors.Put(d)
		var err error
		if data, err = d.decompress(codec, data); err != nil {
			return err
		}
	}
	baseOffset, baseTimestamp := b.BaseOffset(), b.i64(posBaseTimestamp)
	count, stamped := b.Count(), b.LogAppendTime()
	var r rawRecord
	for i := range count {
		if !r.decode(data) {
			return fmt.Errorf("%w: record %d of %d is malformed", ErrInvalid, i, count)
		}
		data = data[len(r.encoded):]
		r.Offset += baseOffset
		if r.Timestamp += baseTimestamp; stamped {
			r.Timestamp = b.MaxTimestamp()
		}
		if !visit(r) {
			return nil
		}
	}
	if len(data) > 0 || count < 0 {
		return fmt.Errorf("%w: %d bytes follow its %d records", ErrInvalid, len(data), count)
	}
	return nil
}

// decode reads the record at the front of data, leaving its offset and
// timestamp as deltas, and reports whether it is well formed.
func (r *rawRecord) decode(data []byte) bool {
	outer := cursor{data: data}
	c := cursor{data: outer.bytes()}
	if len(c.data) == 0 {
		return false
	}
	r.encoded = data[:outer.pos]
	c.pos++ // The attributes, which no version uses.
	r.Timestamp = c.varlong()
	r.Offset = Offset(c.varint())
	r.Key = c.bytes()
	r.Value = c.bytes()
	headers := c.varint()
	for range headers {
		if name := c.bytes(); name == nil {
			return false
		}
		c.bytes()
	}
	return !c.failed && headers >= 0 && c.pos == len(c.data)
}

// A cursor reads the fields of a record. Once one is malformed, failed stays
// set, so that its user checks only at the end.
type cursor struct {
	data   []byte
	pos    int
	failed bool
}

func (c *cursor) varlong() int64 {
	v, n := binary.Varint(c.data[c.pos:])
	if n <= 0 {
		c.failed = true
		return 0
	}
	c.pos += n
	return v
}

// varint refuses what Java's readers would: more than five bytes, or 32 bits.
func (c *cursor) varint() int {
	start := c.pos
	v := c.varlong()
	if c.pos-start > binary.MaxVarintLen32 || v != int64(int32(v)) {
		c.failed = true
		return 0
	}
	return int(v)
}

// bytes reads a length and that many bytes. Null and failure both give nil.
func (c *cursor) bytes() []byte {
	n := c.varint()
	if n < -1 || n > len(c.data)-c.pos {
		c.failed = true
	}
	if n == -1 || c.failed {
		return nil
	}
	c.pos += n
	return c.data[c.pos-n : c.pos : c.pos]
}
