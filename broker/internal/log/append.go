package log

import (
	"errors"
	"fmt"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Appended says where a batch is in the log.
type Appended struct {
	Base, Last    batch.Offset
	LogAppendTime int64 // batch.NoTimestamp unless the log stamped it
	Duplicate     bool  // it was there already, and nothing was written
}

// Append adds a batch from batch.Validate or a batch.Builder as the leader of
// the given epoch, setting its offset and epoch in place. The batch, even a
// duplicate, is durable only once SyncedOffset has passed Last. After any
// error but [ErrOffline], it is certain not to be in the log.
func (l *Log) Append(b batch.Batch, epoch batch.LeaderEpoch, now time.Time) (Appended, error) {
	return l.AppendVerified(b, epoch, nil, now)
}

// AppendVerified is [Log.Append] for a batch that may begin a transaction, which
// it can do only if v is not nil.
func (l *Log) AppendVerified(b batch.Batch, epoch batch.LeaderEpoch, v *Verification, now time.Time) (Appended, error) {
	return l.append(b, epoch, now, func() (Appended, error) { return l.state.checkBatch(b, v) })
}

// append writes b unless check, which runs under l.mu, refuses it or finds it there.
func (l *Log) append(b batch.Batch, epoch batch.LeaderEpoch, now time.Time, check func() (Appended, error)) (Appended, error) {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if err := l.create(); err != nil {
		return Appended{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.errLocked(); err != nil {
		return Appended{}, err
	}
	if latest := l.state.Epochs.latest(); epoch < latest {
		return Appended{}, fmt.Errorf("%w: %d is before %d", ErrStaleLeaderEpoch, epoch, latest)
	}
	if original, err := check(); err != nil || original.Duplicate {
		return original, err
	}
	b.Assign(l.state.End, epoch)
	if l.config.LogAppendTime {
		b.SetLogAppendTime(now.UnixMilli())
	}
	if _, err := l.write(b, now); err != nil {
		return Appended{}, classify(err)
	}
	return Appended{Base: b.BaseOffset(), Last: b.LastOffset(), LogAppendTime: logAppendTime(b)}, nil
}

func logAppendTime(b batch.Batch) int64 {
	if b.LogAppendTime() {
		return b.MaxTimestamp()
	}
	return batch.NoTimestamp
}

// write adds the first of some whole batches that have their offsets and epochs,
// and as many more as fit in its segment, and returns their length. The caller
// holds l.appendMu and l.mu.
func (l *Log) write(batches []byte, now time.Time) (int, error) {
	s, first := l.active(), batch.Batch(batches)
	if s == nil || s.Cut || l.tooOld(s, now) || s.Size > 0 && !l.fits(s, 0, first) {
		if err := l.roll(now); err != nil {
			return 0, err
		}
		s = l.active()
	}
	if err := l.startWriting(s); err != nil {
		return 0, err
	}
	n := first.Size()
	for n < len(batches) && l.fits(s, n, batches[n:]) {
		n += batch.Batch(batches[n:]).Size()
	}
	if _, err := s.file.WriteAt(batches[:n], s.Size); err != nil {
		if undoErr := s.file.Truncate(s.Size); undoErr != nil {
			return 0, l.failLocked(errors.Join(err, undoErr))
		}
		return 0, err
	}
	for rest := batch.Batch(batches[:n]); len(rest) > 0; rest = rest[rest.Size():] {
		l.apply(s, rest, now)
	}
	return n, nil
}

// fits reports whether s has room for b, after some bytes that come before it.
func (l *Log) fits(s *segment, before int, b batch.Batch) bool {
	return s.Size+int64(before+b.Size()) <= min(l.config.SegmentBytes, maxSpan) && b.LastOffset()-s.Base <= maxSpan
}

// apply derives the log's state from the batch at the end of s.
// Leaders, followers and recovery share it, so that they cannot disagree.
func (l *Log) apply(s *segment, b batch.Batch, now time.Time) {
	s.extend(b, l.config.IndexIntervalBytes, now)
	l.state.Epochs.observe(b.LeaderEpoch(), l.state.End)
	l.state.End = s.End
	l.state.Producers.observe(b, now)
	if b.Transactional() {
		l.state.Transactions.observe(b)
	}
	l.backlog.add(int64(b.Size()), now)
	l.used = true
}

// active returns the segment that takes appends, or nil if there is none yet.
func (l *Log) active() *segment {
	if len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1]
}

func (l *Log) tooOld(s *segment, now time.Time) bool {
	return s.Size > 0 && elapsed(l.config.SegmentAge, s.FirstAppend, now)
}

// roll starts a new active segment. The next flush syncs the old one and the
// new name, so a roll never waits for the disk.
func (l *Log) roll(now time.Time) error { return l.rollAt(l.state.End, now) }

func (l *Log) rollAt(base batch.Offset, now time.Time) error {
	s := l.newSegment(base)
	if err := s.create(s.path()); err != nil {
		return err
	}
	s.index.markStale()
	l.segments = append(l.segments, s)
	l.writing = append(l.writing, s)
	l.dirDirty = true
	l.backlog.add(segmentCost, now)
	return nil
}

// startWriting keeps the active segment open until it has been synced, since
// a writeback error may be reported only to descriptors that were open.
func (l *Log) startWriting(s *segment) error {
	if n := len(l.writing); n > 0 && l.writing[n-1] == s {
		return nil
	}
	if err := s.acquire(); err != nil {
		return err
	}
	l.writing = append(l.writing, s)
	return nil
}

// stopWriting lets go of the n oldest segments held open. The caller holds
// l.syncMu and l.mu.
func (l *Log) stopWriting(n int) {
	for i, s := range l.writing[:n] {
		s.release()
		l.writing[i] = nil
	}
	l.writing = l.writing[n:]
}
