package sdktest_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/logchute/logchute/plugins/sdk"
)

// The connectors in this file are right, but for the fault that their one option names.

type faulty struct {
	dir   string
	Fault string
}

func faultySpec() sdk.Spec {
	return sdk.Spec{Name: "faulty", Summary: "Is wrong on purpose.", Options: []sdk.Option{{Name: "fault", Type: sdk.String, Doc: "What to do wrong."}}}
}

func newFaulty(config sdk.Config) (faulty, error) {
	f := faulty{dir: config.Dir}
	err := config.Decode(&f)
	return f, err
}

// queueSource reads a folder of numbered files, and deletes them when it is
// acknowledged.
func queueSource() sdk.SourceConnector {
	return sdk.SourceConnector{Spec: faultySpec(), New: func(config sdk.Config) (sdk.Source, error) {
		f, err := newFaulty(config)
		return queue{faulty: f}, err
	}}
}

type queue struct {
	faulty
	next int
}

func (q queue) path(n int) string { return filepath.Join(q.dir, strconv.Itoa(n)) }

func (q queue) Splits(context.Context) ([]sdk.Split, error) {
	entries, err := os.ReadDir(q.dir)
	return []sdk.Split{{ID: "queue", Version: fmt.Sprint(entries)}}, err
}

func (q queue) Open(_ context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	if q.Fault != "ignores its position" {
		q.next, _ = strconv.Atoi(string(task.Position))
	}
	return &q, nil
}

func (q *queue) Read(ctx context.Context) (batch sdk.SourceBatch, _ error) {
	entries, err := os.ReadDir(q.dir)
	var numbers []int
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil && n >= q.next {
			numbers = append(numbers, n)
		}
	}
	if slices.Sort(numbers); err != nil || numbers == nil {
		return batch, cmp.Or(err, io.EOF)
	}
	for _, n := range numbers {
		value, err := os.ReadFile(q.path(n))
		if err != nil {
			return batch, err
		}
		if q.next = n + 1; q.Fault != "drops a record" || n != 7 {
			batch.Records = append(batch.Records, sdk.Record{Value: value})
		}
	}
	if batch.Position = []byte(strconv.Itoa(q.next)); q.Fault == "acknowledges early" {
		return batch, q.Ack(ctx, batch.Position)
	}
	return batch, nil
}

func (q *queue) Ack(_ context.Context, position []byte) error {
	next, err := strconv.Atoi(string(position))
	for n := 0; n < next && q.Fault != "ignores its position"; n++ {
		_ = os.Remove(q.path(n)) // Most are gone already.
	}
	return err
}

func (q *queue) Close() error { return nil }

// journalSink keeps rows and positions in one file, which it replaces under a lock.
func journalSink() sdk.SinkConnector {
	return sdk.SinkConnector{Spec: faultySpec(), New: func(config sdk.Config) (sdk.Sink, error) {
		f, err := newFaulty(config)
		return journal{f}, err
	}}
}

type journal struct{ faulty }

type journalState struct {
	Rows      []journalRow
	Positions map[int32]sdk.Position
	Owners    map[int32]int
	Writers   int
}

type journalRow struct {
	Partition int32
	Offset    sdk.Offset
	Value     string
}

func (j journal) update(change func(*journalState) error) error {
	lock, err := os.Open(j.dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	path, state := filepath.Join(j.dir, "journal"), journalState{Positions: map[int32]sdk.Position{}, Owners: map[int32]int{}}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := change(&state); err != nil {
		return err
	}
	data, err = json.Marshal(state)
	return errors.Join(err, os.WriteFile(path+".new", data, 0o600), os.Rename(path+".new", path))
}

func (j journal) Open(_ context.Context, task sdk.SinkTask) (sdk.Writer, error) {
	w := &journalWriter{journal: j, resume: map[sdk.Partition]sdk.Position{}, positions: map[int32]sdk.Position{}}
	return w, j.update(func(state *journalState) error {
		initial := task.Earliest
		if state.Writers == 0 || j.Fault == "moves its start" {
			initial = task.Start
		}
		state.Writers++
		w.id = state.Writers
		for _, partition := range task.Partitions {
			state.Owners[partition.Index] = w.id
		}
		for partition, position := range initial {
			if _, known := state.Positions[partition.Index]; !known {
				state.Positions[partition.Index] = position
			}
			if w.resume[partition] = state.Positions[partition.Index]; j.Fault == "ignores its position" {
				w.resume[partition] = task.Start[partition]
			}
		}
		return nil
	})
}

type journalWriter struct {
	journal
	id         int
	resume     map[sdk.Partition]sdk.Position
	positions  map[int32]sdk.Position
	rows, late []journalRow
}

func (w *journalWriter) Resume() map[sdk.Partition]sdk.Position { return w.resume }

func (w *journalWriter) Write(_ context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error) {
	for i, record := range batch.Records {
		if w.Fault != "drops a record" || i != 7 {
			w.rows = append(w.rows, journalRow{batch.Partition.Index, record.Offset, string(record.Value)})
		}
	}
	if w.Fault == "forgets the epoch" {
		batch.To.Epoch = sdk.NoEpoch
	}
	w.positions[batch.Partition.Index] = batch.To
	return sdk.WriteResult{}, nil
}

func (w *journalWriter) fenced(change func(*journalState)) error {
	return w.update(func(state *journalState) error {
		for index := range w.positions {
			if state.Owners[index] != w.id && w.Fault != "fences nobody" {
				return sdk.ErrConflict
			}
		}
		maps.Copy(state.Positions, w.positions)
		change(state)
		return nil
	})
}

func (w *journalWriter) Commit(context.Context) (sdk.CommitResult, error) {
	rows, landed := w.rows, int64(len(w.rows))
	if w.rows = nil; w.Fault == "acknowledges early" {
		rows, w.late = w.late, rows
	}
	return sdk.CommitResult{Landed: landed}, w.fenced(func(state *journalState) { state.Rows = append(state.Rows, rows...) })
}

func (w *journalWriter) Rewind(_ context.Context, to map[sdk.Partition]sdk.Position) error {
	for partition, position := range to {
		w.positions[partition.Index] = position
	}
	return w.fenced(func(state *journalState) {
		state.Rows = slices.DeleteFunc(state.Rows, func(row journalRow) bool {
			position, rewound := w.positions[row.Partition]
			return rewound && (row.Offset >= position.Offset || w.Fault == "rewinds too far")
		})
	})
}

func (w *journalWriter) Close() error {
	return w.update(func(state *journalState) error {
		state.Rows = append(state.Rows, w.late...)
		return nil
	})
}
