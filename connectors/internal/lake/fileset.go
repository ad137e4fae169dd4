package lake

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/partition"
)

const (
	// memoryPerBuilder sets how many builders are live at once, and so how small
	// a row group a shortage of memory can force.
	memoryPerBuilder = 1 << 20 / 3
	maxLive          = 256
	// rehearsalMemory is how large the rehearsal grows before it is thrown away.
	rehearsalMemory = 256 << 10
	// jsonPerParquetByte is a guess, for records that have not been converted.
	jsonPerParquetByte = 4

	// A live file is retired once this many records in a row have passed it by:
	// sooner if others may be waiting for its place.
	quietRecords        = 1 << 17
	quietRecordsCrowded = 1 << 13
	quietCheckInterval  = 1 << 10
)

// fileSet holds the files of the next commit, one for each folder, within a
// budget of memory.
//
// A few files are live: their records go straight into builders, the largest of
// which is sealed into the spill when they outgrow their share. The records of
// all other files wait, as JSON, in the backlog, and are converted at commit,
// one file at a time. JSON Lines files are never live: their records are only
// rehearsed, so that the table has a schema to describe, and copied at commit.
type fileSet struct {
	converter *column.Converter
	router    *partition.Router
	lines     *lineFormat
	spill     spill
	backlog   backlog
	// rehearsal takes each record that goes to the backlog, and is thrown away.
	// So the schema grows in the order of the log whatever the budget, and has
	// settled before the first file is written and fixes its types.
	rehearsal *column.Builder
	record    column.Record // for reading the backlog

	// The budget is shared out in advance: a third for the buffers of live
	// builders, and an eighth each for the backlog and for what sealed row groups
	// leave behind. The rest is for encoding, which can need as much as the buffers.
	maxBuffered, maxSealed int64
	buffered, sealed       int64
	maxLive                int

	byFolder map[string]*file
	all      []*file
	live     []*file
	last     *file
	records  int64

	// largest estimates the size of the largest file.
	largest int64
	// rescued counts the converted records that have something in _rescued.
	rescued int64
}

// file is the rows of one folder: those of its builder, if it has one, and then
// those in the backlog.
type file struct {
	folder  string
	builder *column.Builder
	waiting queue
	live    bool
	// sealed and buffered divide the builder's memory into what a seal leaves
	// and what it frees.
	sealed, buffered int64
	// lastRecord is the set's count of records when the file last had one.
	lastRecord int64
}

func newFileSet(converter *column.Converter, router *partition.Router, lines *lineFormat, memory int64, spillDir string) *fileSet {
	s := &fileSet{
		converter: converter, router: router, lines: lines, spill: spill{dir: spillDir},
		maxBuffered: max(memory/3, memoryPerBuilder), maxSealed: max(memory/8, memoryPerBuilder),
		byFolder: map[string]*file{},
	}
	s.maxLive = int(min(s.maxBuffered/memoryPerBuilder, maxLive))
	if lines != nil {
		s.maxLive = 0
	}
	s.backlog = newBacklog(&s.spill, memory/8)
	return s
}

// add takes a record, both parsed and as it came.
func (s *fileSet) add(record *column.Record, data []byte, origin column.Origin) error {
	f := s.file(s.router.Folder(record, origin.Timestamp))
	s.records++
	f.lastRecord = s.records
	if s.records%quietCheckInterval == 0 {
		if err := s.retireQuiet(); err != nil {
			return err
		}
	}
	// A file with a backlog must not go live: its rows would change order.
	if !f.live && f.waiting.bytes == 0 && len(s.live) < s.maxLive && s.sealed < s.maxSealed {
		f.live, s.live = true, append(s.live, f)
	}
	if !f.live {
		return s.postpone(f, record, data, origin)
	}
	if err := s.convert(f, record, origin); err != nil {
		return err
	}
	s.largest = max(s.largest, f.builder.Size())
	for s.buffered > s.maxBuffered {
		largest := slices.MaxFunc(s.live, func(a, b *file) int { return cmp.Compare(a.buffered, b.buffered) })
		if err := s.seal(largest); err != nil {
			return err
		}
		if s.sealed >= s.maxSealed {
			s.retire(largest)
		}
	}
	return nil
}

func (s *fileSet) file(folder []byte) *file {
	if s.last != nil && s.last.folder == string(folder) {
		return s.last
	}
	if s.last = s.byFolder[string(folder)]; s.last == nil {
		s.last = &file{folder: string(folder)}
		s.byFolder[s.last.folder] = s.last
		s.all = append(s.all, s.last)
	}
	return s.last
}

func (s *fileSet) convert(f *file, record *column.Record, origin column.Origin) error {
	if f.builder == nil {
		f.builder = s.converter.NewBuilder(&s.spill)
	}
	rescued, err := f.builder.Append(record, origin)
	if rescued {
		s.rescued++
	}
	buffered := f.builder.Memory() - f.sealed
	s.buffered += buffered - f.buffered
	f.buffered = buffered
	return err
}

func (s *fileSet) postpone(f *file, record *column.Record, data []byte, origin column.Origin) error {
	if s.rehearsal == nil || s.rehearsal.Memory() > rehearsalMemory {
		s.rehearsal = s.converter.NewBuilder(&s.spill)
	}
	if _, err := s.rehearsal.Append(record, origin); err != nil {
		return err
	}
	if err := s.backlog.add(&f.waiting, data, origin); err != nil {
		return err
	}
	size := f.waiting.bytes
	if s.lines == nil || s.lines.compressed() {
		size /= jsonPerParquetByte
	}
	if f.builder != nil {
		size += f.builder.Size()
	}
	s.largest = max(s.largest, size)
	return nil
}

func (s *fileSet) seal(f *file) error {
	if err := f.builder.Seal(); err != nil {
		return err
	}
	s.buffered -= f.buffered
	s.sealed += f.builder.Memory() - f.sealed
	f.buffered, f.sealed = 0, f.builder.Memory()
	return nil
}

// retire gives up the place of a live file that has been sealed.
func (s *fileSet) retire(f *file) {
	f.live = false
	s.live = slices.DeleteFunc(s.live, func(other *file) bool { return other == f })
}

// retireQuiet keeps a backfill's memory flat: the hours that it has left behind
// get no more records.
func (s *fileSet) retireQuiet() error {
	patience := int64(quietRecords)
	if len(s.live) == s.maxLive {
		patience = quietRecordsCrowded
	}
	for _, f := range slices.Clone(s.live) {
		if s.records-f.lastRecord > patience {
			if err := s.seal(f); err != nil {
				return err
			}
			s.retire(f)
		}
	}
	return nil
}

// finish returns the files in the order to write them: the live ones first,
// because converting the others needs their memory.
func (s *fileSet) finish() ([]*file, error) {
	s.rehearsal = nil
	rest := slices.DeleteFunc(s.all, func(f *file) bool { return f.live })
	return slices.Concat(s.live, rest), s.backlog.flush()
}

// write writes one file of finish, and lets go of its rows.
func (s *fileSet) write(ctx context.Context, f *file, out io.Writer) (rows, bytes int64, err error) {
	if s.lines != nil {
		lines, err := s.lines.newWriter(out, s.converter.Renames)
		if err == nil {
			err = s.backlog.read(ctx, &f.waiting, lines.add)
		}
		if err != nil {
			return 0, 0, err
		}
		return lines.close()
	}
	err = s.backlog.read(ctx, &f.waiting, func(data []byte, origin column.Origin) error {
		if err := s.record.Parse(data); err != nil {
			return fmt.Errorf("a record changed in the spill: %w", err)
		}
		s.router.Folder(&s.record, origin.Timestamp) // It marks the values to rescue.
		if err := s.convert(f, &s.record, origin); err != nil || f.buffered <= s.maxBuffered {
			return err
		}
		return s.seal(f)
	})
	if err != nil {
		return 0, 0, err
	}
	builder := f.builder
	f.builder = nil
	bytes, err = builder.WriteTo(out)
	return builder.Rows(), bytes, err
}

// reset empties the set for the next commit.
func (s *fileSet) reset() {
	s.spill.reset()
	s.backlog.reset()
	s.byFolder, s.all, s.live, s.last, s.rehearsal = map[string]*file{}, nil, nil, nil, nil
	s.buffered, s.sealed, s.largest, s.rescued = 0, 0, 0, 0
}
