package log

import (
	"fmt"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Verification is a coordinator's word that this partition is in a producer's
// transaction. Without it a late batch could begin a transaction that nobody ends.
type Verification struct {
	// Since is where the log ended before the coordinator was asked. A marker from
	// there on may have ended the transaction that the answer was about.
	Since            batch.Offset
	CoordinatorEpoch batch.LeaderEpoch
}

// InTransaction reports whether a producer has a transaction open in that epoch,
// in which case its batches need no [Verification].
func (l *Log) InTransaction(id batch.ProducerID, epoch batch.ProducerEpoch) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.state.Producers.ByID[id]
	return l.state.Transactions.isOpen(id) && p != nil && p.Epoch == epoch
}

// CheckTransactional returns the error that [Log.AppendVerified] would now give a
// transactional batch, its sequence aside.
func (l *Log) CheckTransactional(id batch.ProducerID, epoch batch.ProducerEpoch, v *Verification) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.checkTransactional(id, epoch, v)
}

// CheckMarker reports what [Log.AppendMarker] would now make of a marker.
func (l *Log) CheckMarker(m batch.Marker) (duplicate bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	original, err := l.state.checkMarker(m)
	return original.Duplicate, err
}

// AppendMarker is [Log.Append] for the marker that ends a transaction.
func (l *Log) AppendMarker(m batch.Marker, epoch batch.LeaderEpoch, now time.Time) (Appended, error) {
	return l.append(m.Batch(now.UnixMilli()), epoch, now, func() (Appended, error) { return l.state.checkMarker(m) })
}

// checkBatch decides whether a leader may append b. For a retry it returns the original.
func (s *state) checkBatch(b batch.Batch, v *Verification) (Appended, error) {
	switch original, err := s.Producers.check(b); {
	case err != nil || original.Duplicate:
		return original, err
	case b.Transactional():
		return Appended{}, s.checkTransactional(b.ProducerID(), b.ProducerEpoch(), v)
	case s.Transactions.isOpen(b.ProducerID()):
		return Appended{}, fmt.Errorf("%w: producer %d has one open, and this batch is not transactional", ErrNotInTransaction, b.ProducerID())
	}
	return Appended{}, nil
}

func (s *state) checkTransactional(id batch.ProducerID, epoch batch.ProducerEpoch, v *Verification) error {
	p := s.Producers.ByID[id]
	switch open := p != nil && s.Transactions.isOpen(id); {
	case p != nil && epoch < p.Epoch:
		return p.fences(id, epoch)
	case open && epoch > p.Epoch:
		return fmt.Errorf("%w: producer %d still has one open in epoch %d", ErrNotInTransaction, id, p.Epoch)
	case open:
		return nil
	case v == nil:
		return fmt.Errorf("%w: producer %d has none open here", ErrNotInTransaction, id)
	case p != nil && (p.Marked.End > v.Since || p.Marked.Coordinator > v.CoordinatorEpoch):
		return fmt.Errorf("%w: that of producer %d has ended", ErrNotInTransaction, id)
	}
	return nil
}

func (s *state) checkMarker(m batch.Marker) (Appended, error) {
	switch p := s.Producers.ByID[m.ProducerID]; {
	case p == nil:
	case m.CoordinatorEpoch < p.Marked.Coordinator:
		return Appended{}, fmt.Errorf("%w: epoch %d has written for producer %d, and this is %d",
			ErrCoordinatorFenced, p.Marked.Coordinator, m.ProducerID, m.CoordinatorEpoch)
	case m.ProducerEpoch < p.Epoch:
		return Appended{}, p.fences(m.ProducerID, m.ProducerEpoch)
	case m.ProducerEpoch == p.Epoch && m.Bumped:
		// Written again, it would end the next transaction. The first is somewhere
		// below the end.
		return Appended{Base: s.End - 1, Last: s.End - 1, LogAppendTime: batch.NoTimestamp, Duplicate: true}, nil
	}
	return Appended{}, nil
}
