package log

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
)

// sweepInterval is how long something goes unused before it counts as idle.
const sweepInterval = 30 * time.Second

// Maintain does a log's routine work: it applies retention below committed
// (the high watermark), writes the checkpoints that keep recovery short,
// expires producers, and gives back the files and memory of an idle log. Call
// it about once a second. With nothing to do, it makes no system call. With a
// committed of [batch.NoOffset], it deletes no record.
func (l *Log) Maintain(committed batch.Offset, now time.Time) error {
	if err := l.Err(); err != nil {
		return err
	}
	// The steps are independent: on a full disk, retention has to run.
	err := errors.Join(l.retain(committed, now), l.checkpointIfDue(now))
	l.sweep(now)
	return err
}

// retain deletes the oldest segments while retention says so.
func (l *Log) retain(committed batch.Offset, now time.Time) error {
	if committed <= 0 {
		return nil // Taking the lock would turn away a call that has work to do.
	}
	if !l.cleanMu.TryLock() {
		return nil // A compaction is running.
	}
	defer l.cleanMu.Unlock()
	l.mu.Lock()
	config, size, start := l.config, totalSize(l.segments), l.state.Start
	for _, s := range l.segments {
		// A backfill's timestamps are old on arrival, and its readers need time too.
		expired := config.RetentionAge >= 0 && elapsed(config.RetentionAge, max(s.MaxTimestamp, s.LastAppend), now)
		surplus := config.RetentionBytes >= 0 && size-s.Size >= config.RetentionBytes
		if !config.Delete || s.End > committed || !expired && !surplus {
			break
		}
		size, start = size-s.Size, max(start, s.End)
	}
	moved := start > l.state.Start
	l.mu.Unlock()
	if !moved {
		return nil
	}
	return l.advanceStart(start)
}

// AdvanceStart durably makes the records below an offset unreadable, and
// deletes the segments that hold nothing else. The start never moves back.
func (l *Log) AdvanceStart(offset batch.Offset) error {
	l.truncating.Store(true) // A follower copies no partition of its leader meanwhile.
	l.cleanMu.Lock()
	defer l.cleanMu.Unlock()
	l.truncating.Store(false)
	if end := l.EndOffset(); offset > end {
		return fmt.Errorf("%w: %d is past the end, %d", ErrOffsetOutOfRange, offset, end)
	}
	return l.advanceStart(offset)
}

// advanceStart needs no free space. The caller holds l.cleanMu.
func (l *Log) advanceStart(offset batch.Offset) error {
	if err := l.Err(); err != nil || offset <= 0 {
		return err
	}
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	// The checkpoint syncs the log, so that the start stays below the end, and
	// saves the producer state in the batches about to go. A full disk gets as
	// far as the sync, and must not stop the deletion that is its cure.
	if err := l.checkpointIfBehind(); err != nil && !errors.Is(err, ErrDiskFull) {
		return err
	}
	if err := l.flush(); err != nil {
		return err
	}
	if err := l.syncMeta(func(m *meta) { m.start = max(m.start, offset) }); err != nil {
		return err
	}

	l.syncMu.Lock()
	l.mu.Lock()
	l.state.Start = l.meta.start
	dropped := l.dropBelowStart()
	l.mu.Unlock()
	l.syncMu.Unlock()
	if len(dropped) > 0 {
		l.logger.Info("deleting segments", "segments", len(dropped), "start", offset)
	}
	return l.removeFiles(dropped)
}

// dropBelowStart forgets and returns the segments that end at or below the
// start. An empty active one stays, or the next append would reuse its name.
func (l *Log) dropBelowStart() []*segment {
	n := 0
	for n < len(l.segments) && l.segments[n].End <= l.state.Start && l.segments[n].Base < l.state.Start {
		if len(l.writing) > 0 && l.writing[0] == l.segments[n] {
			l.stopWriting(1)
		}
		n++
	}
	dropped := slices.Clone(l.segments[:n])
	l.segments = slices.Delete(l.segments, 0, n)
	// The epoch just below the start stays, to judge a follower that ends there.
	l.state.Epochs = l.state.Epochs[max(l.state.Epochs.at(l.state.Start-1), 0):]
	l.state.Transactions.Aborted = l.state.Transactions.Aborted.from(l.state.Start)
	return dropped
}

// removeFiles removes segments that the log no longer lists. It does not sync:
// recovery removes any that come back.
func (l *Log) removeFiles(segments []*segment) error {
	var errs []error
	for _, s := range segments {
		for _, suffix := range [...]string{logSuffix, indexSuffix, timeIndexSuffix} {
			if err := l.fs.Remove(s.stem + suffix); !errors.Is(err, fs.ErrNotExist) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

func (l *Log) checkpointIfDue(now time.Time) error {
	l.mu.Lock()
	l.maintained = now
	due := l.backlog.due(now)
	l.mu.Unlock()
	if !due {
		return nil
	}
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	return l.checkpointIfBehind()
}

// sweep gives up what has not been used since the last sweep.
func (l *Log) sweep(now time.Time) {
	l.mu.Lock()
	if now.Sub(l.swept) < sweepInterval {
		l.mu.Unlock()
		return
	}
	l.swept = now
	if l.state.Producers.expire(l.config.ProducerExpiry, &l.state.Transactions, now) {
		l.backlog.stale.Store(true)
	}
	segments := slices.Clone(l.segments)
	l.mu.Unlock()
	for _, s := range segments {
		s.index.sweep()
	}

	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.used && l.synced == l.state.End {
		l.stopWriting(len(l.writing))
		l.metaFile.close()
	}
	l.used = false
}
