package connect_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// cluster is a real broker, and the means to run pipelines on it.
type cluster struct {
	t       *testing.T
	broker  *broker.Broker
	config  broker.Config
	client  *logclient.Client
	dataDir string // the default worker's
	logs    logBuffer
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{t: t, dataDir: t.TempDir(), config: broker.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", Settings: map[string]string{"log.retention.check.interval.ms": "50"},
	}}
	c.startBroker()
	c.config.Listen = c.broker.Addr()
	c.client = must[*logclient.Client](t)(logclient.Dial(t.Context(), []string{c.broker.Addr()}, logclient.Access{}))
	t.Cleanup(func() {
		c.client.Close()
		check(t, c.broker.Close())
		if t.Failed() {
			t.Log(c.logs.String())
		}
	})
	return c
}

func (c *cluster) startBroker() {
	c.broker = must[*broker.Broker](c.t)(broker.Start(c.t.Context(), c.config))
}

func (c *cluster) connectConfig(pipeline *spec.Pipeline) connect.Config {
	return connect.Config{
		Pipelines: []*spec.Pipeline{pipeline}, Brokers: []string{c.config.Listen}, DataDir: c.dataDir,
		Logger: slog.New(slog.NewTextHandler(&c.logs, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
}

func (c *cluster) start(cfg connect.Config) *connect.Runtime {
	c.t.Helper()
	runtime := must[*connect.Runtime](c.t)(connect.Start(c.t.Context(), cfg))
	c.t.Cleanup(func() { _ = runtime.Close() }) // Tests that care have asked already.
	return runtime
}

// startWorker runs a pipeline as a worker of its own.
func (c *cluster) startWorker(pipeline *spec.Pipeline) *connect.Runtime {
	cfg := c.connectConfig(pipeline)
	cfg.DataDir = c.t.TempDir()
	return c.start(cfg)
}

func (c *cluster) once(pipeline *spec.Pipeline) (connect.Status, error) {
	c.t.Helper()
	cfg := c.connectConfig(pipeline)
	cfg.Once = true
	return c.finish(c.start(cfg))
}

func (c *cluster) finish(runtime *connect.Runtime) (connect.Status, error) {
	c.t.Helper()
	select {
	case <-runtime.Done():
	case <-time.After(time.Minute):
		c.t.Fatal("the run did not end")
	}
	err := runtime.Close()
	return runtime.Status(), err
}

func (c *cluster) mustOnce(pipeline *spec.Pipeline) connect.Status {
	c.t.Helper()
	return must[connect.Status](c.t)(c.once(pipeline))
}

func (c *cluster) createTopic(partitions int32, config map[string]string) {
	c.t.Helper()
	check(c.t, c.client.CreateTopic(c.t.Context(), "t", logclient.Topic{Partitions: partitions, Config: config}))
}

// produce writes values to topic t, each keyed by itself.
func (c *cluster) produce(values ...string) {
	c.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Key: []byte(value), Value: []byte(value)})
	}
	c.produceRecords(records...)
}

func (c *cluster) produceRecords(records ...*kgo.Record) {
	c.t.Helper()
	producer := must[*logclient.Producer](c.t)(c.client.Producer(c.t.Context(), "t"))
	defer producer.Close()
	check(c.t, producer.ProduceSync(c.t.Context(), records...).FirstErr())
}

func (c *cluster) bounds(topic string) logclient.Bounds {
	c.t.Helper()
	return must[logclient.Snapshot](c.t)(c.client.Snapshot(c.t.Context(), topic)).Partitions[sdk.Partition{Topic: topic}]
}

func (c *cluster) records(topic string) map[int32][]sdk.Record {
	c.t.Helper()
	snapshot := must[logclient.Snapshot](c.t)(c.client.Snapshot(c.t.Context(), topic))
	records := map[int32][]sdk.Record{}
	check(c.t, c.client.ReadRange(c.t.Context(), snapshot.Earliest(), snapshot.Latest(), func(batch sdk.SinkBatch) error {
		records[batch.Partition.Index] = append(records[batch.Partition.Index], batch.Records...)
		return nil
	}))
	return records
}

func (c *cluster) values(topic string) (values []string) {
	c.t.Helper()
	for _, records := range c.records(topic) {
		for _, record := range records {
			values = append(values, string(record.Value))
		}
	}
	return values
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func sinkPipeline(sink sdk.Sink, edits ...func(*spec.Sink)) *spec.Pipeline {
	declared := spec.Sink{Name: "out", Topics: []string{"t"}, Tasks: 1, FlushEvery: time.Hour, FlushSize: 1 << 30, Connector: sink}
	for _, edit := range edits {
		edit(&declared)
	}
	return &spec.Pipeline{Name: "p", Sinks: []spec.Sink{declared}}
}

func skipGaps(s *spec.Sink)   { s.SkipGaps = true }
func flushOften(s *spec.Sink) { s.FlushEvery = 10 * time.Millisecond }

func sourcePipeline(source sdk.Source, local bool) *spec.Pipeline {
	return &spec.Pipeline{Name: "p", Sources: []spec.Source{{Name: "in", Topic: "t", Local: local, Connector: source}}}
}

// memorySink lands values in memory, exactly once unless it is plain. It
// rejects those that start with "bad".
type memorySink struct {
	plain bool
	// refusal, when set, is what Open returns.
	refusal error
	// beforeCommit and afterCommit may fail a commit on either side of its point.
	beforeCommit, afterCommit func() error

	mu        sync.Mutex
	values    []string
	gaps      []string
	commits   int
	positions map[sdk.Partition]sdk.Position
	owners    map[sdk.Partition]*memoryWriter
}

func (s *memorySink) Open(_ context.Context, task sdk.SinkTask) (sdk.Writer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal != nil {
		return nil, s.refusal
	}
	if s.positions == nil {
		s.positions, s.owners = maps.Clone(task.Start), map[sdk.Partition]*memoryWriter{}
	}
	w := &memoryWriter{sink: s, positions: map[sdk.Partition]sdk.Position{}}
	for _, partition := range task.Partitions {
		if _, ok := s.positions[partition]; !ok {
			s.positions[partition] = task.Earliest[partition]
		}
		w.positions[partition], s.owners[partition] = s.positions[partition], w
	}
	if s.plain {
		return struct{ sdk.Writer }{w}, nil
	}
	return w, nil
}

func (s *memorySink) landed() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.values)
}

type memoryWriter struct {
	sink         *memorySink
	positions    map[sdk.Partition]sdk.Position
	values, gaps []string
}

func (w *memoryWriter) Resume() map[sdk.Partition]sdk.Position { return maps.Clone(w.positions) }
func (w *memoryWriter) Close() error                           { return nil }

func (w *memoryWriter) Write(_ context.Context, batch sdk.SinkBatch) (result sdk.WriteResult, err error) {
	if at := w.positions[batch.Partition]; !w.sink.plain && batch.From != at {
		return result, sdk.Permanent(fmt.Errorf("a batch from %v follows %v", batch.From, at))
	}
	w.positions[batch.Partition] = batch.To
	if batch.Gap != "" {
		w.gaps = append(w.gaps, batch.Gap)
	}
	for i, record := range batch.Records {
		if value := string(record.Value); strings.HasPrefix(value, "bad") {
			result.Rejected = append(result.Rejected, sdk.Rejection{Index: i, Reason: "it is bad"})
		} else {
			w.values = append(w.values, value)
		}
	}
	result.Pending = int64(len(w.values))
	return result, nil
}

func (w *memoryWriter) Commit(context.Context) (sdk.CommitResult, error) {
	s := w.sink
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.beforeCommit != nil {
		if err := s.beforeCommit(); err != nil {
			return sdk.CommitResult{}, err
		}
	}
	for partition := range w.positions {
		if s.owners[partition] != w {
			return sdk.CommitResult{}, sdk.ErrConflict
		}
	}
	result := sdk.CommitResult{Landed: int64(len(w.values))}
	s.values, s.gaps, s.commits = append(s.values, w.values...), append(s.gaps, w.gaps...), s.commits+1
	maps.Copy(s.positions, w.positions)
	w.values, w.gaps = nil, nil
	if s.afterCommit != nil {
		return result, s.afterCommit()
	}
	return result, nil
}

// memorySource has a split for each list of values, and reads ten at a time.
type memorySource struct {
	endless bool
	// onRead and onAck see a split and the count of its values read so far.
	onRead func(split string, at int) error
	onAck  func(split string, at int)

	mu     sync.Mutex
	splits map[string][]string
	open   int
}

func (s *memorySource) add(split string, values ...string) *memorySource {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.splits == nil {
		s.splits = map[string][]string{}
	}
	s.splits[split] = append(s.splits[split], values...)
	return s
}

func (s *memorySource) Splits(context.Context) (splits []sdk.Split, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.splits)) {
		size := len(s.splits[id])
		splits = append(splits, sdk.Split{ID: id, Version: strconv.Itoa(size), Endless: s.endless, Size: int64(size)})
	}
	return splits, nil
}

func (s *memorySource) Open(_ context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open++
	at, _ := strconv.Atoi(string(task.Position))
	return &memoryReader{source: s, task: task, at: at}, nil
}

type memoryReader struct {
	source *memorySource
	task   sdk.SourceTask
	at     int
}

func (r *memoryReader) Read(ctx context.Context) (batch sdk.SourceBatch, err error) {
	if r.source.onRead != nil {
		if err := r.source.onRead(r.task.Split.ID, r.at); err != nil {
			return batch, err
		}
	}
	for {
		r.source.mu.Lock()
		values := r.source.splits[r.task.Split.ID][r.at:]
		r.source.mu.Unlock()
		for _, value := range values[:min(len(values), 10)] {
			batch.Records, r.at = append(batch.Records, sdk.Record{Value: []byte(value)}), r.at+1
		}
		batch.Position, batch.Progress = []byte(strconv.Itoa(r.at)), int64(r.at)
		if len(values) > 0 {
			return batch, nil
		} else if !r.task.Split.Endless || r.task.Once {
			return sdk.SourceBatch{}, io.EOF
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return sdk.SourceBatch{}, ctx.Err()
		}
	}
}

func (r *memoryReader) Ack(_ context.Context, position []byte) error {
	at, err := strconv.Atoi(string(position))
	if r.source.onAck != nil {
		r.source.onAck(r.task.Split.ID, at)
	}
	return err
}

func (r *memoryReader) Close() error {
	r.source.mu.Lock()
	defer r.source.mu.Unlock()
	r.source.open--
	return nil
}

// numbered returns the values for [from, to), which sort in that order.
func numbered(from, to int) (values []string) {
	for i := from; i < to; i++ {
		values = append(values, fmt.Sprintf("v%06d", i))
	}
	return values
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v; want one with %q", err, part)
		}
	}
}

// wantEach checks that got has each value of want once, and no other.
func wantEach(t *testing.T, got, want []string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Fatalf("got %d values, %d distinct; want %d\ngot:  %.200v\nwant: %.200v",
			len(got), len(slices.Compact(slices.Clone(got))), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	poll, giveUp := time.Tick(5*time.Millisecond), time.After(time.Minute)
	for !holds() {
		select {
		case <-poll:
		case <-giveUp:
			t.Fatalf("still waiting until %s", what)
		}
	}
}
