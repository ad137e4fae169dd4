package connect_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestASecondRunLandsNothingNew(t *testing.T) {
	for _, plain := range []bool{false, true} {
		t.Run(fmt.Sprint("plain=", plain), func(t *testing.T) {
			c, sink := newCluster(t), &memorySink{plain: plain}
			c.createTopic(4, nil)
			c.produce(numbered(0, 500)...)
			pipeline := sinkPipeline(sink, func(s *spec.Sink) { s.Tasks = 3 })
			if got := c.mustOnce(pipeline).Sinks[0]; got.Read != 500 || got.Landed != 500 {
				t.Fatalf("the first run: %+v", got)
			}
			if got := c.mustOnce(pipeline).Sinks[0]; got.Read != 0 {
				t.Fatalf("the second run: %+v", got)
			}
			wantEach(t, sink.landed(), numbered(0, 500))
		})
	}
}

func TestWorkersJoinAndLeaveWhileRecordsLand(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.createTopic(6, nil)
	produced := 0
	produceUntil := func(what string, holds func() bool) {
		eventually(t, what, func() bool {
			c.produce(numbered(produced, produced+20)...)
			produced += 20
			return holds()
		})
	}
	reads := func(r *connect.Runtime) func() bool { return func() bool { return r.Status().Sinks[0].Read > 0 } }

	first := c.startWorker(sinkPipeline(sink))
	produceUntil("the first worker reads", reads(first))
	second := c.startWorker(sinkPipeline(sink, flushOften))
	produceUntil("the second worker reads", reads(second))
	check(t, first.Close())
	produceUntil("there are 1,000 records", func() bool { return produced >= 1000 })
	eventually(t, "all have landed", func() bool { return len(sink.landed()) >= produced })
	check(t, second.Close())
	wantEach(t, sink.landed(), numbered(0, produced))
}

func TestOnceWaitsForThePartitionsOfOtherWorkers(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.createTopic(4, nil)
	other := c.startWorker(sinkPipeline(sink, flushOften))
	c.produce(numbered(0, 400)...)
	eventually(t, "the other worker reads", func() bool { return other.Status().Sinks[0].Read > 0 })
	c.produce(numbered(400, 800)...)
	c.mustOnce(sinkPipeline(sink))
	wantEach(t, sink.landed(), numbered(0, 800))
}

func TestAFailureOnEitherSideOfTheCommitPointDoublesNothing(t *testing.T) {
	c := newCluster(t)
	failFirst := func(n int) func() error {
		return func() error {
			if n--; n >= 0 {
				return errors.New("the connection dropped")
			}
			return nil
		}
	}
	sink := &memorySink{beforeCommit: failFirst(2), afterCommit: failFirst(1)}
	c.createTopic(2, nil)
	c.produce(numbered(0, 100)...)
	c.mustOnce(sinkPipeline(sink))
	wantEach(t, sink.landed(), numbered(0, 100))

	// The commit's own try never told the group, and lag tools must still agree.
	lags := must[kadm.DescribedGroupLags](t)(c.client.Admin.Lag(t.Context(), "p.out"))
	if lag := lags["p.out"].Lag; len(lag["t"]) != 2 || lag.Total() != 0 {
		t.Fatalf("the group's lag is %+v; want none in two partitions", lag)
	}
}

func TestTheDestinationAndNotTheGroupSaysWhatHasLanded(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.createTopic(1, nil)
	c.produce(numbered(0, 50)...)
	c.mustOnce(sinkPipeline(sink))

	offsets := kadm.Offsets{}
	offsets.AddOffset("t", 0, 3, -1)
	check(t, c.client.Admin.CommitAllOffsets(t.Context(), "p.out", offsets))
	c.mustOnce(sinkPipeline(sink))
	wantEach(t, sink.landed(), numbered(0, 50))
	if logs := c.logs.String(); strings.Count(logs, "offset was moved") != 1 {
		t.Fatal("want one warning that the group's offset was moved")
	}

	emptied := &memorySink{}
	c.mustOnce(sinkPipeline(emptied))
	wantEach(t, emptied.landed(), numbered(0, 50))
}

func TestACommitFallsDueByTimeBySizeAndOnStop(t *testing.T) {
	for name, edit := range map[string]func(*spec.Sink){
		"time": flushOften,
		"size": func(s *spec.Sink) { s.FlushSize = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			c, sink := newCluster(t), &memorySink{}
			c.startWorker(sinkPipeline(sink, edit))
			c.produce("alone")
			eventually(t, "the record lands with nothing after it", func() bool { return len(sink.landed()) == 1 })
		})
	}
	t.Run("stop", func(t *testing.T) {
		c, sink := newCluster(t), &memorySink{}
		runtime := c.startWorker(sinkPipeline(sink))
		c.produce("alone")
		eventually(t, "the record is read", func() bool { return runtime.Status().Sinks[0].Read == 1 })
		wantEach(t, sink.landed(), nil)
		check(t, runtime.Close())
		wantEach(t, sink.landed(), []string{"alone"})
	})
}

func TestStartAppliesOnlyToASinkWithNoPosition(t *testing.T) {
	noon := time.Now().Add(-time.Hour)
	for name, test := range map[string]struct {
		start spec.Start
		plain bool
		want  []string
	}{
		"latest":             {spec.Start{Latest: true}, false, nil},
		"latest, plain sink": {spec.Start{Latest: true}, true, nil},
		"a time":             {spec.Start{Time: noon}, false, []string{"after"}},
	} {
		t.Run(name, func(t *testing.T) {
			c, sink := newCluster(t), &memorySink{plain: test.plain}
			c.createTopic(1, nil)
			c.produceRecords(
				&kgo.Record{Value: []byte("before"), Timestamp: noon.Add(-time.Minute)},
				&kgo.Record{Value: []byte("after"), Timestamp: noon.Add(time.Minute)})
			pipeline := sinkPipeline(sink, func(s *spec.Sink) { s.Start = test.start })
			c.mustOnce(pipeline)
			wantEach(t, sink.landed(), test.want)

			check(t, c.client.GrowTopic(t.Context(), "t", 3))
			c.produce(numbered(0, 30)...)
			c.mustOnce(pipeline)
			wantEach(t, sink.landed(), append(test.want, numbered(0, 30)...))
		})
	}
}

func TestRejectedRecordsAreDurableAsDeadLettersBeforeTheCommit(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	sink.beforeCommit = func() error {
		if snapshot, err := c.client.Snapshot(t.Context(), "p.out.dead"); err != nil || snapshot.Partitions[sdk.Partition{Topic: "p.out.dead"}].End != 2 {
			return sdk.Permanent(fmt.Errorf("at the commit the dead letters are %+v: %w", snapshot, err))
		}
		return nil
	}
	c.createTopic(1, map[string]string{"max.message.bytes": "4000000"})
	large := "bad" + strings.Repeat("x", 3<<20)
	c.produceRecords(
		&kgo.Record{Value: []byte("good")},
		&kgo.Record{Key: []byte("k"), Value: []byte("bad one"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}},
		&kgo.Record{Value: []byte(large)})
	if got := c.mustOnce(sinkPipeline(sink)).Sinks[0]; got.Read != 3 || got.Landed != 1 || got.Dead != 2 {
		t.Fatalf("status: %+v", got)
	}

	letters := c.records("p.out.dead")[0]
	if key := fmt.Sprintf("%s:0:1", c.bounds("t").TopicID); string(letters[0].Key) != key || string(letters[0].Value) != "bad one" || string(letters[1].Value) != large {
		t.Fatalf("the first letter is %s = %s; want key %s, and the large one whole", letters[0].Key, letters[0].Value, key)
	}
	for key, value := range map[string]string{
		"trace": "7", "logchute.reason": "it is bad", "logchute.topic": "t", "logchute.partition": "0", "logchute.offset": "1", "logchute.key": "k",
	} {
		if !slices.ContainsFunc(letters[0].Headers, func(h sdk.Header) bool { return h.Key == key && string(h.Value) == value }) {
			t.Errorf("no header %s=%s in %q", key, value, letters[0].Headers)
		}
	}
	configs := must[[]kadm.Config](t)(c.client.TopicConfig(t.Context(), "p.out.dead"))
	if !slices.ContainsFunc(configs, func(c kadm.Config) bool { return c.Key == "retention.ms" && c.MaybeValue() == "-1" }) {
		t.Error("dead letters expire")
	}
}

func TestAFailingSinkStopsNoOther(t *testing.T) {
	c := newCluster(t)
	c.createTopic(1, nil)
	c.produce("a", "b")
	healthy := &memorySink{}
	pipeline := sinkPipeline(healthy)
	for name, fail := range map[string]func() error{
		"refuses": func() error { return sdk.Permanent(errors.New("no such bucket")) },
		"panics":  func() error { panic("a bug") },
		"is-down": func() error { return errors.New("connection refused") },
	} {
		broken := pipeline.Sinks[0]
		broken.Name, broken.Connector = name, &memorySink{beforeCommit: fail}
		pipeline.Sinks = append(pipeline.Sinks, broken)
	}
	cfg := c.connectConfig(pipeline)
	cfg.Once, cfg.RetryFor = true, 2*time.Second
	_, err := c.finish(c.start(cfg))
	wantError(t, err, "sink p.refuses: commit: no such bucket", "sink p.panics: panic: a bug",
		"sink p.is-down: gave up after 2s: commit: connection refused")
	wantEach(t, healthy.landed(), []string{"a", "b"})
}

func TestASinkCarriesOnThroughABrokerRestart(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.startWorker(sinkPipeline(sink, flushOften))
	c.produce(numbered(0, 50)...)
	eventually(t, "the first half lands", func() bool { return len(sink.landed()) == 50 })
	check(t, c.broker.Close())
	eventually(t, "the outage is logged", func() bool { return strings.Contains(c.logs.String(), "no broker answers") })
	c.startBroker()
	c.produce(numbered(50, 100)...)
	eventually(t, "the second half lands", func() bool { return len(sink.landed()) >= 100 })
	wantEach(t, sink.landed(), numbered(0, 100))
}

func TestAStopDoesNotWaitForARebalanceToFinish(t *testing.T) {
	c := newCluster(t)
	c.createTopic(2, nil)
	state := func() string {
		groups, _ := c.client.Admin.DescribeGroups(t.Context(), "p.out")
		return groups["p.out"].State
	}
	// A static member that has gone holds up every rebalance until its session ends.
	gone := must[*logclient.Client](t)(c.client.With(kgo.ConsumerGroup("p.out"), kgo.ConsumeTopics("t"), kgo.InstanceID("gone"),
		kgo.SessionTimeout(10*time.Minute), kgo.RebalanceTimeout(10*time.Minute)))
	eventually(t, "it has joined", func() bool { return state() == "Stable" })
	gone.Close()

	runtime := c.startWorker(sinkPipeline(&memorySink{}))
	eventually(t, "the worker is joining", func() bool { return state() == "PreparingRebalance" })
	check(t, runtime.Close())
	if got := state(); got != "PreparingRebalance" || strings.Contains(c.logs.String(), "WARN") {
		t.Fatalf("the group is %s; want it still rebalancing, and no warning", got)
	}
}

func TestLatestIsKeptFromAFirstRunWhoseSinkCouldNotOpen(t *testing.T) {
	c, sink := newCluster(t), &memorySink{refusal: sdk.Permanent(errors.New("a wrong path"))}
	c.createTopic(2, nil)
	c.produce("earlier")
	pipeline := sinkPipeline(sink, func(s *spec.Sink) { s.Start.Latest = true })
	pipeline.Sources = sourcePipeline((&memorySource{}).add("a", numbered(0, 5)...), true).Sources
	_, err := c.once(pipeline)
	wantError(t, err, "a wrong path")
	sink.refusal = nil
	c.mustOnce(pipeline)
	wantEach(t, sink.landed(), numbered(0, 5))
}

func TestOnceGivesUpOnAGroupThatRefusesIt(t *testing.T) {
	c := newCluster(t)
	c.createTopic(1, nil)
	stranger := must[*logclient.Client](t)(c.client.With(kgo.ConsumerGroup("p.out"), kgo.ConsumeTopics("t"), kgo.Balancers(kgo.RangeBalancer())))
	defer stranger.Close()
	eventually(t, "it has joined", func() bool { _, generation := stranger.GroupMetadata(); return generation > 0 })
	cfg := c.connectConfig(sinkPipeline(&memorySink{}))
	cfg.Once, cfg.RetryFor = true, 200*time.Millisecond
	_, err := c.finish(c.start(cfg))
	wantError(t, err, "gave up", "join group p.out", "INCONSISTENT_GROUP_PROTOCOL")
}

func TestABatchOfManyDeadLettersLosesNone(t *testing.T) {
	c := newCluster(t)
	c.createTopic(1, nil)
	var values []string
	for _, value := range numbered(0, 10_000) {
		values = append(values, "bad"+value)
	}
	c.produce(values...)
	c.mustOnce(sinkPipeline(&memorySink{}))
	wantEach(t, c.values("p.out.dead"), values)
}

func TestAnIdleSinkThatHasRecoveredStartsItsPatienceAfresh(t *testing.T) {
	c, sink := newCluster(t), &memorySink{refusal: errors.New("connection refused")}
	c.startWorker(sinkPipeline(sink))
	eventually(t, "it has failed twice", func() bool { return strings.Count(c.logs.String(), "will try again") >= 2 })
	sink.mu.Lock()
	sink.refusal = nil
	sink.mu.Unlock()
	eventually(t, "it is found well with nothing to commit", func() bool { return strings.Contains(c.logs.String(), "working again") })
}
