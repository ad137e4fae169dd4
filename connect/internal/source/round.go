package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/plugins/sdk"
)

// A round costs several fsyncs whatever its size. One that has less than bulkBytes
// ends as soon as nothing is waiting. A larger one shows that the source has a
// backlog, and waits up to linger for each further batch, until it is longestRound
// old or has half of the room: the other half fills while it commits.
const (
	bulkBytes    = 256 << 10
	linger       = 20 * time.Millisecond
	longestRound = 250 * time.Millisecond
)

// round is the shipments that one write of positions serves.
type round struct {
	*shipper
	shipments []*shipment
	// latest has the last position, and notes, of each split in the round.
	latest map[string][]byte
}

// deliver takes a batch, and those that follow it closely, into the log. What the
// source promises comes down to the order of its records and their positions.
func (r *round) deliver(ctx context.Context) (err error) {
	switch r.gather(); {
	case r.transactional():
		err = r.transact(ctx)
	case r.cfg.Delivery == sdk.AtMostOnce:
		err = inTurn(ctx, r.addPositions, r.flush, r.addRecords, r.flush)
	default:
		err = inTurn(ctx, r.addRecords, r.flush, r.addPositions, r.flush)
	}
	if err == nil {
		r.positions.believe(r.latest)
	}
	return err
}

func (r *round) transact(ctx context.Context) error {
	began := time.Now()
	err := inTurn(ctx, r.addRecords, r.addPositions, r.flush, r.commit)
	if r.overruns.note(time.Since(began), err); err != nil {
		r.writer.Abort(ctx)
	}
	if errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) || errors.Is(err, kerr.InvalidTxnState) {
		return fmt.Errorf("the transaction timed out, or another worker has taken over, so its records will be read again: %w", err)
	}
	return err
}

func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// commit may fail having committed. The next lane finds out from the positions.
func (r *round) commit(ctx context.Context) error {
	if err := r.writer.Commit(ctx); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

// gather adds to the round's first shipment until the round is complete.
func (r *round) gather() {
	began, weight := time.Now(), int64(0)
	for next := r.shipments[0]; ; r.shipments = append(r.shipments, next) {
		if !next.last {
			maps.Copy(r.latest, next.notes)
			r.latest[next.split.ID] = next.position
		}
		if weight += next.weight; weight >= r.cfg.InFlightBytes/2 || time.Since(began) >= longestRound {
			return
		}
		if len(r.queue) == 0 && (weight < bulkBytes || next.last) {
			return
		}
		patience := time.After(linger)
		if len(r.queue) > 0 {
			patience = nil
		}
		select {
		case next = <-r.queue:
		case <-patience:
			return
		}
	}
}

// batches yields the round's shipments, but for those that only end a reading.
func (r *round) batches(yield func(*shipment) bool) {
	for _, shipment := range r.shipments {
		if !shipment.last && !yield(shipment) {
			return
		}
	}
}

// addRecords has the dead letters go first, so that failing to send them repeats none
// of the other records.
func (r *round) addRecords(ctx context.Context) error {
	for batch := range r.batches {
		if err := r.letters.SendFromSplit(ctx, batch.split.ID, batch.read, batch.slab.transformed.Failed); err != nil {
			return err
		}
	}
	for batch := range r.batches {
		if err := r.topic.Add(ctx, batch.slab.records); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) addPositions(ctx context.Context) error { return r.positions.add(ctx, r.latest) }

func (r *round) flush(ctx context.Context) error {
	err := r.await(ctx, r.writer.Flush)
	if errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.InvalidTimestamp) {
		err = sdk.Permanent(err) // The log would refuse it again.
	}
	if err != nil {
		return fmt.Errorf("write to topic %s: %w", r.cfg.Topic, err)
	}
	return nil
}
