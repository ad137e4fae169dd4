package connect_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/plugins/sdk"
)

func statusOf(r *connect.Runtime, name string) connect.ConnectorStatus {
	all := r.Connectors()
	return all[slices.IndexFunc(all, func(c connect.ConnectorStatus) bool { return c.Name == name })]
}

func awaitState(t *testing.T, r *connect.Runtime, name string, want connect.State) {
	t.Helper()
	eventually(t, name+" is "+string(want), func() bool { return statusOf(r, name).State == want })
}

func awaitLag(t *testing.T, r *connect.Runtime, want int64) {
	t.Helper()
	eventually(t, "the lag is as wanted", func() bool {
		lag := statusOf(r, "out").Lag
		return lag != nil && lag.Records == want
	})
}

func digested(digest string) func(*spec.Sink) { return func(s *spec.Sink) { s.Digest = digest } }

func TestAPausedSinkCommitsWhatItHoldsAndThenOnlyLags(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	r := c.startWorker(sinkPipeline(sink))
	c.produce(append(numbered(0, 10), "bad")...)
	eventually(t, "the sink has read", func() bool { return statusOf(r, "out").Counters.Read == 11 })
	awaitLag(t, r, 11)
	if got := statusOf(r, "out"); got.State != connect.Running || !got.LastCommit.IsZero() || got.Rate <= 0 {
		t.Errorf("before a commit: %+v", got)
	}

	check(t, r.Pause(t.Context(), "p.out"))
	wantEach(t, sink.landed(), numbered(0, 10))
	c.produce(numbered(10, 15)...)
	awaitLag(t, r, 5)
	got := statusOf(r, "out")
	if got.State != connect.Paused || got.LastCommit.IsZero() || got.Lag.Seconds <= 0 || got.Counters != (connect.Counters{Read: 11, Landed: 10, Dead: 1}) {
		t.Errorf("while paused: %+v", got)
	}
	select {
	case <-r.Done():
		t.Fatal("a pause ended the run")
	default:
	}

	check(t, r.Resume(t.Context(), "p.out"))
	eventually(t, "the sink reads on", func() bool { return statusOf(r, "out").Counters.Read == 16 })
	check(t, r.Restart(t.Context(), "p.out"))
	wantEach(t, sink.landed(), numbered(0, 15))
	awaitLag(t, r, 0)
}

func TestLagLeavesOutTheMarkersOfTransactions(t *testing.T) {
	c, source := newCluster(t), (&memorySource{}).add("a", numbered(0, 35)...)
	pipeline := sinkPipeline(&memorySink{})
	pipeline.Sources = []spec.Source{{Name: "in", Topic: "t", Delivery: sdk.ExactlyOnce, Connector: source}}
	r := c.startWorker(pipeline)
	eventually(t, "a marker is written", func() bool { return c.bounds("t").End > 35 })
	awaitLag(t, r, 35)
}

func TestAFailingSinkSaysWhyUntilItCommits(t *testing.T) {
	var mended atomic.Bool
	c, sink := newCluster(t), &memorySink{beforeCommit: func() error {
		if !mended.Load() {
			return errors.New("the disk is away")
		}
		return nil
	}}
	r := c.startWorker(sinkPipeline(sink, flushOften))
	c.produce("one")
	awaitState(t, r, "out", connect.Retrying)
	if fault := statusOf(r, "out").LastError; !fault.Active || !strings.Contains(fault.Message, "the disk is away") {
		t.Errorf("while it fails: %+v", fault)
	}
	mended.Store(true)
	eventually(t, "it lands", func() bool { return len(sink.landed()) == 1 })
	awaitState(t, r, "out", connect.Running)
	if got := statusOf(r, "out"); got.LastError.Active || got.Counters.Errors == 0 {
		t.Errorf("afterwards: %+v", got)
	}
}

func TestAFailedSinkWaitsForARestart(t *testing.T) {
	c, sink := newCluster(t), &memorySink{refusal: sdk.Permanent(errors.New("no right to write"))}
	r := c.startWorker(sinkPipeline(sink, flushOften))
	c.produce("one")
	awaitState(t, r, "out", connect.Failed)
	sink.mu.Lock()
	sink.refusal = nil
	sink.mu.Unlock()
	check(t, r.Restart(t.Context(), "p.out"))
	eventually(t, "it lands", func() bool { return len(sink.landed()) == 1 })
	check(t, r.Close())
}

func TestConnectorsReportAnOutageOfTheLogUntilItEnds(t *testing.T) {
	c := newCluster(t)
	r := c.startWorker(sinkPipeline(&memorySink{}))
	awaitState(t, r, "out", connect.Running)
	check(t, c.broker.Close())
	eventually(t, "the outage shows", func() bool { return r.Outage() != nil })
	if got := statusOf(r, "out"); got.State != connect.Retrying || !strings.Contains(got.LastError.Message, c.config.Listen) {
		t.Errorf("in the outage: %+v", got)
	}
	c.startBroker()
	awaitState(t, r, "out", connect.Running)
	check(t, r.Close())
}

func TestOrdersNeedAConnectorAndARunThatGoesOn(t *testing.T) {
	c := newCluster(t)
	r := c.startWorker(sinkPipeline(&memorySink{}))
	err := r.Pause(t.Context(), "p.outt")
	if wantError(t, err, "did you mean p.out?"); !errors.Is(err, connect.ErrNoConnector) {
		t.Errorf("%v is not an ErrNoConnector", err)
	}
	check(t, r.Close())
	wantError(t, r.Resume(t.Context(), "p.out"), "stopped")
}

// countedSink counts how often it is opened.
type countedSink struct {
	memorySink
	opened atomic.Int32
}

func (s *countedSink) Open(ctx context.Context, task sdk.SinkTask) (sdk.Writer, error) {
	s.opened.Add(1)
	return s.memorySink.Open(ctx, task)
}

func TestAReloadTouchesOnlyWhatChanged(t *testing.T) {
	c, kept, unused, added := newCluster(t), &countedSink{}, &countedSink{}, &memorySink{}
	r := c.startWorker(sinkPipeline(kept, flushOften, digested("same")))
	c.produce("one")
	eventually(t, "the first lands", func() bool { return len(kept.landed()) == 1 })
	opened := kept.opened.Load()
	check(t, r.Reload(t.Context(), []*spec.Pipeline{sinkPipeline(unused, digested("same"))}))
	c.produce("two")
	eventually(t, "the same sink lands the second", func() bool { return len(kept.landed()) == 2 })
	if kept.opened.Load() != opened || unused.opened.Load() != 0 {
		t.Error("a sink that had not changed was opened again")
	}

	// A pause outlasts a change, and a connector that is left out stops.
	check(t, r.Pause(t.Context(), "p.out"))
	both := sinkPipeline(kept, digested("changed"))
	both.Sinks = append(both.Sinks, sinkPipeline(added, flushOften, func(s *spec.Sink) { s.Name = "more" }).Sinks...)
	check(t, r.Reload(t.Context(), []*spec.Pipeline{both}))
	eventually(t, "the new sink catches up", func() bool { return len(added.landed()) == 2 })
	check(t, r.Reload(t.Context(), []*spec.Pipeline{sinkPipeline(kept, digested("changed"))}))
	if all := r.Connectors(); len(all) != 1 || all[0].State != connect.Paused || all[0].Counters.Landed != 2 {
		t.Errorf("got %+v", all)
	}
}

func TestAReloadThatCannotRunLeavesTheOldPipelines(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	old := sinkPipeline(sink, flushOften, digested("old"))
	r := c.startWorker(old)
	tooManyReplicas := sinkPipeline(sink)
	tooManyReplicas.Topics = map[string]spec.Topic{"u": {Replicas: 3}}
	landed := 0
	for want, wrong := range map[string][]*spec.Pipeline{
		"both name a pipeline p": {old, old},
		"topic u":                {tooManyReplicas},
		"no right to write":      {sinkPipeline(&memorySink{refusal: sdk.Permanent(errors.New("no right to write"))})},
	} {
		wantError(t, r.Reload(t.Context(), wrong), want)
		c.produce(numbered(landed, landed+1)...)
		landed++
		eventually(t, "the old sink lands", func() bool { return len(sink.landed()) == landed })
	}
	check(t, r.Close())
	wantEach(t, sink.landed(), numbered(0, landed))
	if got := r.Status().Sinks[0]; got.Landed != 3 || got.Read != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestEachRecordLandsOnceThroughOrdersAndReloadsAtOnce(t *testing.T) {
	c, source, sink := newCluster(t), (&memorySource{endless: true}).add("a").add("b"), &memorySink{}
	pipelines := func(sink sdk.Sink, tasks int) []*spec.Pipeline {
		p := sinkPipeline(sink, flushOften, func(s *spec.Sink) { s.Tasks = tasks })
		p.Topics = map[string]spec.Topic{"t": {Partitions: 3}}
		p.Sources = []spec.Source{{Name: "in", Topic: "t", Delivery: sdk.ExactlyOnce, Connector: source}}
		return []*spec.Pipeline{p}
	}
	r := c.startWorker(pipelines(sink, 1)[0])

	total := 0
	for round := range 5 {
		var reloading sync.WaitGroup
		reloading.Go(func() {
			if round%2 == 1 { // This is refused, unless its sink is paused throughout.
				_ = r.Reload(t.Context(), pipelines(&memorySink{refusal: sdk.Permanent(errors.New("wrong"))}, 1))
			}
			if err := r.Reload(t.Context(), pipelines(sink, 1+round%2)); err != nil {
				t.Error(err)
			}
		})
		for range 12 {
			source.add([]string{"a", "b"}[rand.N(2)], numbered(total, total+200)...)
			total += 200
			name, order := []string{"in", "out"}[rand.N(2)], []func(context.Context, string) error{r.Pause, r.Resume, r.Restart}[rand.N(3)]
			if rand.N(2) == 0 { // So that orders meet connectors at work, and not only at their start.
				eventually(t, name+" has started", func() bool { return statusOf(r, name).State != connect.Starting })
			}
			check(t, order(t.Context(), "p."+name))
		}
		reloading.Wait()
		check(t, errors.Join(r.Resume(t.Context(), "p.in"), r.Resume(t.Context(), "p.out")))
	}
	eventually(t, "all has landed", func() bool { return len(sink.landed()) >= total })
	check(t, r.Close())
	wantEach(t, c.values("t"), numbered(0, total))
	wantEach(t, sink.landed(), numbered(0, total))
	if in, out := statusOf(r, "in").Counters, statusOf(r, "out").Counters; in.Landed != int64(total) || out.Landed != int64(total) {
		t.Errorf("of %d records the source counts %+v, and the sink %+v", total, in, out)
	}
}
