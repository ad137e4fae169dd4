package log

import (
	"fmt"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Tail returns the end offset and the leader epoch of the last batch, even if
// retention has deleted it. A log that is new or has been reset gives
// batch.NoLeaderEpoch.
func (l *Log) Tail() (batch.Offset, batch.LeaderEpoch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.End, l.state.Epochs.latest()
}

// CompactedOffset returns the offset below which the log may have gaps and empty
// batches. It rises before they appear, so call it after the Read it describes.
func (l *Log) CompactedOffset() batch.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(l.compacted, l.state.End)
}

// NoteCommitted records that the high watermark has reached an offset. It does
// no I/O: the next checkpoint stores it, or else Close.
func (l *Log) NoteCommitted(offset batch.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Committed = max(l.state.Committed, min(offset, l.state.End))
	l.state.Transactions.Ending = l.state.Transactions.Ending.from(l.state.Committed)
}

// Committed returns a lower bound of the high watermark, between the start and
// the end. A crash may take it back to the last checkpoint.
func (l *Log) Committed() batch.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.state.Committed, l.state.Start)
}

// Replicate adds batches as their leader stored them, ignoring a partial one at
// the end. They are durable only once SyncedOffset has passed them. compacted is
// the leader's CompactedOffset. Batches that are damaged or do not continue the
// log give [ErrBadReplica], and none is written. After any other error, the
// first few may have been. If they show that compaction has removed a marker which
// this log lacks, it is reset to its start instead.
func (l *Log) Replicate(records []byte, compacted batch.Offset, now time.Time) error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	l.mu.Lock()
	at := replica{end: l.state.End, epoch: l.state.Epochs.latest(), empty: l.state.Start == l.state.End, compacted: compacted}
	err := l.errLocked()
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if records, err = at.admit(records); err != nil {
		return fmt.Errorf("%s: %w: %w", l.dir, ErrBadReplica, err)
	} else if len(records) == 0 {
		return nil
	}
	if at.sparse > 0 && l.missesMarker(records) {
		l.logger.Warn("copying the log afresh: the leader has compacted away the end of a transaction that is open here")
		start := l.StartOffset()
		return l.truncate(start, func() (truncation, error) { return emptyAt(start), nil })
	}
	if err := l.create(); err != nil {
		return err
	}
	// Recovery takes a gap that it has not been told of for a torn tail.
	if at.sparse > l.gapsTo {
		if err := l.syncMeta(func(m *meta) { m.compacted = max(m.compacted, compacted) }); err != nil {
			return err
		}
		l.gapsTo = compacted
	}
	for len(records) > 0 {
		n, err := l.copyIn(records, now)
		if err != nil {
			return classify(err)
		}
		records = records[n:]
	}
	return nil
}

// A replica is the end of a follower's log, as it will be after some batches.
type replica struct {
	end       batch.Offset
	epoch     batch.LeaderEpoch
	empty     bool
	compacted batch.Offset // the leader's
	sparse    batch.Offset // where the last gap or empty batch ends
}

// admit checks the whole batches at the front of records, and returns them.
func (r *replica) admit(records []byte) ([]byte, error) {
	rest := records
	for len(rest) >= batch.HeaderSize {
		if header, err := batch.Header(rest); err == nil && header.Size() > len(rest) {
			break
		}
		b, after, err := batch.Next(rest)
		if err != nil {
			return nil, fmt.Errorf("at offset %d: %w", r.end, err)
		}
		if err := r.advance(b); err != nil {
			return nil, err
		}
		rest = after
	}
	return records[:len(records)-len(rest)], nil
}

func (r *replica) advance(b batch.Batch) error {
	base, end := b.BaseOffset(), b.LastOffset()+1
	if base > r.end {
		r.sparse = base
	}
	if b.Count() == 0 {
		r.sparse = end
	}
	switch {
	case base < 0 || end <= max(base, r.end) || base < r.end && !r.empty:
		return fmt.Errorf("offsets %d to %d cannot continue a log that ends at %d", base, end-1, r.end)
	case b.LeaderEpoch() < max(r.epoch, 0):
		return fmt.Errorf("leader epoch %d at offset %d cannot follow epoch %d", b.LeaderEpoch(), base, r.epoch)
	case r.sparse > max(r.compacted, 0):
		return fmt.Errorf("offsets %d to %d have no records, but the leader has compacted only below %d",
			r.end, r.sparse-1, r.compacted)
	}
	r.end, r.epoch, r.empty = end, b.LeaderEpoch(), false
	return nil
}

// copyIn is write for batches that may follow a gap. The caller holds l.appendMu.
func (l *Log) copyIn(batches []byte, now time.Time) (int, error) {
	if first := batch.Batch(batches); first.LastOffset()-l.EndOffset() > maxSpan {
		if err := l.leap(first, now); err != nil {
			return 0, err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.errLocked(); err != nil {
		return 0, err
	}
	return l.write(batches, now)
}

// leap crosses a gap before b that is too wide for a segment. Recovery believes
// in a gap between segments only below the synced mark, so the mark moves too.
func (l *Log) leap(b batch.Batch, now time.Time) error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	l.mu.Lock()
	err := l.rollAt(b.BaseOffset(), now)
	if err == nil {
		l.state.Epochs.observe(b.LeaderEpoch(), l.state.End)
		l.state.End = b.BaseOffset()
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if err := l.checkpoint(nil); err != nil {
		return l.fail(err)
	}
	return nil
}
