package log

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
)

// A recovery rebuilds a Log from its folder. It first only reads, and changes
// the folder once it knows that nothing synced is damaged or missing. Every
// change can be repeated, so a crash during recovery is one more crash.
type recovery struct {
	*Log
	now   time.Time
	names []string              // what the folder holds, sorted
	bases map[batch.Offset]bool // of the segments among them

	checkpointed batch.Offset // the end offset in the checkpoint
	reached      batch.Offset // state.End, or the start of a compaction's gap that ends there
	swaps        []*segment   // committed compactions still under their .cleaned name
	unsynced     []extent     // what was found beyond the synced mark
	torn         *CorruptionError
	tornIn       *segment // the segment to cut at its Size, if the tear is inside one
}

// An extent is a segment from a position on.
type extent struct {
	*segment
	from int64
}

func (l *Log) recover(now time.Time) error {
	names, err := l.fs.List(l.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l.fs.MkdirAll(l.dir)
	case err != nil:
		return err
	}
	hasData := slices.ContainsFunc(names, func(name string) bool {
		return name == checkpointName || name == truncationName || strings.HasSuffix(name, logSuffix)
	})
	m, err := readMeta(l.fs, l.metaFile.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && hasData:
		return corruption(l.metaFile.path, 0, "the file is missing")
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case m.topicID != l.meta.topicID:
		return fmt.Errorf("%w: its topic id is %x, not %x", ErrWrongTopic, m.topicID, l.meta.topicID)
	}
	l.meta, l.created = m, hasData || m.synced > 0

	r := &recovery{Log: l, now: now, names: names}
	if err := r.resumeTruncation(); err != nil {
		return err
	}
	r.bases = segmentBases(r.names)
	if err := r.restoreCheckpoint(); err != nil {
		return err
	}
	if err := r.scanTail(); err != nil {
		return err
	}
	return r.repair()
}

func segmentBases(names []string) map[batch.Offset]bool {
	bases := map[batch.Offset]bool{}
	for _, name := range names {
		if base, suffix, ok := parseName(name); ok && suffix == logSuffix {
			bases[base] = true
		}
	}
	return bases
}

func (r *recovery) has(path string) bool {
	_, ok := slices.BinarySearch(r.names, filepath.Base(path))
	return ok
}

// resumeTruncation finishes a truncation that had reached its commit point.
func (r *recovery) resumeTruncation() error {
	if !r.has(truncationName) {
		return nil
	}
	cp, err := readCheckpoint(r.fs, filepath.Join(r.dir, truncationName))
	if err != nil {
		return err
	}
	if err := r.fs.SyncDir(r.dir); err != nil { // After a kill, its name may not be durable.
		return err
	}
	if err := r.finishTruncation(cp); err != nil {
		return err
	}
	r.names, err = r.fs.List(r.dir)
	return err
}

// restoreCheckpoint adopts the checkpoint, with one stat for each segment.
func (r *recovery) restoreCheckpoint() error {
	if !r.has(checkpointName) {
		return nil
	}
	cp, err := readCheckpoint(r.fs, filepath.Join(r.dir, checkpointName))
	if err != nil {
		return err
	}
	r.state, r.recorded, r.reached = cp.state, cp.Committed, cp.End
	r.meta.start, r.meta.synced = max(r.meta.start, cp.Start), max(r.meta.synced, cp.End)
	for i, record := range cp.Segments {
		s := r.newSegment(record.Base)
		s.segmentInfo, s.index.indexState = record.segmentInfo, record.Index
		path := s.path()
		if s.Generation > 0 && r.has(s.cleanedPath()) {
			path = s.cleanedPath()
			r.swaps = append(r.swaps, s)
		}
		if !r.has(path) {
			if s.End <= r.meta.start {
				continue // Retention removed it.
			}
			return corruption(path, 0, "the segment with offsets %d to %d is missing", s.Base, s.End-1)
		}
		size, err := r.fs.Size(path)
		if err != nil {
			return err
		}
		// A segment may be longer than recorded, if a refused append's bytes came back.
		if size < s.Size {
			return corruption(path, size, "the file ends there, but %d bytes were synced", s.Size)
		}
		r.segments = append(r.segments, s)
		if i == len(cp.Segments)-1 && size > s.Size && !s.Cut {
			if err := r.scanSegment(s, size); err != nil {
				return err
			}
		}
	}
	r.checkpointed = cp.End
	return nil
}

// scanTail scans the segments made since the checkpoint, as far as they are
// whole and follow each other, and decides whether stopping there is damage.
func (r *recovery) scanTail() error {
	for _, name := range r.names {
		base, suffix, ok := parseName(name)
		if !ok || suffix != logSuffix || base < r.checkpointed || r.active() != nil && base <= r.active().Base {
			continue
		}
		s := r.newSegment(base)
		// A segment that starts where the last stopped shows that the bytes
		// after that stop were only a refused append's.
		if r.torn != nil && base != r.state.End {
			break
		}
		r.torn, r.tornIn = nil, nil
		// Beyond the mark, a gap between segments is the lost end of the first.
		if !r.follows(base) || base > max(r.state.End, r.meta.start, r.meta.synced) {
			r.torn = &CorruptionError{
				Path:  r.newSegment(r.state.End).path(),
				Cause: fmt.Errorf("the log stops at offset %d, and the next segment starts at %d", r.state.End, base),
			}
			break
		}
		size, err := r.fs.Size(s.path())
		if err != nil {
			return err
		}
		s.index.markStale()
		r.segments = append(r.segments, s)
		r.backlog.add(segmentCost, r.now)
		r.advanceTo(base)
		if err := r.scanSegment(s, size); err != nil {
			return err
		}
	}
	if max(r.state.End, r.meta.start) >= r.meta.synced {
		r.advanceTo(r.meta.start)
		return nil
	}
	if r.torn != nil {
		return r.torn
	}
	path, pos := r.newSegment(max(r.state.End, r.meta.start)).path(), int64(0)
	if s := r.active(); s != nil {
		path, pos = s.path(), s.Size
	}
	return corruption(path, pos, "the log ends at offset %d but was synced up to %d: "+
		"this file was cut short, or a segment is missing", r.state.End, r.meta.synced)
}

// follows reports whether offset can come next: directly, or after a gap that
// retention or compaction made.
func (r *recovery) follows(offset batch.Offset) bool {
	return offset == r.state.End || offset > r.state.End && offset <= max(r.meta.start, r.meta.compacted)
}

// continues reports whether b can come next in s: it follows, or it is a
// follower's first batch and straddles the start.
func (r *recovery) continues(s *segment, b batch.Batch) bool {
	return r.follows(b.BaseOffset()) || s.Size == 0 && b.BaseOffset() < s.Base && s.Base <= r.meta.start
}

// advanceTo moves the end over offsets that are gone. No checkpoint saw them,
// so any producer may have written there.
func (r *recovery) advanceTo(offset batch.Offset) {
	if offset > r.state.End {
		r.state.End, r.reached = offset, max(r.reached, min(offset, r.meta.start))
		r.state.Producers.KnownFrom = math.MaxInt64
		if offset <= r.meta.start {
			clear(r.state.Transactions.Open) // Their records are gone, and their markers may be.
		}
		r.backlog.stale.Store(true)
	}
}

// scanSegment applies the batches between s.Size and size, and notes in r.torn
// where they stop making sense.
func (r *recovery) scanSegment(s *segment, size int64) error {
	if err := s.acquire(); err != nil {
		return err
	}
	defer s.release()
	sc := s.scan(s.Size, size, scanWindow)
	defer sc.close()
	for noted := false; sc.more(); {
		// Where the next segment takes over, the rest was truncated or refused.
		// Below meta.compacted, that segment could be a leftover from a merge.
		if s.Size > 0 && s.End >= r.meta.compacted && r.bases[s.End] {
			return nil
		}
		b, err := sc.batch()
		if err == nil && (!r.continues(s, b) || b.LeaderEpoch() < r.state.Epochs.latest()) {
			// The checksum covers neither field.
			err = sc.damaged("a batch at offset %d in leader epoch %d cannot follow offset %d in epoch %d",
				b.BaseOffset(), b.LeaderEpoch(), r.state.End-1, r.state.Epochs.latest())
		}
		if errors.As(err, &r.torn) {
			r.tornIn = s
			return nil
		} else if err != nil {
			return err
		}
		if b.LastOffset() >= r.meta.synced && !noted {
			r.unsynced, noted = append(r.unsynced, extent{s, sc.pos}), true
		}
		r.state.Epochs.observe(b.LeaderEpoch(), r.reached)
		r.apply(s, b, r.now)
		r.reached = s.End
		sc.skip(b)
	}
	return nil
}
