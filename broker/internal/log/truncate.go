package log

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
)

const (
	truncationName = "truncation"

	// lookBack is how much of the log a truncation reads to find the batches
	// that came before those it takes from a producer.
	lookBack = 16 << 20
)

// A truncation is the log as it will be with its end cut off.
//
//  1. It is stored as a checkpoint under another name. That is the commit point.
//  2. The meta file is made to agree, and the segments it does not list are removed.
//  3. It is renamed over the checkpoint.
//
// Recovery finishes steps 2 and 3. No file is shortened or written over, since
// a socket may hold its pages even after the Span that sent them is closed. The
// last segment is marked as cut instead, and the next append starts another.
type truncation struct {
	state
	segments []*segment
}

// Truncate durably drops every batch that reaches the offset to or beyond. The
// log then ends with the last batch that is left, which may be short of to, or
// else at its start. An offset below the start resets the log to that offset.
// After a crash, all or none of it has happened, and after [ErrDiskFull], none.
func (l *Log) Truncate(to batch.Offset, now time.Time) error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if to >= l.EndOffset() {
		return l.Err()
	}
	return l.truncate(to, func() (truncation, error) {
		if to < l.StartOffset() {
			return emptyAt(to), nil
		}
		return l.planTruncation(to, now)
	})
}

// Reset durably empties the log, which then starts and ends at start and knows
// no epoch and no producer. It is atomic in the same way as Truncate.
func (l *Log) Reset(start batch.Offset, _ time.Time) error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if start == 0 && !l.created {
		return l.Err()
	}
	return l.truncate(start, func() (truncation, error) { return emptyAt(start), nil })
}

func emptyAt(start batch.Offset) truncation {
	t := truncation{state: state{Start: start, End: start}}
	if start > 0 {
		t.Producers.KnownFrom = math.MaxInt64 // Any producer may have written below it.
	}
	return t
}

// truncate stills the log, and carries out what plan then returns. The caller
// holds l.appendMu.
func (l *Log) truncate(to batch.Offset, plan func() (truncation, error)) error {
	if to < 0 {
		return fmt.Errorf("%w: a log cannot end at %d", ErrOffsetOutOfRange, to)
	}
	if err := l.create(); err != nil {
		return err
	}
	l.truncating.Store(true)
	l.cleanMu.Lock()
	defer l.cleanMu.Unlock()
	l.truncating.Store(false)
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	// This waits for a Sync in flight and leaves nothing for another to do, so
	// none can carry an offset from before the truncation to after it.
	if err := l.flush(); err != nil {
		return err
	}
	t, err := plan()
	if err != nil {
		return err
	}
	cp := capture(t.state, t.segments)
	if err := classify(cp.write(l.fs, filepath.Join(l.dir, truncationName))); errors.Is(err, ErrDiskFull) {
		return err
	} else if err != nil {
		return l.fail(err) // The file may be in place; only recovery can tell.
	}
	l.adopt(t)
	if err := l.finishTruncation(cp); err != nil {
		return l.fail(err)
	}
	return nil
}

// adopt shows readers the truncated log, before its files go.
func (l *Log) adopt(t truncation) {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.logger.Info("truncating", "from", l.state.End, "to", t.End, "start", t.Start)
	l.stopWriting(len(l.writing))
	l.state, l.segments, l.synced, l.recorded = t.state, t.segments, t.End, t.Committed
	l.gapsTo, l.backlog.bytes = 0, 0
	l.backlog.stale.Store(len(t.segments) > 0) // Their indexes are still to be stored.
}

// finishTruncation takes steps 2 and 3, which need no free space.
func (l *Log) finishTruncation(cp checkpoint) error {
	err := l.syncMeta(func(m *meta) { m.start, m.synced, m.compacted = cp.Start, cp.End, min(m.compacted, cp.End) })
	if err != nil {
		return err
	}
	names, err := l.fs.List(l.dir)
	if err != nil {
		return err
	}
	bases := make(map[batch.Offset]bool, len(cp.Segments))
	for _, s := range cp.Segments {
		bases[s.Base] = true
	}
	if err := l.removeAll(unwanted(names, bases)); err != nil {
		return err
	}
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	if err := l.fs.Rename(filepath.Join(l.dir, truncationName), filepath.Join(l.dir, checkpointName)); err != nil {
		return err
	}
	return l.fs.SyncDir(l.dir)
}

// planTruncation works out the log without the batches that reach to. It only
// reads. The caller holds l.appendMu and l.cleanMu, so the segments are fixed.
func (l *Log) planTruncation(to batch.Offset, now time.Time) (t truncation, err error) {
	l.mu.Lock()
	t.state = l.state.clone()
	all, interval := slices.Clone(l.segments), l.config.IndexIntervalBytes
	l.mu.Unlock()
	views := make([]view, len(all))
	for i, s := range all {
		views[i] = view{s.segmentInfo, s, l, interval, nil}
	}

	t.End = t.Start
	for i, v := range slices.Backward(views) {
		if v.Base >= to {
			continue
		}
		last, err := v.cut(to)
		if err != nil {
			return t, err
		}
		if last.Size > 0 && last.End > t.Start {
			all[i] = last
			t.End, t.segments = last.End, all[:i+1]
			break
		}
	}
	if err := t.rebuildTransactions(views); err != nil {
		return t, err
	}
	t.Committed = min(t.Committed, t.End)
	t.Epochs = t.Epochs[:t.Epochs.at(t.End-1)+1]
	t.Cleaning.truncate(t.End)
	return t, t.rebuildProducers(views, now)
}

// cut returns a segment in v's file that has only the batches below to.
func (v view) cut(to batch.Offset) (*segment, error) {
	if err := v.segment.acquire(); err != nil {
		return nil, err
	}
	defer v.close()
	pos, err := v.floor(to-1, v.Size)
	if err != nil {
		return nil, err
	}
	s := v.log.newSegment(v.Base)
	if s.index.indexState, err = v.indexThrough(pos); err != nil {
		return nil, err
	}
	s.Size, s.MaxTimestamp = pos, s.index.MaxTimestamp
	err = v.headers(pos, func(b batch.Batch) bool {
		if b.LastOffset() < to {
			s.extend(b, v.indexInterval, time.Time{})
		}
		return b.LastOffset() < to
	})
	s.FirstAppend, s.LastAppend, s.Generation, s.Cut = v.FirstAppend, v.LastAppend, v.Generation, true
	return s, err
}

// rebuildTransactions takes the transactions back to t.End. Only an unclean election
// takes committed markers, and what they ended is then found by reading the log.
func (t *truncation) rebuildTransactions(views []view) error {
	if t.End >= t.Committed {
		t.Transactions.truncate(t.End)
		return nil
	}
	t.Transactions = transactions{}
	for _, v := range views[:len(t.segments)] {
		if err := v.segment.acquire(); err != nil {
			return err
		}
		err := v.headers(0, func(b batch.Batch) bool {
			if b.Transactional() && b.LastOffset() < t.End {
				t.Transactions.observe(b)
			}
			return true
		})
		if v.close(); err != nil {
			return err
		}
	}
	t.Transactions.Ending = nil
	return nil
}

// rebuildProducers takes the producer state back to t.End, from the segments as
// they were. It reads the headers of all that goes, and of up to lookBack before.
func (t *truncation) rebuildProducers(views []view, now time.Time) error {
	if len(t.Producers.ByID) == 0 {
		return nil
	}
	first, skip := len(t.segments), -int64(lookBack)
	for ; first > 0 && skip < 0; first-- {
		skip += t.segments[first-1].Size
	}
	var earlier producers
	lost := map[batch.ProducerID]batch.Batch{}
	visit := func(b batch.Batch) bool {
		if id := b.ProducerID(); b.LastOffset() < t.End {
			earlier.observe(b, now)
		} else if id >= 0 && (lost[id] == nil || lost[id].Control()) {
			lost[id] = slices.Clone(b)
		}
		return true
	}
	for _, v := range views[first:] {
		if err := v.segment.acquire(); err != nil {
			return err
		}
		pos, err := v.floor(v.End, skip)
		if err == nil {
			err = v.headers(pos, visit)
		}
		v.close()
		if skip = 0; err != nil {
			return err
		}
	}
	t.Producers.truncate(t.End, lost, earlier, now)
	return nil
}

// headers calls visit for each batch's header from pos on, until it returns false.
// A control batch comes whole.
func (v view) headers(pos int64, visit func(batch.Batch) bool) error {
	sc := v.segment.scan(pos, v.Size, seekWindow)
	defer sc.close()
	for sc.more() {
		b, err := sc.header()
		if err == nil && b.Control() {
			b, err = sc.batch()
		}
		if err != nil || !visit(b) {
			return err
		}
		sc.skip(b)
	}
	return nil
}
