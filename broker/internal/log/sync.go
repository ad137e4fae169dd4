package log

import (
	"math"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Sync makes all that has been appended durable, with one fsync unless a
// segment has rolled, and returns the new SyncedOffset. Appends go on
// meanwhile, and the calls that wait for one fsync share the next. A failed
// fsync gives [ErrOffline].
func (l *Log) Sync() (batch.Offset, error) {
	l.mu.Lock()
	err, noFsync, overdue := l.errLocked(), l.config.NoFsync, l.backlog.bytes >= maxBacklog
	end := l.state.End
	l.mu.Unlock()
	if err == nil && !noFsync {
		err = l.flushUnless(end)
	}
	if err == nil && overdue && l.checkpointMu.TryLock() {
		// Maintain has not kept up. The commit stands unless the log went offline.
		if err = l.checkpointIfBehind(); err != nil {
			l.logger.Warn("checkpoint failed", "error", err)
			err = l.Err()
		}
		l.checkpointMu.Unlock()
	}
	if err != nil {
		return batch.NoOffset, err
	}
	return l.SyncedOffset(), nil
}

// flush makes all that has been appended durable, even under Config.NoFsync.
func (l *Log) flush() error { return l.flushUnless(math.MaxInt64) }

// flushUnless is flush, unless another has got as far as enough by its turn.
func (l *Log) flushUnless(enough batch.Offset) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()

	l.mu.Lock()
	// Appends only add to l.writing, and nothing leaves it without l.syncMu.
	end, writing, dirDirty := l.state.End, l.writing, l.dirDirty
	if err := l.failure; err != nil || l.synced >= enough || end == l.synced && !dirDirty {
		l.mu.Unlock()
		return err
	}
	l.dirDirty = false
	l.mu.Unlock()

	if err := l.syncFiles(writing, dirDirty); err != nil {
		l.mu.Lock()
		l.dirDirty = l.dirDirty || dirDirty
		l.mu.Unlock()
		return l.report(err)
	}
	// The mark goes out before anyone hears of the commit, so it is exact after
	// a kill. Failing to write it only leaves an older lower bound.
	l.meta.synced = end
	if err := l.metaFile.write(l.meta); err != nil {
		l.logger.Warn("could not record the synced offset", "error", err)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.synced = end
	l.stopWriting(max(len(writing)-1, 0))
	return nil
}

func (l *Log) syncFiles(segments []*segment, dir bool) error {
	for _, s := range segments {
		if err := s.file.Sync(); err != nil {
			return err
		}
	}
	if dir {
		return l.fs.SyncDir(l.dir)
	}
	return nil
}

// syncMeta durably changes the meta file.
func (l *Log) syncMeta(change func(*meta)) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	m := l.meta
	change(&m)
	if err := l.metaFile.writeAndSync(m); err != nil {
		return l.report(err)
	}
	l.meta = m
	l.mu.Lock()
	defer l.mu.Unlock()
	l.compacted = m.compacted
	return nil
}
