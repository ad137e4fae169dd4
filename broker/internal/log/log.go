// Package log stores one partition: a folder of segments in Kafka's formats,
// and what is derived from them (indexes, producer state, transactions and
// leader epochs). It starts no goroutine and reads no clock. Its caller passes the time, and
// drives [Log.Sync], [Log.Maintain] and [Log.Compact]. Of this module it
// imports only vfs and batch. A leader calls [Log.Append], and a follower
// [Log.Replicate], [Log.Truncate] and [Log.Reset]. docs/architecture/storage.md describes the
// files and what survives each kind of crash.
package log

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// Log is one partition's records. All of its methods are safe for concurrent use.
type Log struct {
	fs     vfs.FS
	dir    string
	logger *slog.Logger

	// The locks are declared in the order in which they are taken. A segment's
	// own come last. Only mu delays reads, and no fsync holds it. Appends also
	// wait for a truncation, and for the creation of the log.

	appendMu sync.Mutex   // held by whatever moves the log's end, and guards these two
	created  bool         // the folder and its meta file are durable
	gapsTo   batch.Offset // how far meta.compacted is known to be durable

	cleanMu    sync.Mutex  // held by whatever removes or replaces segments
	truncating atomic.Bool // asks a compaction to give up cleanMu

	checkpointMu sync.Mutex // held from a checkpoint's capture until it is durable

	syncMu   sync.Mutex // held across every fsync of a segment, and guards these two
	meta     meta
	metaFile metaFile

	mu         sync.Mutex
	config     Config
	state      state
	segments   []*segment // in offset order; the last is the active one
	synced     batch.Offset
	compacted  batch.Offset // as in meta, for those who cannot wait for an fsync
	recorded   batch.Offset // state.Committed in the stored checkpoint
	dirDirty   bool         // a segment's name may not be durable
	writing    []*segment   // those held open for appends or for an fsync, in order
	backlog    backlog
	used       bool      // appended to since the last sweep
	swept      time.Time // when Maintain last released what was idle
	maintained time.Time // when Maintain last ran
	closed     bool
	failure    error // why the log's files must not be touched again
}

// state is all that a log knows besides its segments.
type state struct {
	Start     batch.Offset `json:"start"`
	End       batch.Offset `json:"end"`
	Committed batch.Offset `json:"committed,omitempty"`
	Epochs    epochs       `json:"epochs,omitempty"`
	Producers producers    `json:"producers"`
	Cleaning  cleaning     `json:"cleaning"`

	Transactions transactions `json:"transactions,omitzero"`
}

// Options say which log to open.
type Options struct {
	FS      vfs.FS
	Dir     string // the partition's folder; see DirName
	TopicID [16]byte
	Config  Config
	Logger  *slog.Logger // nil discards
}

// DirName returns the name of a partition's folder.
func DirName(topic string, partition int32) string { return fmt.Sprintf("%s-%d", topic, partition) }

// Open opens a log, recovering it if it was not closed, or makes an empty one.
// Making one costs a mkdir: its files appear with its first append. All that
// an opened log holds is durable. Damage to data that had been synced gives a
// [*CorruptionError], and another topic's folder gives [ErrWrongTopic].
func Open(opts Options, now time.Time) (*Log, error) {
	l := &Log{
		fs:         opts.FS,
		dir:        opts.Dir,
		logger:     cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)).With("log", filepath.Base(opts.Dir)),
		meta:       meta{topicID: opts.TopicID},
		metaFile:   metaFile{fs: opts.FS, path: filepath.Join(opts.Dir, metaName)},
		config:     opts.Config,
		swept:      now,
		maintained: now,
	}
	if err := l.recover(now); err != nil {
		l.release()
		return nil, fmt.Errorf("open log %s: %w", opts.Dir, classify(err))
	}
	return l, nil
}

// SetConfig changes the log's settings from now on.
func (l *Log) SetConfig(config Config) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.config = config
}

// StartOffset returns the lowest offset that can be read.
func (l *Log) StartOffset() batch.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Start
}

// EndOffset returns the offset that the next record will get.
func (l *Log) EndOffset() batch.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.End
}

// SyncedOffset returns the offset below which every record is durable. Under
// Config.NoFsync it is the end offset.
func (l *Log) SyncedOffset() batch.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.config.NoFsync {
		return l.state.End
	}
	return l.synced
}

// Err returns nil while the log works, and then why it does not: an error that
// wraps [ErrOffline] or [ErrClosed].
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.errLocked()
}

func (l *Log) errLocked() error {
	if l.failure == nil && l.closed {
		return ErrClosed
	}
	return l.failure
}

// report prepares an I/O error for the caller, and takes the log offline if it
// is a failed fsync. It is called before the lock that ordered the fsync is
// released, so that no later one can pass for a success.
func (l *Log) report(err error) error {
	if !errors.Is(err, vfs.ErrSync) {
		return classify(err)
	}
	return l.fail(err)
}

func (l *Log) fail(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failLocked(cause)
}

func (l *Log) failLocked(cause error) error {
	if l.failure == nil {
		l.failure = fmt.Errorf("%s: %w: %w; check the disk, then restart the broker", l.dir, ErrOffline, cause)
		l.logger.Error("log is offline", "error", cause)
	}
	return l.failure
}

// Close makes the log durable, records that the next Open need scan nothing,
// and releases its files. Open Spans stay valid. A second call does nothing.
func (l *Log) Close() (err error) {
	l.mu.Lock()
	again := l.closed
	l.closed = true // Refuses new work, and stops a compaction at its next batch.
	if l.state.Committed != l.recorded {
		l.backlog.stale.Store(true)
	}
	l.mu.Unlock()

	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	l.cleanMu.Lock()
	defer l.cleanMu.Unlock()
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if !again {
		if err = l.checkpointIfBehind(); errors.Is(err, ErrDiskFull) {
			// The data is synced first, so this costs only a scan.
			l.logger.Warn("closed without a checkpoint", "error", err)
			err = nil
		}
	}
	l.release()
	return err
}

// release closes every file that no Span is using, for good.
func (l *Log) release() {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = cmp.Or(l.failure, ErrClosed)
	l.stopWriting(len(l.writing))
	l.metaFile.close()
}
