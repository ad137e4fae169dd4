package log

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/logchute/logchute/broker/internal/vfs"
)

const (
	checkpointName   = "checkpoint"
	checkpointHeader = "logchute checkpoint %d %08x" // the version, and the checksum of the JSON below it

	// Maintain writes a checkpoint when the backlog is this large or this old.
	checkpointBytes = 16 << 20
	checkpointAge   = 30 * time.Second
	// maxBacklog is where Sync writes one itself.
	maxBacklog = 256 << 20
	// segmentCost is what a new segment adds to the backlog, so that tiny
	// segments cannot pile up unrecorded and open.
	segmentCost = 1 << 20
)

// A checkpoint is the log as of an offset below which all is synced. Recovery
// starts from it and scans only what follows. Below that offset, its list of
// segments is the truth, which makes it the commit point of a compaction.
type checkpoint struct {
	state
	Segments []segmentRecord `json:"segments"`
}

type segmentRecord struct {
	segmentInfo
	Index indexState `json:"index"`
}

// backlog is what the stored checkpoint lacks.
type backlog struct {
	bytes int64       // that recovery would scan
	since time.Time   // when the first of them came
	stale atomic.Bool // something else has changed; needs no lock
}

func (b *backlog) add(bytes int64, now time.Time) {
	if b.bytes == 0 {
		b.since = now
	}
	b.bytes += bytes
}

func (b *backlog) due(now time.Time) bool {
	return b.stale.Load() || b.bytes >= checkpointBytes || b.bytes > 0 && now.Sub(b.since) >= checkpointAge
}

// checkpointIfBehind writes a checkpoint unless the stored one is up to date.
// The caller holds l.checkpointMu.
func (l *Log) checkpointIfBehind() error {
	l.mu.Lock()
	behind, err := l.backlog.bytes > 0 || l.backlog.stale.Load(), l.failure
	l.mu.Unlock()
	if !behind || err != nil {
		return err
	}
	return l.checkpoint(nil)
}

// checkpoint durably records the log as it is, or as it will be after a swap.
// The caller holds l.checkpointMu.
func (l *Log) checkpoint(pending *swap) error {
	l.mu.Lock()
	current := slices.Clone(l.segments)
	captured := l.backlog.bytes
	l.backlog.stale.Store(false)
	cp := capture(l.state, pending.applyTo(current))
	l.mu.Unlock()
	if pending != nil {
		cp.Transactions.Aborted = cp.Transactions.Aborted.without(pending.markers)
	}

	if err := l.store(cp, current, pending); err != nil {
		l.backlog.stale.Store(true)
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backlog.bytes -= captured
	l.backlog.since = l.maintained
	l.recorded = cp.Committed
	return nil
}

func (s state) clone() state {
	s.Epochs, s.Producers, s.Cleaning.Graces = slices.Clone(s.Epochs), s.Producers.clone(), slices.Clone(s.Cleaning.Graces)
	s.Transactions = s.Transactions.clone()
	return s
}

func capture(of state, segments []*segment) checkpoint {
	cp := checkpoint{state: of.clone(), Segments: make([]segmentRecord, len(segments))}
	for i, s := range segments {
		s.index.mu.Lock()
		cp.Segments[i] = segmentRecord{s.segmentInfo, s.index.indexState}
		s.index.mu.Unlock()
	}
	return cp
}

func (l *Log) store(cp checkpoint, segments []*segment, pending *swap) error {
	if err := l.flush(); err != nil {
		return err
	}
	// With the synced mark as far on as the checkpoint, losing the checkpoint
	// cannot make synced data look like a torn tail.
	err := l.syncMeta(func(m *meta) {
		if pending != nil {
			m.compacted = max(m.compacted, pending.cleaned.End)
		}
	})
	if err != nil {
		return err
	}
	for _, s := range segments {
		if err := s.storeIndex(); err != nil {
			return classify(err)
		}
	}
	return l.report(cp.write(l.fs, filepath.Join(l.dir, checkpointName)))
}

func (cp *checkpoint) write(fsys vfs.FS, path string) error {
	body, err := json.Marshal(cp)
	if err != nil {
		return err
	}
	body = append(body, '\n')
	data := append(fmt.Appendf(nil, checkpointHeader+"\n", formatVersion, checksum(0, body)), body...)
	return vfs.WriteFile(fsys, path, data)
}

func readCheckpoint(fsys vfs.FS, path string) (checkpoint, error) {
	var (
		cp           checkpoint
		version, crc uint32
	)
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return cp, err
	}
	header, body, _ := bytes.Cut(data, []byte("\n"))
	switch _, err := fmt.Sscanf(string(header), checkpointHeader, &version, &crc); {
	case version > formatVersion:
		return cp, newerFormat(path, version)
	case err != nil || crc != checksum(0, body):
		return cp, corruption(path, 0, "its checksum does not match (without this file, the log is rebuilt from its segments)")
	}
	if err := json.Unmarshal(body, &cp); err != nil {
		return cp, corruption(path, int64(len(header)+1), "%w", err)
	}
	return cp, nil
}
