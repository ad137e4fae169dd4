package lake

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// version gives the record at an offset as some pipeline file would transform it.
func version(v string) func(offset int) string {
	return func(offset int) string { return fmt.Sprintf(`{"k": "%c", "v": %s}`, 'a'+offset%2, v) }
}

func valuesAt(from, to int, value func(int) string) (values []string) {
	for offset := from; offset < to; offset++ {
		values = append(values, value(offset))
	}
	return values
}

// landCommits lands commits of size records each in partition 0.
func (f *fixture) landCommits(commits, size int, value func(int) string) {
	f.t.Helper()
	w := f.open(0)
	for from := int(w.Resume()[partitionOf(0)].Offset); commits > 0; commits, from = commits-1, from+size {
		f.write(w, batchOf(0, from, valuesAt(from, from+size, value)...))
		f.commit(w)
	}
}

// replayOf asks for [from, to) of partition 0, from a log that has everything.
// A negative to is the table's end.
func (f *fixture) replayOf(from, to int) table.ReplayRequest {
	request := table.ReplayRequest{
		ClusterID: "cluster", Group: "pipeline.lake", From: map[sdk.Partition]sdk.Offset{partitionOf(0): sdk.Offset(from)},
		Bounds: logHolding(at(0), at(1<<20)), Memory: f.memory, SpillDir: f.t.TempDir(), Log: slog.New(slog.DiscardHandler),
	}
	if to >= 0 {
		request.To = map[sdk.Partition]sdk.Offset{partitionOf(0): sdk.Offset(to)}
	}
	return request
}

func logHolding(start, end sdk.Position) func() (earliest, latest map[sdk.Partition]sdk.Position, err error) {
	return func() (earliest, latest map[sdk.Partition]sdk.Position, err error) {
		return map[sdk.Partition]sdk.Position{partitionOf(0): start}, map[sdk.Partition]sdk.Position{partitionOf(0): end}, nil
	}
}

// stageReplay does what the runtime does, up to the commit. An empty value is a
// record that the log has lost.
func (f *fixture) stageReplay(sink *Sink, request table.ReplayRequest, value func(int) string) (table.Replay, error) {
	ctx := f.t.Context()
	r, err := sink.PlanReplay(ctx, request)
	if err != nil {
		return nil, err
	}
	err = r.Begin(ctx)
	for _, step := range r.Plan().Steps {
		for _, span := range step.Ranges {
			batch := batchOf(span.Partition.Index, int(span.From.Offset), valuesAt(int(span.From.Offset), int(span.To.Offset), value)...)
			batch.Records = slices.DeleteFunc(batch.Records, func(r sdk.Record) bool { return len(r.Value) == 0 })
			if err == nil {
				_, err = r.Write(ctx, batch)
			}
		}
		if err == nil {
			err = r.EndStep(ctx)
		}
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (f *fixture) commitReplay(r table.Replay) error {
	_, err := r.Commit(f.t.Context())
	return errors.Join(err, r.Close())
}

func (f *fixture) replay(sink *Sink, request table.ReplayRequest, value func(int) string) error {
	r, err := f.stageReplay(sink, request, value)
	if err != nil {
		return err
	}
	return f.commitReplay(r)
}

// versions returns the column v in order of offset, after checking that the
// table is sound and has each offset below end once.
func (f *fixture) versions(end int) string {
	f.t.Helper()
	f.wantProblems()
	versions := make([]string, end)
	for _, row := range f.rows("_offset", "v") {
		offset := row["_offset"].(int64)
		if int(offset) >= end || versions[offset] != "" {
			f.t.Fatalf("offset %d should not be in the table, or is there twice", offset)
		}
		versions[offset] = fmt.Sprint(row["v"])
	}
	if i := slices.Index(versions, ""); i >= 0 {
		f.t.Fatalf("offset %d is not in the table", i)
	}
	return strings.Join(versions, "")
}

func (f *fixture) wantVersions(want string) {
	f.t.Helper()
	if got := f.versions(len(want)); got != want {
		f.t.Fatalf("the table holds the versions %s; want %s", got, want)
	}
}

// wantRefusal checks that a replay fails so, and leaves no trace among the files.
func (f *fixture) wantRefusal(request table.ReplayRequest, value func(int) string, parts ...string) {
	f.t.Helper()
	before, staged := f.files(), len(f.staged())
	err := f.replay(f.sink(nil), request, value)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			f.t.Fatalf("got %v; want an error with %q", err, part)
		}
	}
	if !maps.EqualFunc(before, f.files(), slices.Equal) || len(f.staged()) != staged {
		f.t.Fatal("a refused replay changed the files")
	}
}
