// Package batch reads, checks and builds Kafka's version 2 record batches, the
// form that records have both on the wire and on disk. It also owns the offset
// and epoch types that the rest of the broker uses. It does no I/O and imports
// no other package of this module.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
)

type (
	// Offset is a record's place in a partition.
	Offset int64
	// LeaderEpoch counts a partition's changes of leader.
	LeaderEpoch int32
	// ProducerID names an idempotent producer.
	ProducerID int64
	// ProducerEpoch counts the incarnations of a ProducerID.
	ProducerEpoch int16
	// Sequence numbers a producer's records in one partition.
	Sequence int32
)

// The values that stand for "none" in the protocol.
const (
	NoOffset        Offset        = -1
	NoLeaderEpoch   LeaderEpoch   = -1
	NoProducerID    ProducerID    = -1
	NoProducerEpoch ProducerEpoch = -1
	NoSequence      Sequence      = -1
	NoTimestamp     int64         = -1
)

// Add returns the sequence n records on. Zero follows the largest int32.
func (s Sequence) Add(n int32) Sequence { return (s + Sequence(n)) & math.MaxInt32 }

// Every error of this package wraps one of these. Each names the Kafka error
// that answers a produce request.
var (
	// ErrCorrupt means bytes that are not what was sent: CORRUPT_MESSAGE.
	ErrCorrupt = errors.New("corrupt record batch")
	// ErrInvalid means an intact batch that breaks a rule: INVALID_RECORD.
	ErrInvalid = errors.New("invalid record batch")
	// ErrMagic means another format version: UNSUPPORTED_FOR_MESSAGE_FORMAT.
	ErrMagic = errors.New("unsupported message format")
	// ErrCodec means an unknown codec: UNSUPPORTED_COMPRESSION_TYPE.
	ErrCodec = errors.New("unsupported compression codec")
	// ErrTooLarge means too many bytes, as sent or decompressed: MESSAGE_TOO_LARGE.
	ErrTooLarge = errors.New("record batch too large")
	// ErrExpands is the ErrTooLarge of a batch that is small enough as sent.
	ErrExpands = fmt.Errorf("%w: it decompresses", ErrTooLarge)
)

// Where each field of the header starts. The checksum covers everything from
// the attributes on, so a broker sets the offset and leader epoch for free.
const (
	posBaseOffset      = 0
	posLength          = 8
	posLeaderEpoch     = 12
	posMagic           = 16
	posCRC             = 17
	posAttributes      = 21
	posLastOffsetDelta = 23
	posBaseTimestamp   = 27
	posMaxTimestamp    = 35
	posProducerID      = 43
	posProducerEpoch   = 51
	posBaseSequence    = 53
	posCount           = 57

	// HeaderSize is the number of bytes before a batch's records.
	HeaderSize = 61

	magic = 2
)

// The bits of the attributes field.
const (
	attrCodec         = 0x07
	attrLogAppendTime = 0x08
	attrTransactional = 0x10
	attrControl       = 0x20
)

// Batch is a view of one record batch's bytes. The methods that return a field
// need only the header; the others need the whole batch. Timestamps are
// milliseconds since the Unix epoch.
type Batch []byte

// Header checks the header at the front of data and returns a view of it alone.
func Header(data []byte) (Batch, error) {
	if len(data) > posMagic && data[posMagic] != magic {
		return nil, fmt.Errorf("%w: magic is %d, not %d (Kafka 0.11 and later)", ErrMagic, data[posMagic], magic)
	}
	if len(data) < HeaderSize {
		return nil, fmt.Errorf("%w: %d bytes are too few for a header", ErrCorrupt, len(data))
	}
	b := Batch(data[:HeaderSize])
	if b.Size() < HeaderSize {
		return nil, fmt.Errorf("%w: its length is %d", ErrCorrupt, b.i32(posLength))
	}
	return b, nil
}

// Next cuts the first batch off data and checks its length and checksum.
func Next(data []byte) (b Batch, rest []byte, err error) {
	if b, err = Header(data); err != nil {
		return nil, nil, err
	}
	size := b.Size()
	if size > len(data) {
		return nil, nil, fmt.Errorf("%w: only %d of its %d bytes are there", ErrCorrupt, len(data), size)
	}
	b = Batch(data[:size:size])
	if stored, actual := uint32(b.i32(posCRC)), b.checksum(); stored != actual {
		return nil, nil, fmt.Errorf("%w: its checksum is %08x but its bytes give %08x", ErrCorrupt, stored, actual)
	}
	return b, data[size:], nil
}

// All yields the batches in data, checked as by Next. An error ends it.
func All(data []byte) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		for rest := data; len(rest) > 0; {
			b, after, err := Next(rest)
			if !yield(b, err) {
				return
			}
			rest = after
		}
	}
}

// Size returns the length of the whole batch, as its header states it.
func (b Batch) Size() int { return posLeaderEpoch + int(b.i32(posLength)) }

// BaseOffset returns the first offset that the batch was given.
func (b Batch) BaseOffset() Offset { return Offset(b.i64(posBaseOffset)) }

// LastOffset returns the last offset that the batch was given. Compaction may
// since have removed the records at either end.
func (b Batch) LastOffset() Offset { return b.BaseOffset() + Offset(b.i32(posLastOffsetDelta)) }

// LeaderEpoch returns the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() LeaderEpoch { return LeaderEpoch(b.i32(posLeaderEpoch)) }

// Count returns the number of records.
func (b Batch) Count() int { return int(b.i32(posCount)) }

// Codec returns the compression of the records.
func (b Batch) Codec() Codec { return Codec(b.i16(posAttributes) & attrCodec) }

// LogAppendTime reports whether MaxTimestamp is the broker's time and stands
// for every record's.
func (b Batch) LogAppendTime() bool { return b.i16(posAttributes)&attrLogAppendTime != 0 }

// Transactional reports whether the batch is part of a transaction.
func (b Batch) Transactional() bool { return b.i16(posAttributes)&attrTransactional != 0 }

// Control reports whether the batch holds a transaction marker instead of data.
func (b Batch) Control() bool { return b.i16(posAttributes)&attrControl != 0 }

// MaxTimestamp returns the greatest timestamp of any record.
func (b Batch) MaxTimestamp() int64 { return b.i64(posMaxTimestamp) }

// ProducerID returns the idempotent producer, or NoProducerID.
func (b Batch) ProducerID() ProducerID { return ProducerID(b.i64(posProducerID)) }

// ProducerEpoch returns the producer's epoch.
func (b Batch) ProducerEpoch() ProducerEpoch { return ProducerEpoch(b.i16(posProducerEpoch)) }

// BaseSequence returns the sequence that goes with BaseOffset.
func (b Batch) BaseSequence() Sequence { return Sequence(b.i32(posBaseSequence)) }

// LastSequence returns the sequence that goes with LastOffset.
func (b Batch) LastSequence() Sequence { return b.BaseSequence().Add(b.i32(posLastOffsetDelta)) }

// Assign gives the batch its place in a log.
func (b Batch) Assign(base Offset, epoch LeaderEpoch) {
	b.put64(posBaseOffset, int64(base))
	b.put32(posLeaderEpoch, int32(epoch))
}

// SetLogAppendTime makes timestamp the time of every record.
func (b Batch) SetLogAppendTime(timestamp int64) {
	b.put16(posAttributes, b.i16(posAttributes)|attrLogAppendTime)
	b.put64(posMaxTimestamp, timestamp)
	b.seal()
}

// seal brings the length and checksum up to date.
func (b Batch) seal() {
	b.put32(posLength, int32(len(b)-posLeaderEpoch))
	b.put32(posCRC, int32(b.checksum()))
}

func (b Batch) checksum() uint32 {
	return crc32.Checksum(b[posAttributes:], crc32.MakeTable(crc32.Castagnoli))
}

func (b Batch) i16(pos int) int16 { return int16(binary.BigEndian.Uint16(b[pos:])) }
func (b Batch) i32(pos int) int32 { return int32(binary.BigEndian.Uint32(b[pos:])) }
func (b Batch) i64(pos int) int64 { return int64(binary.BigEndian.Uint64(b[pos:])) }

func (b Batch) put16(pos int, v int16) { binary.BigEndian.PutUint16(b[pos:], uint16(v)) }
func (b Batch) put32(pos int, v int32) { binary.BigEndian.PutUint32(b[pos:], uint32(v)) }
func (b Batch) put64(pos int, v int64) { binary.BigEndian.PutUint64(b[pos:], uint64(v)) }
