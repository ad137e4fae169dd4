package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/internal/units"
	"github.com/logchute/logchute/plugins/sdk"
)

// Splits are listed every listInterval, or so much less often that listing
// takes one part in listShare of the time. A split that failed waits for the next
// listing too, so one slow answer must not put that off for long.
const (
	listInterval        = 250 * time.Millisecond
	longestListInterval = 5 * time.Second
	listShare           = 20
)

// readSplits lists the splits again and again, and reads those that have more.
func (s *Source) readSplits(ctx context.Context, share *share) error {
	ctx, cancel := context.WithCancel(ctx)
	var endless sync.WaitGroup
	defer endless.Wait()
	defer cancel()

	var all []sdk.Split
	var listing time.Duration
	for first := true; ctx.Err() == nil; first = false {
		if first || !s.cfg.Once {
			began := time.Now()
			var err error
			if all, err = s.cfg.Connector.Splits(ctx); err != nil {
				return fmt.Errorf("list what there is to read: %w", err)
			}
			if first && len(all) == 0 {
				s.cfg.Log.Warn("found nothing to read; check the source's options")
			}
			listing = time.Since(began)
		}
		own, others := share.divide(all)
		s.splits.list(own, first)
		if err := share.openLanes(ctx, own); err != nil {
			return err
		}
		s.listed()
		for _, split := range own {
			if ctx.Err() != nil {
				return nil
			}
			switch ctx, shipper := share.begin(ctx, split); {
			case shipper == nil:
			case split.Endless:
				endless.Go(func() { s.read(ctx, share, shipper, split) })
			default:
				s.read(ctx, share, shipper, split)
			}
		}

		var ended <-chan struct{}
		wait := min(max(listInterval, listing*listShare), longestListInterval)
		if s.cfg.Once {
			if s.splits.allEnded() {
				if done, err := share.heldElsewhere(ctx, others); done || err != nil {
					return err
				}
			}
			wait, ended = listInterval, s.splits.endedMore
		}
		select {
		case <-ended:
		case <-share.grew:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return nil
}

// read ships a split's batches. It does not wait for them to be durable: the
// shipper closes the reader once they are.
func (s *Source) read(ctx context.Context, share *share, shipper *shipper, split sdk.Split) {
	r := &reading{split: split, transforms: transform.Chain(s.cfg.Transforms).NewRunner()}
	r.err = retry.Guard(func() (err error) {
		r.reader, err = s.cfg.Connector.Open(ctx, sdk.SourceTask{
			Split: split, Position: shipper.positions.get(split.ID), Once: s.cfg.Once,
			MaxRecordBytes: shipper.topic.MaxRecordBytes, Log: s.cfg.Log,
		})
		if err != nil {
			r.reader = nil
			return err
		}
		s.splits.opened(split.ID)
		for ctx.Err() == nil {
			batch, err := r.reader.Read(ctx)
			if err == io.EOF { //nolint:errorlint // One that is wrapped is a failure, such as a connection that was cut.
				return nil
			}
			if err == nil {
				err = share.assure(ctx)
			}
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
			"topics: {%s: {config: {max.message.bytes: %d}}}, and segment.bytes if that is lower",
			r.err, s.cfg.Topic, units.FormatSize(int64(shipper.topic.MaxRecordBytes)),
			s.cfg.Topic, (tooLarge.Bytes>>20+2)<<20))
	}
	if r.err != nil && ctx.Err() != nil && !sdk.IsPermanent(r.err) {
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
	// when the source stopped, or the split moved, first.
	err error
}
