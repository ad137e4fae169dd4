package log

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

const (
	logSuffix       = ".log"
	indexSuffix     = ".index"
	timeIndexSuffix = ".timeindex"
	cleanedSuffix   = ".cleaned"

	baseDigits = 20

	// maxSpan bounds a segment's bytes and its offsets: indexes hold both as int32.
	maxSpan = math.MaxInt32
)

// segmentInfo describes a segment without reading it. Times are Unix milliseconds.
type segmentInfo struct {
	Base         batch.Offset `json:"base"`
	End          batch.Offset `json:"end"`
	Size         int64        `json:"size"`
	MaxTimestamp int64        `json:"max_timestamp"`
	FirstAppend  int64        `json:"first_append"`
	LastAppend   int64        `json:"last_append"`
	Generation   int          `json:"generation,omitempty"` // how often compaction has rewritten it
	// Cut means that a truncation ended the segment. Its file may go on past
	// Size, and nothing is written there again.
	Cut bool `json:"cut,omitempty"`
}

// newest returns the time that the compaction lag counts from.
func (s segmentInfo) newest() int64 {
	if s.MaxTimestamp >= 0 {
		return s.MaxTimestamp
	}
	return s.LastAppend
}

// A segment is a .log file and its indexes.
type segment struct {
	segmentInfo // guarded by Log.mu, and fixed once a later segment exists
	fs          vfs.FS
	stem        string // its files' path without a suffix
	index       index

	// The file is open only while it has users. Removing or replacing it does
	// not disturb them.
	fileMu sync.Mutex
	file   vfs.File
	users  int
}

func (l *Log) newSegment(base batch.Offset) *segment {
	return &segment{
		segmentInfo: segmentInfo{Base: base, End: base, MaxTimestamp: batch.NoTimestamp},
		fs:          l.fs,
		stem:        filepath.Join(l.dir, fmt.Sprintf("%0*d", baseDigits, base)),
		index:       index{indexState: newIndexState()},
	}
}

// parseName returns the base offset and the suffix of a segment's file.
func parseName(name string) (base batch.Offset, suffix string, ok bool) {
	if strings.IndexByte(name, '.') != baseDigits {
		return 0, "", false
	}
	n, err := strconv.ParseUint(name[:baseDigits], 10, 63)
	return batch.Offset(n), name[baseDigits:], err == nil
}

func (s *segment) path() string { return s.stem + logSuffix }

// cleanedPath is where compaction writes the segment before it takes its place.
func (s *segment) cleanedPath() string {
	return fmt.Sprintf("%s.%d%s", s.stem, s.Generation, cleanedSuffix)
}

// create makes the segment's file, with the caller as its one user.
func (s *segment) create(path string) (err error) {
	if s.file, err = s.fs.Create(path); err == nil {
		s.users = 1
	}
	return err
}

// acquire makes s.file usable until release. The caller holds Log.mu or
// Log.cleanMu, or is a user already, so the name still means this segment.
func (s *segment) acquire() (err error) {
	s.fileMu.Lock()
	defer s.fileMu.Unlock()
	if s.users == 0 {
		if s.file, err = s.fs.Open(s.path()); err != nil {
			return err
		}
	}
	s.users++
	return nil
}

func (s *segment) release() {
	s.fileMu.Lock()
	defer s.fileMu.Unlock()
	if s.users--; s.users == 0 {
		_ = s.file.Close() // Whatever had to be durable was synced.
		s.file = nil
	}
}

// extend accounts for a batch that is in the file at s.Size.
func (s *segment) extend(b batch.Batch, indexInterval int64, now time.Time) {
	if s.Size == 0 {
		s.FirstAppend = now.UnixMilli()
	}
	s.index.mu.Lock()
	s.index.add(b, s.Base, s.Size, indexInterval)
	s.index.mu.Unlock()
	s.Size += int64(b.Size())
	s.End = b.LastOffset() + 1
	s.MaxTimestamp = max(s.MaxTimestamp, b.MaxTimestamp())
	s.LastAppend = now.UnixMilli()
}

func totalSize(segments []*segment) (size int64) {
	for _, s := range segments {
		size += s.Size
	}
	return size
}
