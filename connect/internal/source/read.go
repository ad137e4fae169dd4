package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/internal/units"
	"github.com/logchute/logchute/plugins/sdk"
)

// Splits are listed every listInterval, or so much less often that listing
// takes one part in listShare of the time.
const (
	listInterval = 250 * time.Millisecond
	listShare    = 20
)

// readSplits lists the splits again and again, and reads those that have more.
func (s *Source) readSplits(ctx context.Context, shipper *shipper) error {
	ctx, cancel := context.WithCancel(ctx)
	var endless sync.WaitGroup
	defer endless.Wait()
	defer cancel()

	var listed []sdk.Split
	var listing time.Duration
	for first := true; ctx.Err() == nil; first = false {
		if first || !s.cfg.Once {
			began := time.Now()
			all, err := s.cfg.Connector.Splits(ctx)
			if err != nil {
				return fmt.Errorf("list what there is to read: %w", err)
			}
			if first && len(all) == 0 {
				s.cfg.Log.Warn("found nothing to read; check the source's options")
			}
			listed = slices.DeleteFunc(slices.Clone(all), func(split sdk.Split) bool { return !shipper.positions.owns(split.ID) })
			listing = time.Since(began)
			s.splits.list(listed, first)
		}
		for _, split := range listed {
			switch {
			case ctx.Err() != nil || !s.splits.begin(split):
			case split.Endless:
				endless.Go(func() { s.read(ctx, shipper, split) })
			default:
				s.read(ctx, shipper, split)
			}
		}
		if !s.cfg.Once {
			retry.Sleep(ctx, max(listInterval, listing*listShare))
			continue
		}
		if s.splits.allEnded() {
			return nil
		}
		select {
		case <-s.splits.endedMore:
		case <-time.After(listInterval):
		case <-ctx.Done():
		}
	}
	return nil
}

// read ships a split's batches. It does not wait for them to be durable: the
// shipper closes the reader once they are.
func (s *Source) read(ctx context.Context, shipper *shipper, split sdk.Split) {
	r := &reading{split: split, transforms: transform.Chain(s.cfg.Transforms).NewRunner()}
	r.err = retry.Guard(func() (err error) {
		r.reader, err = s.cfg.Connector.Open(ctx, sdk.SourceTask{
			Split: split, Position: shipper.positions.get(split.ID), Once: s.cfg.Once,
			MaxRecordBytes: shipper.producer.MaxRecordBytes, Log: s.cfg.Log,
		})
		if err != nil {
			r.reader = nil
			return err
		}
		for ctx.Err() == nil {
			batch, err := r.reader.Read(ctx)
			if err == nil {
				err = shipper.ship(ctx, r, batch)
			}
			if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if tooLarge, ok := errors.AsType[*sdk.RecordTooLargeError](r.err); ok {
		r.err = sdk.Permanent(fmt.Errorf("%w, and topic %s takes %s; reading stopped before it. To go on, raise the limit in the pipeline file: "+
			"topics: {%s: {config: {max.message.bytes: %d}}}", r.err, s.cfg.Topic, units.FormatSize(int64(shipper.producer.MaxRecordBytes)),
			s.cfg.Topic, (tooLarge.Bytes>>20+2)<<20))
	}
	switch {
	case errors.Is(r.err, io.EOF):
		r.err = nil
	case ctx.Err() != nil && !sdk.IsPermanent(r.err):
		r.err = context.Canceled
	}
	shipper.end(r)
}

// reading is the life of one reader.
type reading struct {
	split      sdk.Split
	transforms *transform.Runner
	reader     sdk.Reader // nil if it did not open
	// err is why reading ended: nil at the split's end, and context.Canceled
	// when the source stopped first.
	err error
}
