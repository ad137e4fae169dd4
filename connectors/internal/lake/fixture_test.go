package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xitongsys/parquet-go/common"
	"github.com/xitongsys/parquet-go/reader"
	"github.com/xitongsys/parquet-go/source"
	"go.uber.org/goleak"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestMain(m *testing.M) {
	// The Parquet library starts decompressors when it is imported.
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func soak() bool { return os.Getenv("LOGCHUTE_SOAK") == "1" }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a table, and the settings of the tasks that land in it.
type fixture struct {
	t       testing.TB
	table   storetest.Table
	options string
	memory  int64
	spill   string
	log     bytes.Buffer
}

func newFixture(t testing.TB, options string) *fixture {
	return &fixture{t: t, table: storetest.Folder(t.TempDir()), options: options, memory: 64 << 20, spill: t.TempDir()}
}

func partitionOf(index int32) sdk.Partition { return sdk.Partition{Topic: "events", Index: index} }

func at(offset int) sdk.Position { return sdk.Position{TopicID: "id", Offset: sdk.Offset(offset)} }

// sink stands for one process, whose store calls go through hook if it is set.
func (f *fixture) sink(hook storetest.Hook) *Sink {
	open := func(ctx context.Context) (store.Store, error) {
		s, err := f.table.Open(ctx)
		if hook != nil {
			s = storetest.Intercept(s, hook)
		}
		return s, err
	}
	sink, err := New(sdk.Config{Values: []byte(f.options)}, Table{Location: "test", Open: open, Inspect: open})
	must(f.t, err)
	sink.tailEntries = 4
	return sink
}

func (f *fixture) tryOpen(sink *Sink, indexes ...int32) (sdk.ExactlyOnceWriter, error) {
	task := sdk.SinkTask{
		ClusterID: "cluster", Group: "pipeline.lake", Earliest: map[sdk.Partition]sdk.Position{},
		Memory: f.memory, SpillDir: f.spill, Log: slog.New(slog.NewTextHandler(&f.log, nil)),
	}
	for _, index := range indexes {
		task.Partitions = append(task.Partitions, partitionOf(index))
		task.Earliest[partitionOf(index)] = at(0)
	}
	task.Start = task.Earliest
	w, err := sink.Open(f.t.Context(), task)
	if err != nil {
		return nil, err
	}
	return w.(sdk.ExactlyOnceWriter), nil
}

func (f *fixture) open(indexes ...int32) sdk.ExactlyOnceWriter {
	f.t.Helper()
	w, err := f.tryOpen(f.sink(nil), indexes...)
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, w.Close()) })
	return w
}

// tombstone stands for a record with no value.
const tombstone = "<tombstone>"

func batchOf(index int32, from int, values ...string) sdk.SinkBatch {
	batch := sdk.SinkBatch{Partition: partitionOf(index), From: at(from), To: at(from + len(values))}
	for i, value := range values {
		record := sdk.Record{Offset: sdk.Offset(from + i), Timestamp: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)}
		if value != tombstone {
			record.Value = []byte(value)
		}
		batch.Records = append(batch.Records, record)
	}
	return batch
}

func (f *fixture) write(w sdk.Writer, batch sdk.SinkBatch) sdk.WriteResult {
	f.t.Helper()
	result, err := w.Write(f.t.Context(), batch)
	must(f.t, err)
	return result
}

func (f *fixture) commit(w sdk.Writer) sdk.CommitResult {
	f.t.Helper()
	result, err := w.Commit(f.t.Context())
	must(f.t, err)
	return result
}

// land commits values to partition 0, with a writer of their own.
func (f *fixture) land(values ...string) sdk.CommitResult {
	f.t.Helper()
	w := f.open(0)
	f.write(w, batchOf(0, int(w.Resume()[partitionOf(0)].Offset), values...))
	return f.commit(w)
}

func (f *fixture) files() map[string][]byte {
	files, err := f.table.Files()
	must(f.t, err)
	return files
}

func (f *fixture) staged() []store.Staged {
	s, err := f.table.Open(f.t.Context())
	must(f.t, err)
	staged, err := s.Staged(f.t.Context())
	must(f.t, errors.Join(err, s.Close()))
	return staged
}

// row holds the values that are not null, by column, and the row's folder.
type row map[string]any

const folderKey = "folder"

// rows reads the published files, in the order of their paths, with a reader
// that shares no code with the writer. It reads only the given columns, if any.
func (f *fixture) rows(columns ...string) []row {
	f.t.Helper()
	var rows []row
	files := f.files()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Base(name) == "_SUCCESS" {
			continue
		}
		file, err := reader.NewParquetColumnReader(parquetBytes{bytes.NewReader(files[name])}, 1)
		must(f.t, err)
		first := len(rows)
		for range file.GetNumRows() {
			rows = append(rows, row{folderKey: path.Dir(name)})
		}
		for i, internal := range file.SchemaHandler.ValueColumns {
			column := strings.Join(common.StrToPath(file.SchemaHandler.InPathToExPath[internal])[1:], ".")
			if columns != nil && !slices.Contains(columns, column) {
				continue
			}
			values, _, _, err := file.ReadColumnByIndex(int64(i), file.GetNumRows())
			must(f.t, err)
			for j, value := range values {
				if value != nil {
					rows[first+j][column] = value
				}
			}
		}
	}
	return rows
}

func (f *fixture) wantRows(want ...row) {
	f.t.Helper()
	if got := f.rows(); !slices.EqualFunc(got, want, maps.Equal) {
		f.t.Fatalf("the table holds\n%v\nwant\n%v", got, want)
	}
}

// wantEachOnce checks that the table holds offsets 0 to end-1 of the first
// partitions, each once and nothing else, and that no file is left staged.
func (f *fixture) wantEachOnce(partitions int32, end int) {
	f.t.Helper()
	counts := map[string]int{}
	for _, row := range f.rows("_partition", "_offset") {
		counts[fmt.Sprint(row["_partition"], "@", row["_offset"])]++
	}
	for index := range partitions {
		for offset := range end {
			if key := fmt.Sprint(index, "@", offset); counts[key] != 1 {
				f.t.Fatalf("record %s is in the table %d times", key, counts[key])
			}
		}
	}
	if len(counts) != int(partitions)*end {
		f.t.Fatalf("the table holds records that were never written: %v", counts)
	}
	if staged := f.staged(); len(staged) > 0 {
		f.t.Fatalf("files are left staged: %v", staged)
	}
}

type parquetBytes struct{ *bytes.Reader }

func (p parquetBytes) Open(string) (source.ParquetFile, error) {
	own := *p.Reader
	return parquetBytes{&own}, nil
}

func (parquetBytes) Create(string) (source.ParquetFile, error) { return nil, errors.ErrUnsupported }
func (parquetBytes) Write([]byte) (int, error)                 { return 0, errors.ErrUnsupported }
func (parquetBytes) Close() error                              { return nil }
