package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/internal/recall"
	"github.com/logchute/logchute/plugins/sdk"
)

// recordWeight is about what a record in flight costs beyond its bytes.
const recordWeight = 320

// slab is the memory of one batch in flight. It is used again once that is durable.
type slab struct {
	transformed transform.Result
	records     []kgo.Record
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
		weight: min(weight, s.cfg.InFlightBytes), slab: slab, receipt: newReceipt(len(slab.records)),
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
	kept, now := slab.transformed.Records, time.Now()
	slab.records = slices.Grow(slab.records[:0], len(kept))[:len(kept)]
	// A listener cannot read a record again once the fault is mended, and one sender
	// must not be able to stop it for all.
	listens, taken := split.Endless && s.cfg.Local, 0
	for i := range kept {
		size := s.prepare(&slab.records[taken], &kept[i], now)
		weight += int64(size + recordWeight)
		tooLarge, keyless := size > s.producer.MaxRecordBytes, s.producer.Compacted && slab.records[taken].Key == nil
		switch {
		case tooLarge && listens:
			slab.refuse(i, "with its key and headers it is %d bytes, and topic %s takes %d", size, s.cfg.Topic, s.producer.MaxRecordBytes)
		case keyless && listens:
			slab.refuse(i, "it has no key, and topic %s is compacted", s.cfg.Topic)
		case tooLarge:
			return 0, &sdk.RecordTooLargeError{Where: "one from " + split.ID + ", with its key and headers and after any transforms,", Bytes: int64(size)}
		case keyless:
			return 0, sdk.Permanent(fmt.Errorf("a record from %s has no key, and topic %s is compacted; reading stopped before it. "+
				"Give every record a key, or set the topic's cleanup.policy to delete", split.ID, s.cfg.Topic))
		default:
			taken++
		}
	}
	// From here on, the transformed records are only counted.
	slab.records, slab.transformed.Records = slab.records[:taken], kept[:taken]
	return weight + slab.transformed.Unshared, nil
}

// prepare fills in a record for the producer, and returns its size.
func (s *Source) prepare(out *kgo.Record, in *sdk.Record, now time.Time) (size int) {
	*out = kgo.Record{Key: in.Key, Value: in.Value, Timestamp: in.Timestamp}
	if out.Timestamp.IsZero() {
		out.Timestamp = now
	}
	if s.cfg.Key != nil {
		out.Key = keyOf(in.Value, s.cfg.Key)
	}
	const headerFraming = 10
	for _, header := range in.Headers {
		out.Headers = append(out.Headers, kgo.RecordHeader(header))
		size += len(header.Key) + len(header.Value) + headerFraming
	}
	return size + len(out.Key) + len(out.Value)
}
