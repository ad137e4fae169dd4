package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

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
}

// deliver takes a batch, and those that follow it closely, into the log. What the
// source promises comes down to the order of its records and their positions.
func (r *round) deliver(ctx context.Context) error {
	switch {
	case r.transactional():
		return r.transact(ctx)
	case r.cfg.Delivery == sdk.AtMostOnce:
		return inTurn(ctx, r.gather, r.storePositions, r.sendGathered, r.awaitRecords)
	default:
		return inTurn(ctx, r.gatherAndSend, r.awaitRecords, r.storePositions)
	}
}

func (r *round) transact(ctx context.Context) error {
	began := time.Now()
	err := r.producer.BeginTransaction()
	if err == nil {
		err = inTurn(ctx, r.gatherAndSend, r.storePositions, r.awaitRecords, r.commit)
	}
	if r.overruns.note(time.Since(began), err); err != nil {
		r.producer.Abort(ctx)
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
	if err := r.producer.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

// batches yields the round's first shipment, and adds and yields more until the
// round is complete. It leaves out those that only end a reading.
func (r *round) batches(yield func(*shipment) bool) {
	began, weight := time.Now(), int64(0)
	for next := r.shipments[0]; next.last || yield(next); r.shipments = append(r.shipments, next) {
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

func (r *round) gather(context.Context) error {
	r.batches(func(*shipment) bool { return true })
	return nil
}

func (r *round) gatherAndSend(ctx context.Context) error {
	for batch := range r.batches {
		if err := r.send(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) sendGathered(ctx context.Context) error {
	for _, shipment := range r.shipments {
		if shipment.last {
			continue
		}
		if err := r.send(ctx, shipment); err != nil {
			return err
		}
	}
	return nil
}

// send has the dead letters go first, so that failing to send them repeats none of
// the batch's other records.
func (r *round) send(ctx context.Context, batch *shipment) error {
	if err := r.letters.SendFromSplit(ctx, batch.split.ID, batch.read, batch.slab.transformed.Failed); err != nil {
		return err
	}
	records, delivered := batch.slab.records, batch.receipt.delivered
	ctx = context.WithoutCancel(ctx)
	for i := range records {
		r.producer.Produce(ctx, &records[i], delivered)
	}
	return nil
}

func (r *round) awaitRecords(ctx context.Context) error {
	for _, shipment := range r.shipments {
		if shipment.last {
			continue
		}
		if err := shipment.receipt.await(ctx, r.cfg); err != nil {
			// The log would refuse it again.
			if errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.InvalidTimestamp) {
				err = sdk.Permanent(err)
			}
			return fmt.Errorf("write to topic %s: %w", r.cfg.Topic, err)
		}
	}
	return nil
}

// storePositions lets the lane believe them before they are committed, which is
// safe because no lane outlives a round that fails, nor reopens a split before
// the rounds of its last reading have ended.
func (r *round) storePositions(ctx context.Context) error {
	latest := map[string][]byte{}
	for _, shipment := range r.shipments {
		if !shipment.last {
			maps.Copy(latest, shipment.notes)
			latest[shipment.split.ID] = shipment.position
		}
	}
	if err := r.positions.store(ctx, r.producer, latest, r.cfg); err != nil {
		return fmt.Errorf("store positions: %w", err)
	}
	return nil
}
