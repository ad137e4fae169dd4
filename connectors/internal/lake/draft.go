package lake

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/connectors/internal/lake/partition"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// manyFiles is how many files one commit can write before the user is told.
	manyFiles = 1000
	// clockSkew is how far ahead of this machine an event time may be and still
	// count toward completing periods. One wrong clock must not complete them all.
	clockSkew = 5 * time.Minute
	// maxDeadRuns is how many separate runs of dead records bring a commit forward,
	// since its entry names them all.
	maxDeadRuns = 1 << 16
)

// draft is the next commit of a writer or a replay: it takes batches, and turns
// them into staged files.
type draft struct {
	sink      *Sink
	log       *slog.Logger
	converter *column.Converter
	router    *partition.Router
	record    column.Record
	// counted is the converter's count of rescued values at the last commit.
	counted []column.Rescue

	ranges map[sdk.Partition]*ledger.Range
	files  *fileSet
	// deadRuns is the size of the ranges' DeadAt.
	deadRuns int
}

func (s *Sink) newDraft(committed column.Schema, memory int64, spillDir string, log *slog.Logger) (*draft, error) {
	config := s.columns
	config.Committed = committed
	if s.lines == nil {
		config.OnRescue = func(r column.Rescue) {
			s.warnOnce(log, "column "+r.Column, "values are landing in "+column.RescuedColumn,
				"column", r.Column, "cause", r.Cause(), "fix", r.Fix())
		}
	}
	converter, err := column.NewConverter(config)
	if err != nil {
		return nil, sdk.Permanent(err)
	}
	router := s.scheme.NewRouter(func(cause, fix string) {
		s.warnOnce(log, "time "+cause, "records are landing in the default partition", "cause", cause, "fix", fix)
	})
	return &draft{
		sink: s, log: log, converter: converter, router: router,
		ranges: map[sdk.Partition]*ledger.Range{},
		files:  newFileSet(converter, router, s.lines, memory, spillDir),
	}, nil
}

func (d *draft) write(batch sdk.SinkBatch) (sdk.WriteResult, error) {
	var result sdk.WriteResult
	span, err := d.extend(batch)
	if err != nil {
		return result, err
	}
	span.Filtered += batch.Filtered
	span.Dead += batch.Dead
	var horizon int64
	if d.sink.scheme.By != "" {
		horizon = d.sink.scheme.Wall(time.Now().Add(clockSkew))
	}
	for i := range batch.Records {
		record := &batch.Records[i]
		if record.Value == nil {
			span.Tombstones++
			continue
		}
		if err := d.record.Parse(record.Value); err != nil {
			span.Dead++
			result.Rejected = append(result.Rejected, sdk.Rejection{Index: i, Reason: err.Error()})
			continue
		}
		origin := column.Origin{Partition: batch.Partition, Offset: record.Offset, Timestamp: record.Timestamp}
		if d.sink.columns.Metadata {
			origin.Key = record.Key
		}
		if err := d.files.add(&d.record, record.Value, origin); err != nil {
			return result, err
		}
		span.Landed++
		if wall := d.router.Wall(); wall > span.EventTime && wall <= horizon {
			span.EventTime = wall
		}
	}
	if result.Pending = d.files.largest; d.deadRuns >= maxDeadRuns {
		result.Pending = math.MaxInt64
	}
	return result, nil
}

// NoteDead implements table.DeadNoter.
func (d *draft) NoteDead(partition sdk.Partition, offset sdk.Offset) {
	span := d.ranges[partition]
	d.deadRuns -= len(span.DeadAt)
	span.DeadAt.Add(offset)
	d.deadRuns += len(span.DeadAt)
}

// extend adds a batch to its partition's range. The ledger checks where a range
// starts; this makes sure that it has no hole inside.
func (d *draft) extend(batch sdk.SinkBatch) (*ledger.Range, error) {
	span, from := d.ranges[batch.Partition], ledger.Position(batch.From)
	switch {
	case span == nil:
		span = &ledger.Range{Partition: ledger.Partition(batch.Partition), From: from, Gap: batch.Gap}
		d.ranges[batch.Partition] = span
	case span.Gap != "" || batch.Gap != "":
		return nil, fmt.Errorf("a gap in %s must be committed by itself", batch.Partition)
	case span.To.TopicID != from.TopicID || span.To.Offset != from.Offset:
		return nil, fmt.Errorf("a batch of %s starts at offset %d, but the one before ended at %d", batch.Partition, from.Offset, span.To.Offset)
	}
	span.To = ledger.Position(batch.To)
	return span, nil
}

// written returns the ranges that have moved, in order of partition.
func (d *draft) written() (ranges []ledger.Range) {
	for _, p := range slices.SortedFunc(maps.Keys(d.ranges), sdk.Partition.Compare) {
		if span := d.ranges[p]; span.To != span.From || span.Gap != "" || span.Records() > 0 {
			ranges = append(ranges, *span)
		}
	}
	return ranges
}

func (d *draft) hasRows() bool { return len(d.files.byFolder) > 0 }

// staging says where a draft's files go.
type staging struct {
	store store.Store
	owner int64
	// head names the files, so that they sort by age.
	head ledger.Number
	// committed is the table's schema as it is now.
	committed column.Schema
}

// stage writes the files, adds them to result, and returns them with the count
// of each column's rescued values.
func (d *draft) stage(ctx context.Context, to staging, result *sdk.CommitResult) ([]ledger.File, map[string]int64, error) {
	// Until files are written, integers can still follow a column that another
	// task has made a double, which spares this one a conflict.
	if err := d.converter.Adopt(to.committed); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", sdk.ErrConflict, err)
	}
	files, err := d.files.finish()
	if err != nil {
		return nil, nil, err
	}
	if len(files) > manyFiles {
		d.sink.warnOnce(d.log, "files", "a commit is writing many files, which makes a table slow to query",
			"files", len(files), "fix", "partition by a longer period, or by fields with fewer values")
	}
	paths, staged := make([]string, len(files)), make([]ledger.File, len(files))
	for i, file := range files {
		paths[i] = file.folder + fileName(to.head) + d.sink.extension()
	}
	var rescued map[string]int64
	if d.sink.lines == nil {
		// Count before the backlog is converted for the second time.
		rescued = rescuedSince(d.counted, d.converter.Rescues())
	}
	handles, err := to.store.Stage(ctx, to.owner, paths, func(i int, out io.Writer) error {
		rows, bytes, err := d.files.write(ctx, files[i], out)
		staged[i] = ledger.File{Path: paths[i], Rows: rows, Bytes: bytes}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	for i, handle := range handles {
		staged[i].Staged = handle
	}
	result.Rescued += d.files.rescued
	result.Files += int64(len(staged))
	return staged, rescued, nil
}

// reset empties the draft for the next commit.
func (d *draft) reset() {
	clear(d.ranges)
	d.deadRuns, d.counted = 0, d.converter.Rescues()
	d.files.reset()
}

func count(ranges []ledger.Range, result *sdk.CommitResult) {
	for _, span := range ranges {
		result.Landed += span.Landed
		result.Tombstones += span.Tombstones
	}
}

// rescuedSince relies on a column keeping its place in the list.
func rescuedSince(before, now []column.Rescue) map[string]int64 {
	counts := map[string]int64{}
	for i, rescue := range now {
		if i < len(before) {
			rescue.Count -= before[i].Count
		}
		if rescue.Count > 0 {
			counts[rescue.Column] = rescue.Count
		}
	}
	return counts
}

// fileName sorts by the ledger's order rather than by a clock, and is never
// used twice, even by a commit that is tried again.
func fileName(head ledger.Number) string {
	return fmt.Sprintf("part-%012d-%s", head, strings.ToLower(rand.Text()[:16]))
}
