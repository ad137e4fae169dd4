package log

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sort"
	"sync"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// Kafka's index entries, with offsets relative to the segment's base.
const (
	offsetEntrySize = 8  // a batch's last offset and its position
	timeEntrySize   = 12 // the greatest timestamp so far and the last offset of its batch
)

// An index finds a place in a segment from which a short walk reaches an
// offset or a time. Its files are never synced: the checkpoint holds their
// checksums, and one that does not match is rebuilt on first use.
type index struct {
	mu sync.Mutex
	indexState
	used bool // since the last sweep
}

// indexState is what a checkpoint needs to check an index and to go on adding to it.
type indexState struct {
	Offsets indexFile `json:"offsets"`
	Times   indexFile `json:"times"`

	LastPosition  int64 `json:"last_position"`  // in the last offset entry
	LastTimestamp int64 `json:"last_timestamp"` // in the last time entry
	MaxTimestamp  int64 `json:"max_timestamp"`  // for the next time entry
	MaxOffset     int32 `json:"max_offset"`
}

func newIndexState() indexState {
	return indexState{LastTimestamp: batch.NoTimestamp, MaxTimestamp: batch.NoTimestamp}
}

func (x *indexState) add(b batch.Batch, base batch.Offset, pos, interval int64) {
	offset := int32(b.LastOffset() - base)
	if b.MaxTimestamp() > x.MaxTimestamp {
		x.MaxTimestamp, x.MaxOffset = b.MaxTimestamp(), offset
	}
	if pos-x.LastPosition <= interval {
		return
	}
	x.LastPosition = pos
	x.Offsets.add(uint64(offset)<<32 | uint64(pos))
	if x.MaxTimestamp > x.LastTimestamp {
		x.LastTimestamp = x.MaxTimestamp
		x.Times.add(uint64(x.MaxTimestamp), uint32(x.MaxOffset))
	}
}

// indexFile is one file's entries. The oldest may be only on disk, and the
// newest only in memory.
type indexFile struct {
	Size int    `json:"size"`
	CRC  uint32 `json:"crc"`

	tail     []byte // the last of the entries, or all of them
	unstored int    // how many bytes at the end of tail the file lacks
	stale    bool   // the file is missing or wrong, even if it lacks no bytes
}

// add appends an entry: eight bytes, and four more for a time entry.
func (f *indexFile) add(head uint64, rest ...uint32) {
	start := len(f.tail)
	f.tail = binary.BigEndian.AppendUint64(f.tail, head)
	for _, word := range rest {
		f.tail = binary.BigEndian.AppendUint32(f.tail, word)
	}
	entry := f.tail[start:]
	f.Size, f.unstored, f.CRC = f.Size+len(entry), f.unstored+len(entry), checksum(f.CRC, entry)
}

// load brings every entry into memory, and reports whether they are right.
func (f *indexFile) load(fsys vfs.FS, stem, suffix string) (ok bool, err error) {
	if len(f.tail) == f.Size {
		return true, nil
	}
	file, err := fsys.Open(stem + suffix)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	all := make([]byte, f.Size-len(f.tail), f.Size)
	if _, err := file.ReadAt(all, 0); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	if all = append(all, f.tail...); checksum(0, all) != f.CRC {
		return false, nil
	}
	f.tail = all
	return true, nil
}

func (f *indexFile) behind() bool { return f.unstored > 0 || f.stale }

func (f *indexFile) store(fsys vfs.FS, stem, suffix string) error {
	if !f.behind() {
		return nil
	}
	file, err := fsys.Open(stem + suffix)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = fsys.Create(stem + suffix)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteAt(f.tail[len(f.tail)-f.unstored:], int64(f.Size-f.unstored)); err != nil {
		return err
	}
	if err := file.Truncate(int64(f.Size)); err != nil {
		return err
	}
	f.unstored, f.stale = 0, false
	return nil
}

// markStale makes the next store write both files, even empty: Kafka's tools
// expect all three of a segment's files.
func (x *indexState) markStale() { x.Offsets.stale, x.Times.stale = true, true }

func (s *segment) storeIndex() error {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	if err := s.index.Offsets.store(s.fs, s.stem, indexSuffix); err != nil {
		return err
	}
	return s.index.Times.store(s.fs, s.stem, timeIndexSuffix)
}

// sweep frees the entries that are on disk, unless they were used since the last sweep.
func (x *index) sweep() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, f := range [...]*indexFile{&x.Offsets, &x.Times} {
		if !x.used && !f.behind() {
			f.tail = nil
		}
	}
	x.used = false
}

// floor returns the position of the last indexed batch that ends at or below
// offset and starts at or below pos, or else of the segment's first batch.
func (v view) floor(offset batch.Offset, pos int64) (int64, error) {
	x := &v.segment.index
	x.mu.Lock()
	defer x.mu.Unlock()
	x.used = true
	position := func(i int) int64 { return int64(binary.BigEndian.Uint32(x.Offsets.tail[i*offsetEntrySize+4:])) }
	beyond := func(i int) bool {
		relative := binary.BigEndian.Uint32(x.Offsets.tail[i*offsetEntrySize:])
		return v.Base+batch.Offset(relative) > offset || position(i) > pos
	}
	// A reader near the end is served by the entries that are in memory anyway.
	if len(x.Offsets.tail) == 0 || beyond(0) {
		if err := v.load(&x.Offsets, indexSuffix); err != nil {
			return 0, err
		}
	}
	if i := sort.Search(len(x.Offsets.tail)/offsetEntrySize, beyond); i > 0 {
		return position(i - 1), nil
	}
	return 0, nil
}

// timeFloor returns an offset below which every record is older than timestamp.
func (v view) timeFloor(timestamp int64) (batch.Offset, error) {
	x := &v.segment.index
	x.mu.Lock()
	defer x.mu.Unlock()
	x.used = true
	if err := v.load(&x.Times, timeIndexSuffix); err != nil {
		return 0, err
	}
	entries := x.Times.tail
	i := sort.Search(len(entries)/timeEntrySize, func(i int) bool {
		return int64(binary.BigEndian.Uint64(entries[i*timeEntrySize:])) >= timestamp
	})
	if i == 0 {
		return v.Base, nil
	}
	return v.Base + batch.Offset(binary.BigEndian.Uint32(entries[i*timeEntrySize-4:])), nil
}

// indexThrough returns the index as it was once the batch at pos had been
// added. That position comes from floor.
func (v view) indexThrough(pos int64) (indexState, error) {
	x := &v.segment.index
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := errors.Join(v.load(&x.Offsets, indexSuffix), v.load(&x.Times, timeIndexSuffix)); err != nil {
		return indexState{}, err
	}
	then, through := newIndexState(), int32(-1)
	for entry := range slices.Chunk(x.Offsets.tail, offsetEntrySize) {
		if at := int64(binary.BigEndian.Uint32(entry[4:])); at <= pos {
			then.LastPosition, through = at, int32(binary.BigEndian.Uint32(entry))
			then.Offsets.add(binary.BigEndian.Uint64(entry))
		}
	}
	for entry := range slices.Chunk(x.Times.tail, timeEntrySize) {
		if offset := int32(binary.BigEndian.Uint32(entry[8:])); offset <= through {
			timestamp := int64(binary.BigEndian.Uint64(entry))
			then.LastTimestamp, then.MaxTimestamp, then.MaxOffset = timestamp, timestamp, offset
			then.Times.add(uint64(timestamp), uint32(offset))
		}
	}
	then.markStale()
	return then, nil
}

// load loads one of the segment's index files, or rebuilds both. The caller
// holds the index's lock.
func (v view) load(f *indexFile, suffix string) error {
	s := v.segment
	if ok, err := f.load(s.fs, s.stem, suffix); ok || err != nil {
		return err
	}
	// Batches appended since the view was taken may go unindexed, but the time
	// index has to know of their timestamps.
	rebuilt := newIndexState()
	sc := s.scan(0, v.Size, scanWindow)
	defer sc.close()
	for sc.more() {
		b, err := sc.header()
		if err != nil {
			return err
		}
		rebuilt.add(b, v.Base, sc.pos, v.indexInterval)
		sc.skip(b)
	}
	rebuilt.MaxTimestamp, rebuilt.MaxOffset = s.index.MaxTimestamp, s.index.MaxOffset
	rebuilt.markStale()
	s.index.indexState = rebuilt
	v.log.logger.Warn("rebuilt an index", "file", s.stem+suffix)
	v.log.backlog.stale.Store(true)
	return nil
}
