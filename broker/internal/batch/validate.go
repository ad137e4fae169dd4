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
	var (
		index        Offset
		broken       error
		base               = b.BaseOffset()
		maxTimestamp int64 = math.MinInt64
	)
	err = b.walk(func(r rawRecord) bool {
		switch {
		case r.Offset-base != index:
			broken = fmt.Errorf("%w: record %d has offset delta %d", ErrInvalid, index, r.Offset-base)
		case r.Key == nil && rules.RequireKeys:
			broken = fmt.Errorf("%w: record %d has no key, which a compacted topic needs", ErrInvalid, index)
		}
		index++
		maxTimestamp = max(maxTimestamp, r.Timestamp)
		return broken == nil
	})
	if err := cmp.Or(err, broken); err != nil {
		return nil, err
	}
	if b.MaxTimestamp() != maxTimestamp {
		b.put64(posMaxTimestamp, maxTimestamp)
		b.seal()
	}
	return b, nil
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
