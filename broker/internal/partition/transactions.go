package partition

import (
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
)

// Guard spans the time from before a coordinator is asked whether a partition is in
// a transaction until the batch is appended. The batch is refused if, meanwhile,
// the transaction has ended here or the leader has changed.
type Guard struct {
	epoch batch.LeaderEpoch
	since batch.Offset
	// Open says that the transaction has begun here, so that nobody need be asked.
	Open         bool
	verification *log.Verification
}

// NoGuard is for a batch that is not transactional.
func NoGuard() Guard { return Guard{epoch: batch.NoLeaderEpoch} }

// Guard starts to guard a producer's next transactional batch.
func (p *Partition) Guard(id batch.ProducerID, epoch batch.ProducerEpoch) (Guard, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	leader, err := p.leading(batch.NoLeaderEpoch)
	if err != nil {
		return Guard{}, err
	}
	return Guard{epoch: leader.Epoch(), since: p.log.EndOffset(), Open: p.log.InTransaction(id, epoch)}, nil
}

// Verified records that the coordinator of that epoch has said yes.
func (g *Guard) Verified(coordinator batch.LeaderEpoch) {
	g.verification = &log.Verification{Since: g.since, CoordinatorEpoch: coordinator}
}

// Overtaken reports whether a marker has arrived since a verified guard began. An
// answer that adds a partition waits for the markers of the transaction before, so
// the marker may be one of those, and it is worth asking again under a new guard.
func (p *Partition) Overtaken(g Guard, id batch.ProducerID, epoch batch.ProducerEpoch) bool {
	return errors.Is(p.log.CheckTransactional(id, epoch, g.verification), log.ErrNotInTransaction)
}

// AppendGuarded is [Partition.Append] for a transactional batch.
func (p *Partition) AppendGuarded(g Guard, records []byte, acks Acks) (Receipt, error) {
	receipt, err := p.append(g.epoch, records, acks, g.verification)
	if errcode.Of(err) == kerr.FencedLeaderEpoch.Code {
		// The epoch is the guard's, and means nothing to a producer.
		err = errcode.Errorf(kerr.NotLeaderForPartition, "partition %s: %v", p.name, err)
	}
	return receipt, err
}

// AppendOwn appends a batch that this broker has built, and so needs no checking.
// A transactional one has no sequence, and must have passed [Partition.CheckGuard].
func (p *Partition) AppendOwn(believed batch.LeaderEpoch, b batch.Batch) (Receipt, error) {
	checked := &log.Verification{Since: math.MaxInt64, CoordinatorEpoch: math.MaxInt32}
	return p.writeBatch(believed, AllInSync, b, checked)
}

// AppendMarker ends a transaction. A marker that is known to be here gets a receipt too.
func (p *Partition) AppendMarker(believed batch.LeaderEpoch, m batch.Marker) (Receipt, error) {
	return p.write(believed, AllInSync, func(epoch batch.LeaderEpoch, now time.Time) (log.Appended, error) {
		return p.log.AppendMarker(m, epoch, now)
	})
}

// CheckGuard returns the refusal, if any, that the producer's batch would now get under g.
func (p *Partition) CheckGuard(g Guard, id batch.ProducerID, epoch batch.ProducerEpoch) error {
	if _, _, _, err := p.readable(g.epoch); err != nil {
		return err
	}
	if err := p.log.CheckTransactional(id, epoch, g.verification); err != nil {
		return p.storageError(err)
	}
	return nil
}

// CheckMarker reports what [Partition.AppendMarker] would now make of a marker.
func (p *Partition) CheckMarker(m batch.Marker) (duplicate bool, err error) {
	if duplicate, err = p.log.CheckMarker(m); err != nil {
		return false, p.storageError(err)
	}
	return duplicate, nil
}

// Producers describes the producers that the partition remembers, if this replica leads.
func (p *Partition) Producers() ([]log.Producer, error) {
	if _, _, _, err := p.readable(batch.NoLeaderEpoch); err != nil {
		return nil, err
	}
	return p.log.Producers(), nil
}
