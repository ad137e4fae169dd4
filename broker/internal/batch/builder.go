package batch

import (
	"encoding/binary"
	"math"
)

// Producer is the identity under which an idempotent producer writes a batch.
type Producer struct {
	ID       ProducerID
	Epoch    ProducerEpoch
	Sequence Sequence // of the batch's first record
}

// Builder encodes records as a batch. Its zero value builds an uncompressed
// batch with no producer.
type Builder struct {
	Codec         Codec
	Producer      *Producer
	Transactional bool

	control                     bool
	records, scratch            []byte
	count                       int32
	baseTimestamp, maxTimestamp int64
}

// Add copies in a record. A nil key is no key, and a nil value is a tombstone.
func (w *Builder) Add(timestamp int64, key, value []byte) {
	if w.count == 0 {
		w.baseTimestamp, w.maxTimestamp = timestamp, timestamp
	}
	w.maxTimestamp = max(w.maxTimestamp, timestamp)
	r := w.scratch[:0]
	r = append(r, 0) // No attributes.
	r = binary.AppendVarint(r, timestamp-w.baseTimestamp)
	r = binary.AppendVarint(r, int64(w.count))
	r = appendBytes(r, key)
	r = appendBytes(r, value)
	r = append(r, 0) // No headers.
	w.records, w.scratch = appendBytes(w.records, r), r
	w.count++
}

func appendBytes(dst, b []byte) []byte {
	if b == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

// Count returns the number of records added since the last Build.
func (w *Builder) Count() int { return int(w.count) }

// Size returns the length that the batch would have without compression.
func (w *Builder) Size() int { return HeaderSize + len(w.records) }

// Build returns the records, of which there must be at least one, as a new
// batch at offset 0, and empties the builder.
func (w *Builder) Build() Batch {
	producer := Producer{NoProducerID, NoProducerEpoch, NoSequence}
	if w.Producer != nil {
		producer = *w.Producer
	}
	b := make(Batch, HeaderSize, w.Size())
	b.Assign(0, NoLeaderEpoch)
	b[posMagic] = magic
	attributes := int16(w.Codec)
	if w.Transactional {
		attributes |= attrTransactional
	}
	if w.control {
		attributes |= attrControl
	}
	b.put16(posAttributes, attributes)
	b.put32(posLastOffsetDelta, w.count-1)
	b.put64(posBaseTimestamp, w.baseTimestamp)
	b.put64(posMaxTimestamp, w.maxTimestamp)
	b.put64(posProducerID, int64(producer.ID))
	b.put16(posProducerEpoch, int16(producer.Epoch))
	b.put32(posBaseSequence, int32(producer.Sequence))
	b = b.withRecords(w.records, w.count)
	w.records, w.count = w.records[:0], 0
	return b
}

// Filter returns a batch of the records that keep accepts: b itself if that is
// all of them, and nil if it is none. Records keep their offsets, and the batch
// its codec, its producer and its ranges of offsets and sequences.
func (b Batch) Filter(keep func(Record) bool) (Batch, error) {
	var (
		records      []byte
		count        int32
		maxTimestamp int64 = math.MinInt64
	)
	err := b.walk(func(r rawRecord) bool {
		if keep(r.Record) {
			records = append(records, r.encoded...)
			maxTimestamp = max(maxTimestamp, r.Timestamp)
			count++
		}
		return true
	})
	switch {
	case err != nil || count == 0:
		return nil, err
	case int(count) == b.Count():
		return b, nil
	}
	header := append(make(Batch, 0, HeaderSize+len(records)), b[:HeaderSize]...)
	header.put64(posMaxTimestamp, maxTimestamp)
	return header.withRecords(records, count), nil
}

// Emptied returns a batch with b's header and no records, which still tells of
// its producer, its offsets and its sequences.
func (b Batch) Emptied() Batch {
	header := append(make(Batch, 0, HeaderSize), b[:HeaderSize]...)
	header.put16(posAttributes, b.i16(posAttributes)&^attrCodec)
	return header.withRecords(nil, 0)
}

// withRecords completes a header with encoded records, in the header's codec.
func (b Batch) withRecords(records []byte, count int32) Batch {
	b.put32(posCount, count)
	b = compress(b, b.Codec(), records)
	b.seal()
	return b
}
