package lake

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/connectors/internal/lake/partition"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// manyFiles is how many files one commit can write before the user is told.
const manyFiles = 1000

// writer is the [sdk.ExactlyOnceWriter] of one task.
type writer struct {
	sink      *Sink
	log       *slog.Logger
	store     store.Store
	ledger    *ledger.Writer
	converter *column.Converter
	router    *partition.Router
	resume    map[sdk.Partition]sdk.Position
	record    column.Record
	// counted is the converter's count of rescued values at the last commit.
	counted []column.Rescue

	// What has been written since the last commit.
	ranges map[sdk.Partition]*ledger.Range
	files  *fileSet
}

func (w *writer) Resume() map[sdk.Partition]sdk.Position { return maps.Clone(w.resume) }

func (w *writer) Write(_ context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error) {
	var result sdk.WriteResult
	span, err := w.extend(batch)
	if err != nil {
		return result, w.sink.blame(err)
	}
	for i := range batch.Records {
		record := &batch.Records[i]
		if record.Value == nil {
			span.Tombstones++
			continue
		}
		if err := w.record.Parse(record.Value); err != nil {
			span.Dead++
			result.Rejected = append(result.Rejected, sdk.Rejection{Index: i, Reason: err.Error()})
			continue
		}
		origin := column.Origin{Partition: batch.Partition, Offset: record.Offset, Timestamp: record.Timestamp}
		if w.sink.columns.Metadata {
			origin.Key = record.Key
		}
		if err := w.files.add(&w.record, record.Value, origin); err != nil {
			return result, w.sink.blame(err)
		}
		span.Landed++
	}
	result.Pending = w.files.largest
	return result, nil
}

// extend adds a batch to its partition's range. The ledger checks where a range
// starts; this makes sure that it has no hole inside.
func (w *writer) extend(batch sdk.SinkBatch) (*ledger.Range, error) {
	span, from := w.ranges[batch.Partition], ledger.Position(batch.From)
	switch {
	case span == nil:
		span = &ledger.Range{Partition: ledger.Partition(batch.Partition), From: from, Gap: batch.Gap}
		w.ranges[batch.Partition] = span
	case span.Gap != "" || batch.Gap != "":
		return nil, fmt.Errorf("a gap in %s must be committed by itself", batch.Partition)
	case span.To.TopicID != from.TopicID || span.To.Offset != from.Offset:
		return nil, fmt.Errorf("a batch of %s starts at offset %d, but the one before ended at %d", batch.Partition, from.Offset, span.To.Offset)
	}
	span.To = ledger.Position(batch.To)
	return span, nil
}

func (w *writer) Commit(ctx context.Context) (sdk.CommitResult, error) {
	var (
		commit ledger.Commit
		result sdk.CommitResult
	)
	for _, p := range slices.SortedFunc(maps.Keys(w.ranges), sdk.Partition.Compare) {
		if span := w.ranges[p]; *span != (ledger.Range{Partition: span.Partition, From: span.From, To: span.From}) {
			commit.Ranges = append(commit.Ranges, *span)
			result.Landed += span.Landed
			result.Tombstones += span.Tombstones
		}
	}
	if commit.Ranges == nil {
		return result, nil
	}
	if result.Landed > 0 {
		if err := w.stage(ctx, &commit); err != nil {
			return sdk.CommitResult{}, w.sink.blame(err)
		}
	}
	result.Rescued, result.Files = w.files.rescued, int64(len(commit.Files))
	clear(w.ranges)
	w.files.reset()
	if err := w.ledger.Commit(ctx, commit); err != nil {
		return sdk.CommitResult{}, w.sink.blame(err)
	}
	return result, nil
}

// stage writes the files, and describes them in commit.
func (w *writer) stage(ctx context.Context, commit *ledger.Commit) error {
	// Until files are written, integers can still follow a column that another
	// task has made a double, which spares this one a conflict.
	if err := w.ledger.Refresh(ctx); err != nil {
		return err
	}
	if err := w.converter.Adopt(w.ledger.Schema()); err != nil {
		return fmt.Errorf("%w: %w", sdk.ErrConflict, err)
	}
	files, err := w.files.finish()
	if err != nil {
		return err
	}
	if len(files) > manyFiles {
		w.sink.warnOnce(w.log, "files", "a commit is writing many files, which makes a table slow to query",
			"files", len(files), "fix", "partition by a longer period, or by fields with fewer values")
	}
	paths := make([]string, len(files))
	commit.Files = make([]ledger.File, len(files))
	for i, file := range files {
		paths[i] = file.folder + fileName(w.ledger.Head())
	}
	// Count before the backlog is converted for the second time.
	commit.Rescued = rescuedSince(w.counted, w.converter.Rescues())
	handles, err := w.store.Stage(ctx, w.ledger.ID(), paths, func(i int, out io.Writer) error {
		rows, bytes, err := w.files.write(ctx, files[i], out)
		commit.Files[i] = ledger.File{Path: paths[i], Rows: rows, Bytes: bytes}
		return err
	})
	if err != nil {
		return err
	}
	for i, handle := range handles {
		commit.Files[i].Staged = handle
	}
	w.counted = w.converter.Rescues()
	commit.Schema = w.converter.Schema().Since(w.ledger.Schema())
	commit.PartitionTypes = w.router.Types()
	return nil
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
	return fmt.Sprintf("part-%012d-%s.parquet", head, strings.ToLower(rand.Text()[:16]))
}

func (w *writer) Close() error {
	w.files.reset()
	return w.store.Close()
}
