package connect_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/plugins/sdk"
)

// rewindingSink is a memorySink of one partition, all of whose records land.
type rewindingSink struct {
	memorySink
	failure error
}

func (s *rewindingSink) Open(ctx context.Context, task sdk.SinkTask) (sdk.Writer, error) {
	w, err := s.memorySink.Open(ctx, task)
	return rewindingWriter{w.(*memoryWriter), s.failure}, err
}

type rewindingWriter struct {
	*memoryWriter
	failure error
}

func (w rewindingWriter) Rewind(_ context.Context, to map[sdk.Partition]sdk.Position) error {
	if w.failure == nil {
		maps.Copy(w.sink.positions, to)
		w.sink.values = w.sink.values[:to[sdk.Partition{Topic: "t"}].Offset]
	}
	return w.failure
}

// landTen lands ten records in a new topic, and returns a replay from offset 4.
func (c *cluster) landTen(sink sdk.Sink, topicConfig map[string]string) connect.ReplayConfig {
	c.createTopic(1, topicConfig)
	c.produce(numbered(0, 10)...)
	c.mustOnce(sinkPipeline(sink))
	cfg := c.replayConfig(sink)
	cfg.From.Offsets = map[sdk.Partition]sdk.Offset{{}: 4}
	return cfg
}

func wantMoved(t *testing.T, cfg connect.ReplayConfig, method connect.ReplayMethod) {
	t.Helper()
	result, err := connect.Replay(t.Context(), cfg)
	if check(t, err); !result.Moved || result.Plan.Method != method || !slices.Equal(result.Plan.Ranges, []connect.Range{{Topic: "t", From: 4, To: 10}}) {
		t.Fatalf("got %+v", result)
	}
}

func TestReplayMovesAnOrdinarySinksOffsetsBackAndNeverForward(t *testing.T) {
	c, sink := newCluster(t), &memorySink{plain: true}
	cfg := c.landTen(sink, nil)
	declined := cfg
	declined.Confirm = func(connect.ReplayPlan) (bool, error) { return false, nil }
	if result, err := connect.Replay(t.Context(), declined); err != nil || result.Moved || result.Plan.Records != 6 {
		t.Fatalf("declined: got %+v, %v", result, err)
	}
	wantMoved(t, cfg, connect.ReplayOffsets)
	cfg.From = connect.Point{Latest: true}
	if result, err := connect.Replay(t.Context(), cfg); err != nil || result.Moved {
		t.Fatalf("from latest: got %+v, %v", result, err)
	}
	c.mustOnce(cfg.Pipeline)
	wantEach(t, sink.landed(), append(numbered(0, 10), numbered(4, 10)...))
}

func TestReplayRewindsAnExactlyOnceSinkAndDoublesNothing(t *testing.T) {
	c, sink := newCluster(t), &rewindingSink{}
	cfg := c.landTen(sink, nil)
	wantMoved(t, cfg, connect.ReplayRewind)
	wantEach(t, sink.landed(), numbered(0, 4))
	c.mustOnce(cfg.Pipeline)
	wantEach(t, sink.landed(), numbered(0, 10))
}

func TestAFailedRewindsOutcomeIsUnknownUnlessItWasFenced(t *testing.T) {
	c, sink := newCluster(t), &rewindingSink{}
	cfg := c.landTen(sink, nil)
	for failure, unknown := range map[error]bool{sdk.ErrConflict: false, errors.New("the reply was lost"): true} {
		sink.failure = failure
		if _, err := connect.Replay(t.Context(), cfg); err == nil || errors.Is(err, connect.ErrOutcomeUnknown) != unknown {
			t.Errorf("for %v, got %v", failure, err)
		}
	}
}

func TestARewindRemovesNoRowsThatTheLogCannotBringBack(t *testing.T) {
	c, sink := newCluster(t), &rewindingSink{}
	cfg := c.landTen(sink, map[string]string{"cleanup.policy": "compact"})
	_, err := connect.Replay(t.Context(), cfg)
	wantError(t, err, "topic t is compacted", "--allow-fewer")

	cfg.AllowFewer = true
	remade := cfg
	remade.Confirm = func(connect.ReplayPlan) (bool, error) {
		_, err := c.client.Admin.DeleteTopic(t.Context(), "t")
		c.createTopic(1, nil)
		c.produce(numbered(10, 30)...)
		return true, err
	}
	_, err = connect.Replay(t.Context(), remade)
	wantError(t, err, "t/0 has lost offset 4 since the plan was made")

	offsets := kadm.Offsets{}
	offsets.AddOffset("t", 0, 10, -1)
	check(t, c.client.Admin.CommitAllOffsets(t.Context(), "p.out", offsets))
	_, err = connect.Replay(t.Context(), cfg)
	wantError(t, err, "rows that the log no longer has", "deleted and made again")
	wantEach(t, sink.landed(), numbered(0, 10))
}

func TestReplayRefusesWhatItCannotMoveBack(t *testing.T) {
	c, exact := newCluster(t), &memorySink{}
	cfg := c.landTen(exact, nil)
	_, err := connect.Replay(t.Context(), cfg)
	if wantError(t, err, "is exactly-once and has no Rewind"); !errors.Is(err, connect.ErrConfig) {
		t.Errorf("%v is no ErrConfig", err)
	}

	bounded := cfg
	bounded.To = &connect.Point{Latest: true}
	_, err = connect.Replay(t.Context(), bounded)
	wantError(t, err, "leave out --to")

	unknown := c.replayConfig(exact)
	unknown.Pipeline.Name = "other"
	_, err = connect.Replay(t.Context(), unknown)
	wantError(t, err, "run the pipeline first")

	c.produce("more")
	c.start(c.connectConfig(sinkPipeline(exact, flushOften)))
	eventually(t, "the sink is running", func() bool { return len(exact.landed()) == 11 })
	_, err = connect.Replay(t.Context(), cfg)
	wantError(t, err, "it is running", "stop it first")
}
