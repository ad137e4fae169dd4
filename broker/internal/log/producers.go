package log

import (
	"fmt"
	"slices"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
)

// retainedBatches is how many requests an idempotent producer may have in flight.
const retainedBatches = 5

// producers is what the log's batches say about idempotent producers. It lives
// in the checkpoint, so it outlasts the batches themselves.
type producers struct {
	ByID map[batch.ProducerID]*producer `json:"by_id,omitempty"`
	// KnownFrom is above every id that the log has forgotten. A producer from
	// there on that is not in ByID has never written here.
	KnownFrom batch.ProducerID `json:"known_from"`
}

type producer struct {
	Epoch      batch.ProducerEpoch `json:"epoch"`
	LastAppend int64               `json:"last_append"`
	Batches    []producedBatch     `json:"batches"` // the newest is last; never empty
	Marked     marked              `json:"marked,omitzero"`
}

// marked describes a producer's last marker.
type marked struct {
	End         batch.Offset      `json:"end"`
	Coordinator batch.LeaderEpoch `json:"coordinator"`
}

type producedBatch struct {
	BaseSequence  batch.Sequence `json:"base_sequence"`
	LastSequence  batch.Sequence `json:"last_sequence"`
	Base          batch.Offset   `json:"base"`
	Last          batch.Offset   `json:"last"`
	LogAppendTime int64          `json:"log_append_time"`
}

// check judges b's epoch and sequence. For a retry it returns the original.
func (ps *producers) check(b batch.Batch) (Appended, error) {
	id, epoch, sequence := b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()
	if id < 0 || sequence == batch.NoSequence { // Only a broker's own batch has none.
		return Appended{}, nil
	}
	p := ps.ByID[id]
	var expected batch.Sequence
	switch {
	case p == nil && sequence != 0 && id >= ps.KnownFrom:
		// Its first batch was refused, and taking this one would reorder them.
		return Appended{}, fmt.Errorf("%w: the first batch from %d has sequence %d", ErrUnknownProducer, id, sequence)
	case p == nil:
		return Appended{}, nil
	case epoch < p.Epoch:
		return Appended{}, p.fences(id, epoch)
	case epoch == p.Epoch:
		for _, old := range p.Batches {
			if old.BaseSequence == sequence && old.LastSequence == b.LastSequence() {
				return Appended{Base: old.Base, Last: old.Last, LogAppendTime: old.LogAppendTime, Duplicate: true}, nil
			}
		}
		expected = p.last().LastSequence.Add(1)
	}
	if sequence != expected {
		return Appended{}, fmt.Errorf("%w: producer %d sent %d, and %d comes next", ErrOutOfOrderSequence, id, sequence, expected)
	}
	return Appended{}, nil
}

func (p *producer) fences(id batch.ProducerID, epoch batch.ProducerEpoch) error {
	return fmt.Errorf("%w: %d has epoch %d, not %d", ErrProducerFenced, id, p.Epoch, epoch)
}

// observe records a batch that is in the log. A control batch must be whole.
func (ps *producers) observe(b batch.Batch, now time.Time) {
	id := b.ProducerID()
	if id < 0 || isScar(b) {
		return
	}
	p := ps.ByID[id]
	if p == nil {
		if ps.ByID == nil {
			ps.ByID = map[batch.ProducerID]*producer{}
		}
		p = &producer{}
		ps.ByID[id] = p
	}
	if p.Epoch != b.ProducerEpoch() {
		p.Epoch, p.Batches = b.ProducerEpoch(), p.Batches[:0]
	}
	p.LastAppend = now.UnixMilli()
	if m, ok := b.Marker(); ok {
		p.Marked = marked{b.LastOffset() + 1, m.CoordinatorEpoch}
		if len(p.Batches) == 0 {
			p.Batches = append(p.Batches, before(0, b.LastOffset()))
		}
		return
	}
	if len(p.Batches) == retainedBatches {
		p.Batches = slices.Delete(p.Batches, 0, 1)
	}
	p.Batches = append(p.Batches, producedBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.LastOffset(), logAppendTime(b)})
}

// before stands in, at an offset, for the batch after which a sequence is due.
func before(due batch.Sequence, at batch.Offset) producedBatch {
	return producedBatch{batch.NoSequence, due.Add(-1), at, at, batch.NoTimestamp}
}

// truncate forgets the batches that reach end. Of those, lost has each
// producer's first header, which is a marker's only if it has no other. earlier is
// what the batches just below end say about the same producers.
func (ps *producers) truncate(end batch.Offset, lost map[batch.ProducerID]batch.Batch, earlier producers, now time.Time) {
	for id, p := range ps.ByID {
		p.Batches = slices.DeleteFunc(p.Batches, func(b producedBatch) bool { return b.Last >= end })
		if found := earlier.ByID[id]; p.Marked.End > end && found != nil {
			p.Marked = found.Marked
		} else if p.Marked.End > end {
			p.Marked = marked{}
		}
		if len(p.Batches) == 0 {
			delete(ps.ByID, id)
		}
	}
	for id, first := range lost {
		p, found := ps.ByID[id], earlier.ByID[id]
		if p == nil || found != nil && found.Epoch == p.Epoch && len(found.Batches) > len(p.Batches) && found.last() == p.last() {
			p = found
		}
		if first.BaseSequence() == batch.NoSequence {
			if p != nil {
				ps.ByID[id] = p
			}
			continue
		}
		// What came before may be out of reach, but the sequence that is due is known.
		due := first.BaseSequence()
		follows := p != nil && (p.Epoch != first.ProducerEpoch() && due == 0 ||
			p.Epoch == first.ProducerEpoch() && p.last().LastSequence.Add(1) == due)
		if !follows {
			p = &producer{Epoch: first.ProducerEpoch(), LastAppend: now.UnixMilli(), Batches: []producedBatch{before(due, batch.NoOffset)}}
		}
		ps.ByID[id] = p
	}
}

func (p *producer) last() producedBatch { return p.Batches[len(p.Batches)-1] }

// needed returns, for each producer, the offset from which a replica needs its
// batches' headers to know what this log knows. Those beyond committed may yet
// be truncated, and if that is all that are remembered, any other may be needed.
func (ps *producers) needed(committed batch.Offset) map[batch.ProducerID]batch.Offset {
	from := make(map[batch.ProducerID]batch.Offset, len(ps.ByID))
	for id, p := range ps.ByID {
		if from[id] = p.Batches[0].Last; from[id] >= committed {
			from[id] = 0
		}
	}
	return from
}

// expire forgets the producers that have been silent for ttl, by the broker's
// clock, and have no transaction open. It reports whether there were any.
func (ps *producers) expire(ttl time.Duration, ts *transactions, now time.Time) (expired bool) {
	for id, p := range ps.ByID {
		if elapsed(ttl, p.LastAppend, now) && !ts.isOpen(id) {
			delete(ps.ByID, id)
			ps.KnownFrom, expired = max(ps.KnownFrom, id+1), true
		}
	}
	return expired
}

func (ps *producers) clone() producers {
	c := producers{ByID: make(map[batch.ProducerID]*producer, len(ps.ByID)), KnownFrom: ps.KnownFrom}
	for id, p := range ps.ByID {
		c.ByID[id] = &producer{p.Epoch, p.LastAppend, slices.Clone(p.Batches), p.Marked}
	}
	return c
}
