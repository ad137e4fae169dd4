package logclient

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

// The layout of a record batch, version 2.
const (
	lengthAt, epochAt, magicAt, crcAt, attributesAt = 8, 12, 16, 17, 21

	batchHeaderBytes = 61
	leastFraming     = 7 // of a record
	transactionalBit = 0x10
	maxSequence      = math.MaxInt32
)

// entry is a record in a queue.
type entry struct {
	*sdk.Record
	millis int64
	// size is what recordBytes gives in its batch.
	size int
}

// batch is a run of a queue's entries. Its size is known without encoding it, and it
// encodes to the same bytes whenever it has to be sent again.
type batch struct {
	start, count  int
	sequence      int32
	size          int
	first, latest int64 // in milliseconds
}

// add reports whether the batch has taken an entry. It takes a first one of any size.
func (b *batch) add(e *entry, limit int) bool {
	if b.count == 0 {
		b.size, b.first, b.latest = batchHeaderBytes, e.millis, e.millis
	}
	e.size = recordBytes(e.Record, e.millis-b.first, b.count)
	size := b.size + fieldBytes(e.size)
	if size > limit && b.count > 0 {
		return false
	}
	b.count, b.size, b.latest = b.count+1, size, max(b.latest, e.millis)
	return true
}

// recordBytes leaves out the length that the record starts with.
func recordBytes(r *sdk.Record, timeDelta int64, index int) int {
	size := 1 + varintBytes(timeDelta) + varintBytes(int64(index)) + fieldBytes(len(r.Key)) + fieldBytes(len(r.Value)) + varintBytes(int64(len(r.Headers)))
	for _, header := range r.Headers {
		size += fieldBytes(len(header.Key)) + fieldBytes(len(header.Value))
	}
	return size
}

func fieldBytes(size int) int { return varintBytes(int64(size)) + size }

func varintBytes(n int64) int { return (9*bits.Len64(uint64(n<<1^n>>63)) + 64) / 64 }

func appendField(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// appendTo encodes the batch out of its queue's entries. Unless it is compressed, which
// only ever makes it smaller, that takes b.size bytes.
func (b *batch) appendTo(dst []byte, entries []entry, w *Writer) []byte {
	header := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: int32(b.count - 1), NumRecords: int32(b.count),
		FirstTimestamp: b.first, MaxTimestamp: b.latest, ProducerID: w.id, ProducerEpoch: w.epoch, FirstSequence: b.sequence,
	}
	if w.id < 0 {
		header.FirstSequence = -1
	}
	if w.transaction != nil {
		header.Attributes = transactionalBit
	}
	start := len(dst)
	dst = header.AppendTo(dst)
	for i, r := range entries[b.start:][:b.count] {
		dst = append(binary.AppendVarint(dst, int64(r.size)), 0) // No attributes.
		dst = binary.AppendVarint(binary.AppendVarint(dst, r.millis-b.first), int64(i))
		dst = binary.AppendVarint(appendField(appendField(dst, r.Key), r.Value), int64(len(r.Headers)))
		for _, header := range r.Headers {
			dst = appendField(append(binary.AppendVarint(dst, int64(len(header.Key))), header.Key...), header.Value)
		}
	}
	if plain := dst[start+batchHeaderBytes:]; w.compressor != nil {
		packed, codec := w.compressor.Compress(bytes.NewBuffer(dst[len(dst):]), plain)
		if codec > kgo.CodecNone && len(packed) < len(plain) {
			dst = append(dst[:start+batchHeaderBytes], packed...)
			dst[start+attributesAt+1] |= byte(codec)
		}
	}
	encoded := dst[start:]
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-epochAt))
	binary.BigEndian.PutUint32(encoded[crcAt:], crc32.Checksum(encoded[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	return dst
}
