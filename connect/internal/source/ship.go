package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/internal/recall"
	"github.com/logchute/logchute/plugins/sdk"
)

// recordWeight is about what a record in flight costs beyond its bytes.
const recordWeight = 160

// slab is the memory of one batch in flight. It is used again once that is durable.
type slab struct {
	transformed transform.Result
	// records are what goes to the topic: the transformed ones themselves or, since those
	// may be the reader's, a copy in own.
	records, own []sdk.Record
}

func (s *slab) reset() {
	clear(s.own)
	s.records, s.own = nil, s.own[:0]
	s.transformed.Reset()
}

// refuse makes a dead letter of one of the transformed records.
func (s *slab) refuse(i int, format string, args ...any) {
	s.transformed.Failed = append(s.transformed.Failed, sdk.Rejection{Index: s.transformed.Origin(i), Reason: fmt.Sprintf(format, args...)})
}

// ship queues all of a batch or none of it.
func (s *shipper) ship(ctx context.Context, r *reading, batch sdk.SourceBatch) error {
	rejected, err := rejections(batch)
	if err != nil {
		return sdk.Permanent(fmt.Errorf("%s: %w", r.split.ID, err))
	}
	slab := s.slabs.Get().(*slab)
	r.transforms.Apply(batch.Records, &slab.transformed, rejected...)
	weight, err := s.prepareAll(slab, r.split)
	if err != nil {
		return err
	}
	next := &shipment{
		reading: r, read: batch.Records, position: batch.Position, progress: batch.Progress,
		weight: min(weight, s.cfg.InFlightBytes), slab: slab,
	}
	if reader, ok := r.reader.(recall.Reader); ok {
		next.notes = reader.Notes()
	}
	if err := s.room.Acquire(ctx, next.weight); err != nil {
		return err
	}
	select {
	case s.queue <- next:
		return nil
	case <-s.failed:
		return context.Canceled
	}
}

// rejections returns a batch's own, in order and one to a record.
func rejections(batch sdk.SourceBatch) ([]sdk.Rejection, error) {
	rejected := slices.Clone(batch.Rejected)
	for _, rejection := range rejected {
		if rejection.Index < 0 || rejection.Index >= len(batch.Records) {
			return nil, fmt.Errorf("the connector rejected record %d of a batch of %d; that is a bug in the connector", rejection.Index, len(batch.Records))
		}
	}
	slices.SortStableFunc(rejected, func(a, b sdk.Rejection) int { return a.Index - b.Index })
	return slices.CompactFunc(rejected, func(a, b sdk.Rejection) bool { return a.Index == b.Index }), nil
}

// prepareAll fills in a slab's records, checks that the topic takes them, and
// returns how much memory the batch holds.
func (s *shipper) prepareAll(slab *slab, split sdk.Split) (weight int64, err error) {
	kept := slab.transformed.Records
	// A listener cannot read a record again once the fault is mended, and one sender
	// must not be able to stop it for all.
	listens, taken := split.Endless && s.cfg.Local, 0
	if slab.records = kept; listens || s.cfg.Key != nil {
		slab.own = append(slab.own, kept...)
		slab.records = slab.own
	}
	for i := range slab.records {
		record := &slab.records[i]
		size := s.prepare(record)
		weight += int64(size + recordWeight)
		tooLarge, keyless := size > s.topic.MaxRecordBytes, s.topic.Compacted && record.Key == nil
		switch {
		case tooLarge && listens:
			slab.refuse(i, "with its key and headers it is %d bytes, and topic %s takes %d", size, s.cfg.Topic, s.topic.MaxRecordBytes)
		case keyless && listens:
			slab.refuse(i, "it has no key, and topic %s is compacted", s.cfg.Topic)
		case tooLarge:
			return 0, &sdk.RecordTooLargeError{Where: "one from " + split.ID + ", with its key and headers and after any transforms,", Bytes: int64(size)}
		case keyless:
			return 0, sdk.Permanent(fmt.Errorf("a record from %s has no key, and topic %s is compacted; reading stopped before it. "+
				"Give every record a key, or set the topic's cleanup.policy to delete", split.ID, s.cfg.Topic))
		case taken < i:
			slab.records[taken] = *record
			fallthrough
		default:
			taken++
		}
	}
	// From here on, the transformed records are only counted.
	slab.records, slab.transformed.Records = slab.records[:taken], kept[:taken]
	return weight + slab.transformed.Unshared, nil
}

// prepare gives a record its key, if the source has a field for that, and returns the
// size that the topic's limit applies to.
func (s *Source) prepare(record *sdk.Record) int {
	if s.cfg.Key != nil {
		record.Key = keyOf(record.Value, s.cfg.Key)
	}
	const headerFraming = 10
	size := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += len(header.Key) + len(header.Value) + headerFraming
	}
	return size
}
