package log

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Transaction is one producer's transaction in one log.
type Transaction struct {
	Producer batch.ProducerID `json:"id"`
	// First is the offset of its first record, and Marker that of its end.
	First  batch.Offset `json:"first"`
	Marker batch.Offset `json:"marker"`
	// Stable is an offset below which no transaction was open after Marker.
	Stable batch.Offset `json:"stable"`
}

// transactions is what the log's batches say about transactions.
type transactions struct {
	// Open has the first offset of each that has no marker.
	Open map[batch.ProducerID]batch.Offset `json:"open,omitempty"`
	// Ending are those whose markers are not known to be committed. They still
	// hold readers back, and a truncation may open them again.
	Ending ended `json:"ending,omitempty"`
	// Aborted are those whose abort markers are in the log.
	Aborted ended `json:"aborted,omitempty"`
}

// ended is transactions in the order of their markers. An element is never
// written over, so a copy of the slice can be read without a lock.
type ended []Transaction

// from returns those whose markers are at or after an offset.
func (e ended) from(offset batch.Offset) ended {
	return e[sort.Search(len(e), func(i int) bool { return e[i].Marker >= offset }):]
}

func (e ended) below(offset batch.Offset) ended {
	return slices.Clip(e[:len(e)-len(e.from(offset))])
}

// without leaves out those whose markers are at some offsets, which are in order.
func (e ended) without(markers []batch.Offset) ended {
	if len(markers) == 0 {
		return e
	}
	return slices.DeleteFunc(slices.Clone(e), func(t Transaction) bool {
		_, found := slices.BinarySearch(markers, t.Marker)
		return found
	})
}

// observe records a whole transactional batch that is in the log. One that
// compaction has emptied neither begins nor ends anything.
func (ts *transactions) observe(b batch.Batch) {
	id := b.ProducerID()
	first, open := ts.Open[id]
	if m, ok := b.Marker(); ok && open {
		delete(ts.Open, id)
		t := Transaction{id, first, b.BaseOffset(), ts.firstOpen(b.BaseOffset() + 1)}
		if ts.Ending = append(ts.Ending, t); !m.Commit {
			ts.Aborted = append(ts.Aborted, t)
		}
	} else if !open && !b.Control() && b.Count() > 0 {
		ts.open(id, b.BaseOffset())
	}
}

func (ts *transactions) open(id batch.ProducerID, first batch.Offset) {
	if ts.Open == nil {
		ts.Open = map[batch.ProducerID]batch.Offset{}
	}
	ts.Open[id] = first
}

func (ts *transactions) isOpen(id batch.ProducerID) bool {
	_, open := ts.Open[id]
	return open
}

// firstOpen returns where the oldest open transaction begins, or limit if that is lower.
func (ts *transactions) firstOpen(limit batch.Offset) batch.Offset {
	for _, first := range ts.Open {
		limit = min(limit, first)
	}
	return limit
}

// stable returns the offset below which every transaction has a committed marker.
func (ts *transactions) stable(committed batch.Offset) batch.Offset {
	stable := ts.firstOpen(committed)
	for _, t := range ts.Ending.from(committed) {
		stable = min(stable, t.First)
	}
	return stable
}

// truncate forgets the batches from end on, which is at or above every marker
// that has left Ending.
func (ts *transactions) truncate(end batch.Offset) {
	maps.DeleteFunc(ts.Open, func(_ batch.ProducerID, first batch.Offset) bool { return first >= end })
	for _, t := range ts.Ending.from(end) {
		if t.First < end {
			ts.open(t.Producer, t.First)
		}
	}
	ts.Ending, ts.Aborted = ts.Ending.below(end), ts.Aborted.below(end)
}

func (ts transactions) clone() transactions {
	return transactions{maps.Clone(ts.Open), slices.Clip(ts.Ending), slices.Clip(ts.Aborted)}
}

// Readable returns the log's start and, for a high watermark, the last stable
// offset: every transaction with a record below it has a committed marker. It is
// worked out at each call, so it cannot lag behind either.
func (l *Log) Readable(highWatermark batch.Offset) (start, stable batch.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Start, max(l.state.Transactions.stable(highWatermark), min(l.state.Start, highWatermark))
}

// Aborted returns the aborted transactions that a reader of the span from an offset
// on must skip. The span must have been read below the last stable offset.
func (s *Span) Aborted(from batch.Offset) (found []Transaction) {
	for _, t := range s.aborted.from(from) {
		if t.First < s.next {
			found = append(found, t)
		}
		if t.Stable >= s.next {
			break
		}
	}
	return found
}

// Producer describes a producer that the log remembers.
type Producer struct {
	ID           batch.ProducerID
	Epoch        batch.ProducerEpoch
	LastSequence batch.Sequence // or batch.NoSequence
	LastAppend   int64
	// CoordinatorEpoch is that of its last marker, or batch.NoLeaderEpoch.
	CoordinatorEpoch batch.LeaderEpoch
	// Open is where its open transaction begins, or batch.NoOffset.
	Open batch.Offset
}

// Producers returns them all, by id.
func (l *Log) Producers() []Producer {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := make([]Producer, 0, len(l.state.Producers.ByID))
	for id, p := range l.state.Producers.ByID {
		d := Producer{id, p.Epoch, batch.NoSequence, p.LastAppend, batch.NoLeaderEpoch, batch.NoOffset}
		if last := p.last(); last.BaseSequence != batch.NoSequence {
			d.LastSequence = last.LastSequence
		}
		if p.Marked.End > 0 {
			d.CoordinatorEpoch = p.Marked.Coordinator
		}
		if first, open := l.state.Transactions.Open[id]; open {
			d.Open = first
		}
		all = append(all, d)
	}
	slices.SortFunc(all, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
