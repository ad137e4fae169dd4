package connect_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// scriptedTable plans what it is told to, and records what is asked of it.
type scriptedTable struct {
	table.Sink
	steps   []table.Step
	request table.ReplayRequest
	calls   []string
	// during, if set, runs in each call, and gives its error.
	during func(ctx context.Context, call string) error
}

func (s *scriptedTable) call(ctx context.Context, name string) error {
	s.calls = append(s.calls, name)
	if s.during == nil {
		return nil
	}
	return s.during(ctx, name)
}

func (s *scriptedTable) PlanReplay(_ context.Context, request table.ReplayRequest) (table.Replay, error) {
	s.request = request
	return s, nil
}

func (s *scriptedTable) Location() string                  { return "script" }
func (s *scriptedTable) Plan() table.Plan                  { return table.Plan{Steps: s.steps} }
func (s *scriptedTable) Begin(ctx context.Context) error   { return s.call(ctx, "begin") }
func (s *scriptedTable) EndStep(ctx context.Context) error { return s.call(ctx, "end") }
func (s *scriptedTable) Close() error                      { return s.call(context.Background(), "close") }

func (s *scriptedTable) NoteDead(sdk.Partition, sdk.Offset) {}

func (s *scriptedTable) Write(ctx context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error) {
	return sdk.WriteResult{}, s.call(ctx, fmt.Sprintf("%d-%d", batch.From.Offset, batch.To.Offset))
}

func (s *scriptedTable) Commit(ctx context.Context) (sdk.CommitResult, error) {
	return sdk.CommitResult{}, s.call(ctx, "commit")
}

func (c *cluster) replayConfig(sink sdk.Sink) connect.ReplayConfig {
	pipeline := sinkPipeline(sink)
	return connect.ReplayConfig{Pipeline: pipeline, Sink: pipeline.Sinks[0].Name, Brokers: []string{c.config.Listen}}
}

// threeSteps returns a table whose plan leaves a hole in ten records.
func (c *cluster) threeSteps() *scriptedTable {
	c.produce(numbered(0, 10)...)
	script, log := &scriptedTable{}, c.bounds("t")
	for _, span := range [][2]sdk.Offset{{1, 3}, {3, 4}, {7, 9}} {
		script.steps = append(script.steps, table.Step{Ranges: []table.Range{{Partition: sdk.Partition{Topic: "t"}, From: log.At(span[0]), To: log.At(span[1])}}})
	}
	return script
}

func TestAReplayFeedsEachStepExactlyAndLeavesNoFolder(t *testing.T) {
	c := newCluster(t)
	c.createTopic(1, nil)
	script := c.threeSteps()
	cfg := c.replayConfig(script)
	var progress string
	cfg.Progress = func(read, total int64) { progress += fmt.Sprintf("%d/%d ", read, total) }
	result, err := connect.Replay(t.Context(), cfg)
	check(t, err)
	if want := []string{"begin", "1-3", "end", "3-4", "end", "7-9", "end", "commit", "close"}; !slices.Equal(script.calls, want) {
		t.Errorf("got the calls %q; want %q", script.calls, want)
	}
	if want := []connect.Range{{Topic: "t", From: 1, To: 4}, {Topic: "t", From: 7, To: 9}}; !slices.Equal(result.Plan.Ranges, want) {
		t.Errorf("got the ranges %v; want %v", result.Plan.Ranges, want)
	}
	if !result.Replaced || result.Read != 5 || progress != "2/5 3/5 5/5 " {
		t.Errorf("got %+v, and the progress %s", result, progress)
	}
	if _, err := os.Stat(script.request.SpillDir); script.request.SpillDir == "" || err == nil {
		t.Errorf("the spill folder %q is left", script.request.SpillDir)
	}
}

func TestAReplaysErrorSaysWhetherTheOutcomeIsKnown(t *testing.T) {
	c := newCluster(t)
	c.createTopic(1, nil)
	script, outage := c.threeSteps(), errors.New("the store is away")
	for _, failure := range []struct {
		call    string
		err     error
		unknown bool
	}{
		{"begin", outage, false},
		{"3-4", outage, false},
		{"end", outage, false},
		{"commit", sdk.ErrConflict, false},
		{"commit", table.ErrUnchanged, false},
		{"commit", outage, true},
	} {
		script.during = func(_ context.Context, call string) error {
			return map[string]error{failure.call: failure.err}[call]
		}
		result, err := connect.Replay(t.Context(), c.replayConfig(script))
		if !errors.Is(err, failure.err) || errors.Is(err, connect.ErrOutcomeUnknown) != failure.unknown || result.Replaced {
			t.Errorf("when %s fails, got %+v, %v", failure.call, result, err)
		}
		if last := script.calls[len(script.calls)-2:]; !slices.Equal(last, []string{failure.call, "close"}) {
			t.Errorf("when %s fails, the last calls are %q", failure.call, last)
		}
	}
}

func TestAReplayDoesAgainOnlyWhatTheStoreFailed(t *testing.T) {
	c := newCluster(t)
	c.createTopic(1, nil)
	script := c.threeSteps()
	script.during = func(context.Context, string) error {
		if slices.Contains([]int{1, 6, 11}, len(script.calls)) {
			return errors.New("the store is away")
		}
		return nil
	}
	cfg := c.replayConfig(script)
	cfg.RetryFor = time.Hour
	result := must[connect.ReplayResult](t)(connect.Replay(t.Context(), cfg))
	want := []string{"begin", "begin", "1-3", "end", "3-4", "end", "3-4", "end", "7-9", "end", "commit", "commit", "close"}
	if !slices.Equal(script.calls, want) || result.Read != 5 {
		t.Errorf("read %d records with the calls %q; want 5 with %q", result.Read, script.calls, want)
	}
	script.during = func(context.Context, string) error { return sdk.ErrConflict }
	if _, err := connect.Replay(t.Context(), cfg); !errors.Is(err, sdk.ErrConflict) {
		t.Errorf("got %v; want a conflict to end the replay", err)
	}
}

func TestAReplayThatIsStoppedCommitsOnlyIfItHadBegunTo(t *testing.T) {
	c := newCluster(t)
	c.createTopic(1, nil)
	script := c.threeSteps()
	for stopAt, replaced := range map[string]bool{"begin": false, "7-9": false, "commit": true} {
		ctx, stop := context.WithCancel(t.Context())
		script.calls, script.during = nil, func(ctx context.Context, call string) error {
			if call == stopAt {
				stop()
			}
			return map[string]error{"commit": ctx.Err()}[call]
		}
		result, err := connect.Replay(ctx, c.replayConfig(script))
		stop()
		if result.Replaced != replaced || slices.Contains(script.calls, "commit") != replaced || errors.Is(err, context.Canceled) == replaced {
			t.Errorf("stopped at %s, got %v after %q", stopAt, err, script.calls)
		}
	}
}

func TestPointsReachTheTableUnshortened(t *testing.T) {
	c := newCluster(t)
	c.createTopic(2, nil)
	hour := func(n int) time.Time { return time.Now().Truncate(24 * time.Hour).Add(time.Duration(n) * time.Hour) }
	manual := must[*kgo.Client](t)(kgo.NewClient(kgo.SeedBrokers(c.config.Listen), kgo.RecordPartitioner(kgo.ManualPartitioner())))
	defer manual.Close()
	// Each partition has a record an hour, and the first has lost three.
	for i := range 20 {
		check(t, manual.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Partition: int32(i % 2), Timestamp: hour(i / 2), Value: []byte("{}")}).FirstErr())
	}
	must[kadm.DeleteRecordsResponses](t)(c.client.Admin.DeleteRecords(t.Context(), kadm.Offsets{"t": {0: {Topic: "t", At: 3}}}))

	type offsets = map[sdk.Partition]sdk.Offset
	first, second := sdk.Partition{Topic: "t"}, sdk.Partition{Topic: "t", Index: 1}
	for name, test := range map[string]struct {
		from             connect.Point
		to               *connect.Point
		wantFrom, wantTo offsets
	}{
		"earliest":                 {wantFrom: offsets{first: 0, second: 0}},
		"a time past retention":    {from: connect.Point{Time: hour(2)}, wantFrom: offsets{first: 0, second: 2}},
		"an offset past retention": {from: connect.Point{Offsets: offsets{{}: 1}}, wantFrom: offsets{first: 1}},
		"times": {
			from: connect.Point{Time: hour(4)}, to: &connect.Point{Time: hour(6)},
			wantFrom: offsets{first: 4, second: 4}, wantTo: offsets{first: 6, second: 6},
		},
		"only the end names a partition": {
			to:       &connect.Point{Offsets: offsets{second: 5}},
			wantFrom: offsets{second: 0}, wantTo: offsets{second: 5},
		},
		"the start names more": {
			from: connect.Point{Offsets: offsets{first: 4, second: 4}}, to: &connect.Point{Offsets: offsets{second: 5}},
			wantFrom: offsets{first: 4, second: 4}, wantTo: offsets{second: 5},
		},
	} {
		script := &scriptedTable{}
		cfg := c.replayConfig(script)
		cfg.From, cfg.To = test.from, test.to
		_, err := connect.Replay(t.Context(), cfg)
		if err != nil || !maps.Equal(script.request.From, test.wantFrom) || !maps.Equal(script.request.To, test.wantTo) {
			t.Errorf("%s: got %v to %v, %v", name, script.request.From, script.request.To, err)
		}
	}

	cfg := c.replayConfig(&scriptedTable{})
	cfg.From, cfg.To = connect.Point{Offsets: offsets{first: 4}}, &connect.Point{Offsets: offsets{second: 5}}
	_, err := connect.Replay(t.Context(), cfg)
	wantError(t, err, "an end in t/1 but no start")
}
