package parquet_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/logchute/logchute/connectors/parquet"
	"github.com/logchute/logchute/plugins/sdk"
)

func newSink(t *testing.T, dir, options string) sdk.Sink {
	sink, err := parquet.Connector().New(sdk.Config{Dir: dir, Values: []byte(options)})
	if err != nil {
		t.Fatal(err)
	}
	return sink
}

func newTask(t *testing.T) sdk.SinkTask {
	p := sdk.Partition{Topic: "clicks"}
	start := map[sdk.Partition]sdk.Position{p: {TopicID: "id"}}
	return sdk.SinkTask{
		ClusterID: "cluster", Group: "clicks.lake", Partitions: []sdk.Partition{p}, Start: start, Earliest: start,
		Memory: 64 << 20, SpillDir: t.TempDir(), Log: slog.New(slog.DiscardHandler),
	}
}

func TestRecordsLandBesideThePipelineFileAndAreNotAskedForAgain(t *testing.T) {
	dir, task := t.TempDir(), newTask(t)
	table := filepath.Join(dir, "out", "clicks")
	sink := newSink(t, dir, `{"path": "out/clicks", "partition": {"fields": ["country"]}}`)
	if _, err := os.Stat(table); err == nil || sink.(sdk.Locator).Location() != table {
		t.Fatalf("a new sink is at %s, and Stat = %v; want %s, not yet made", sink.(sdk.Locator).Location(), err, table)
	}
	p := task.Partitions[0]
	for offset := range sdk.Offset(2) {
		w, err := sink.Open(t.Context(), task)
		if err != nil {
			t.Fatal(err)
		}
		from := w.(sdk.ExactlyOnceWriter).Resume()[p]
		if from.Offset != offset {
			t.Fatalf("resumes at %v; want offset %d", from, offset)
		}
		_, writeErr := w.Write(t.Context(), sdk.SinkBatch{
			Partition: p, From: from, To: sdk.Position{TopicID: "id", Offset: offset + 1},
			Records: []sdk.Record{{Offset: offset, Value: []byte(`{"country": "de", "n": 1}`)}},
		})
		_, commitErr := w.Commit(t.Context())
		if err := errors.Join(writeErr, commitErr, w.Close()); err != nil {
			t.Fatal(err)
		}
	}
	if files, err := filepath.Glob(filepath.Join(table, "country=de", "*.parquet")); err != nil || len(files) != 2 {
		t.Errorf("the table holds %v, %v; want two files", files, err)
	}
}

func TestAnUnwritableTableIsAPermanentErrorThatNamesPathAndCause(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "out"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	_, err := newSink(t, dir, `{"path": "out/clicks"}`).Open(t.Context(), newTask(t))
	if !sdk.IsPermanent(err) || !strings.Contains(err.Error(), filepath.Join(dir, "out")+": not a directory") {
		t.Errorf("Open = %v", err)
	}
}

func TestAPathThatIsNotALocalFolderIsRefused(t *testing.T) {
	for _, options := range []string{`{"path": "s3://bucket/clicks"}`, `{"path": ""}`} {
		_, err := parquet.Connector().New(sdk.Config{Dir: t.TempDir(), Values: []byte(options)})
		if option, ok := errors.AsType[*sdk.OptionError](err); !ok || option.Path[0] != "path" {
			t.Errorf("New(%s) = %v; want the path blamed", options, err)
		}
	}
}
