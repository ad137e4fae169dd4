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
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.created {
		l.mu.Unlock()
		err := l.create()
		l.mu.Lock()
		if err != nil {
			return Appended{}, err
		}
	}
	if err := l.errLocked(); err != nil {
		return Appended{}, err
	}
	if latest := l.state.Epochs.latest(); epoch < latest {
		return Appended{}, fmt.Errorf("%w: %d is before %d", ErrStaleLeaderEpoch, epoch, latest)
	}
	if original, err := l.state.Producers.check(b); err != nil || original.Duplicate {
		return original, err
	}
	b.Assign(l.state.End, epoch)
	if l.config.LogAppendTime {
		b.SetLogAppendTime(now.UnixMilli())
	}
	if err := l.write(b, now); err != nil {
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

// write adds a batch that has its offset and epoch. The caller holds l.mu.
func (l *Log) write(b batch.Batch, now time.Time) error {
	s := l.active()
	if s == nil || l.tooOld(s, now) ||
		s.Size > 0 && (s.Size+int64(len(b)) > min(l.config.SegmentBytes, maxSpan) || b.LastOffset()-s.Base > maxSpan) {
		if err := l.roll(now); err != nil {
			return err
		}
		s = l.active()
	}
	if err := l.startWriting(s); err != nil {
		return err
	}
	if _, err := s.file.WriteAt(b, s.Size); err != nil {
		if undoErr := s.file.Truncate(s.Size); undoErr != nil {
			return l.failLocked(errors.Join(err, undoErr))
		}
		return err
	}
	l.apply(s, b, now)
	return nil
}

// apply derives the log's state from the batch at the end of s. Appends and
// recovery share it, so that they cannot disagree.
func (l *Log) apply(s *segment, b batch.Batch, now time.Time) {
	s.extend(b, l.config.IndexIntervalBytes, now)
	l.state.End = s.End
	l.state.Epochs.observe(b)
	l.state.Producers.observe(b, now)
	l.backlog.add(int64(len(b)), now)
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
func (l *Log) roll(now time.Time) error {
	s := l.newSegment(l.state.End)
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
