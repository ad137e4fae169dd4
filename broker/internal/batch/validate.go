package batch

import (
	"cmp"
	"fmt"
	"math"
)

// Rules are what a topic asks of the batches produced to it.
type Rules struct {
	MaxBytes    int  // max.message.bytes; zero for no limit
	RequireKeys bool // set for a compacted topic
	// MaxDecompressedBytes is from 8 MiB up to the constant, which zero stands for.
	MaxDecompressedBytes int
}

// Validate checks that data, one partition's part of a produce request, is
// exactly one batch that every consumer can read, and returns a view of it.
// Some clients leave the header's max timestamp unset, so a wrong one is
// corrected in place. Nothing is allocated for a good, uncompressed batch.
func Validate(data []byte, rules Rules) (Batch, error) {
	if rules.MaxBytes > 0 && len(data) > rules.MaxBytes {
		return nil, fmt.Errorf("%w: it has %d bytes and max.message.bytes is %d; send less or raise the limit",
			ErrTooLarge, len(data), rules.MaxBytes)
	}
	b, rest, err := Next(data)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%w: %d bytes follow it, and a request holds one batch a partition", ErrInvalid, len(rest))
	}
	if err := b.validateHeader(); err != nil {
		return nil, err
	}
	var maxTimestamp int64
	err = b.expand(cmp.Or(rules.MaxDecompressedBytes, MaxDecompressedBytes), usualTurns, largeTurn, func(records []byte) (err error) {
		maxTimestamp, err = b.validateRecords(records, rules.RequireKeys)
		return err
	})
	if err != nil {
		return nil, err
	}
	if b.MaxTimestamp() != maxTimestamp {
		b.put64(posMaxTimestamp, maxTimestamp)
		b.seal()
	}
	return b, nil
}

func (b Batch) validateRecords(data []byte, requireKeys bool) (maxTimestamp int64, _ error) {
	baseTimestamp, maxTimestamp := b.i64(posBaseTimestamp), math.MinInt64
	var at layout
	for i := range b.Count() {
		switch {
		case !at.read(data):
			return 0, b.malformed(i)
		case at.offsetDelta != i:
			return 0, fmt.Errorf("%w: record %d has offset delta %d", ErrInvalid, i, at.offsetDelta)
		case requireKeys && at.key.length < 0:
			return 0, fmt.Errorf("%w: record %d has no key, which a compacted topic needs", ErrInvalid, i)
		}
		data, maxTimestamp = data[at.size:], max(maxTimestamp, baseTimestamp+at.timestampDelta)
	}
	return maxTimestamp, b.checkEnd(data)
}

func (b Batch) validateHeader() error {
	switch attributes, delta := b.i16(posAttributes), int(b.i32(posLastOffsetDelta)); {
	case b.Count() < 1:
		return fmt.Errorf("%w: it has %d records", ErrInvalid, b.Count())
	case delta != b.Count()-1:
		return fmt.Errorf("%w: it has %d records but its last offset delta is %d", ErrInvalid, b.Count(), delta)
	case attributes&^(attrCodec|attrTransactional) != 0:
		return fmt.Errorf("%w: attributes %#x include some that only a broker may set", ErrInvalid, attributes)
	case b.Transactional() && b.ProducerID() < 0:
		return fmt.Errorf("%w: it is transactional but has no producer id", ErrInvalid)
	case b.ProducerID() >= 0 && (b.ProducerEpoch() < 0 || b.BaseSequence() < 0):
		return fmt.Errorf("%w: producer %d has epoch %d and sequence %d", ErrInvalid,
			b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
	}
	return nil
}
