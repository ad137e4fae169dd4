package log

import (
	"github.com/logchute/logchute/broker/internal/batch"
)

// Compaction removes the records of aborted transactions at once. A marker goes as
// a tombstone does, but only once its transaction has no record left.
//
// A follower that was away meanwhile may hold those records. It would never see
// them ended, or would take the producer's next marker for theirs. So each run of
// removed markers leaves a scar: the last of them, emptied. No marker is removed
// from the midst of a transaction that survives, so a follower that meets a scar
// with one open knows that it has missed something, and copies the log afresh.

func isScar(b batch.Batch) bool { return b.Control() && b.Count() == 0 }

// isAborted reports whether a batch of records belongs to an aborted transaction.
func (c *compaction) isAborted(b batch.Batch) bool {
	if !b.Transactional() {
		return false
	}
	after := c.aborted[b.ProducerID()].from(b.BaseOffset())
	return len(after) > 0 && after[0].First <= b.BaseOffset()
}

func (e ended) byProducer() map[batch.ProducerID]ended {
	by := map[batch.ProducerID]ended{}
	for _, t := range e {
		by[t.Producer] = append(by[t.Producer], t)
	}
	return by
}

// survivor returns what is left of the next batch of the log, or nil.
func (c *compaction) survivor(b batch.Batch) (kept batch.Batch, err error) {
	if isScar(b) {
		return b, nil
	}
	if b.Control() {
		spent := len(c.surviving) == 0 && b.BaseOffset() < c.cleaning.Expired && !c.keepHeader(b)
		if delete(c.surviving, b.ProducerID()); spent {
			return b.Emptied(), nil
		}
		return b, nil
	}
	if !c.isAborted(b) {
		if kept, err = b.Filter(c.keep); err != nil {
			return nil, err
		}
	}
	if kept != nil && b.Transactional() {
		c.surviving[b.ProducerID()] = true
	}
	if kept == nil && c.keepHeader(b) {
		kept = b.Emptied()
	}
	return kept, nil
}

// missesMarker reports whether whole batches from a leader have a scar where this
// log would have a transaction open.
func (l *Log) missesMarker(records []byte) bool {
	l.mu.Lock()
	ts := transactions{Open: l.state.Transactions.clone().Open}
	l.mu.Unlock()
	for b := batch.Batch(records); len(b) > 0; b = b[b.Size():] {
		if isScar(b) && len(ts.Open) > 0 {
			return true
		}
		if b.Transactional() {
			ts.observe(b)
		}
	}
	return false
}
