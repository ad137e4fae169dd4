package connect_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// newFakeCluster returns three brokers that fail to order.
func newFakeCluster(t *testing.T) (*cluster, *kfake.Cluster) {
	t.Parallel()
	fake := must[*kfake.Cluster](t)(kfake.NewCluster(kfake.NumBrokers(3)))
	c := &cluster{t: t, dataDir: t.TempDir()}
	c.config.Listen = fake.ListenAddrs()[0]
	c.client = must[*logclient.Client](t)(logclient.Dial(t.Context(), fake.ListenAddrs(), logclient.Access{}))
	t.Cleanup(func() {
		c.client.Close()
		fake.Close()
		if t.Failed() {
			t.Log(c.logs.String())
		}
	})
	return c, fake
}

// unsettle keeps moving leaders and coordinators, and failing requests, until it is stopped.
func unsettle(t *testing.T, fake *kfake.Cluster) (stop func()) {
	fail := func(code *kerr.Error, keys ...kmsg.Key) func() {
		return func() { fake.Fault(kfake.Fault{Keys: keys, Err: code, Count: 2}) }
	}
	groupRequests := []kmsg.Key{kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.DescribeGroups}
	faults := []func(){
		fake.ShufflePartitionLeaders, fake.ShufflePartitionLeaders, fake.RehashCoordinators,
		fail(kerr.NotEnoughReplicas, kmsg.Produce), fail(kerr.NotEnoughReplicasAfterAppend, kmsg.Produce), fail(kerr.RequestTimedOut, kmsg.Produce),
		fail(kerr.OffsetNotAvailable, kmsg.ListOffsets, kmsg.Fetch), fail(kerr.LeaderNotAvailable, kmsg.Metadata),
		fail(kerr.UnknownTopicOrPartition, kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.DescribeConfigs),
		fail(kerr.CoordinatorLoadInProgress, groupRequests...), fail(kerr.RequestTimedOut, groupRequests...), fail(kerr.RebalanceInProgress, kmsg.OffsetCommit),
	}
	ctx, cancel := context.WithCancel(t.Context())
	var working sync.WaitGroup
	working.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			faults[rand.N(len(faults))]()
		}
	})
	stop = func() { cancel(); working.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestOnceRepeatsAndReordersNothingWhileTheClusterShifts(t *testing.T) {
	for name, sink := range map[string]*memorySink{"exactly once": {}, "plain": {plain: true}} {
		t.Run(name, func(t *testing.T) {
			c, fake := newFakeCluster(t)
			values := slices.Insert(numbered(0, 2000), 1000, "bad")
			source := (&memorySource{}).add("a", values...)
			source.onRead = func(string, int) error { <-time.After(15 * time.Millisecond); return nil }
			pipeline := sourcePipeline(source, false)
			pipeline.Sinks = sinkPipeline(sink, flushOften).Sinks
			pipeline.Topics = map[string]spec.Topic{"t": {Partitions: 3}}

			stop := unsettle(t, fake)
			c.mustOnce(pipeline)
			stop()
			wantEach(t, sink.landed(), numbered(0, 2000))
			wantEach(t, c.values("t"), values)
			wantEach(t, c.values("p.out.dead"), []string{"bad"})
			for partition, records := range c.records("t") {
				if !slices.IsSortedFunc(records, func(a, b sdk.Record) int {
					return slices.Index(values, string(a.Value)) - slices.Index(values, string(b.Value))
				}) {
					t.Errorf("partition %d is out of order", partition)
				}
			}
		})
	}
}

func TestInternalTopicsTakeTheBrokersDefaultReplicas(t *testing.T) {
	c, fake := newFakeCluster(t)
	var created []string
	fake.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range request.(*kmsg.CreateTopicsRequest).Topics {
			created = append(created, fmt.Sprint(topic.Topic, " ", topic.ReplicationFactor))
		}
		return nil, nil, false
	})
	pipeline := sourcePipeline((&memorySource{}).add("a", "bad"), true)
	pipeline.Sinks = sinkPipeline(&memorySink{}).Sinks
	c.mustOnce(pipeline)
	wantEach(t, created, []string{"t -1", "p.in.positions -1", "p.out.dead -1"})
}

func TestAnIdleSinkTellsTheGroupWhatItMissed(t *testing.T) {
	c, fake := newFakeCluster(t)
	c.createTopic(1, nil)
	c.produce(numbered(0, 10)...)
	refusal := fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Count: -1})
	c.startWorker(sinkPipeline(&memorySink{}, flushOften))
	eventually(t, "the opening and the commit go unheard", func() bool { return strings.Count(c.logs.String(), "offsets trail") >= 2 })
	refusal.Remove()
	eventually(t, "the group hears", func() bool {
		offsets, _ := c.client.Admin.FetchOffsets(t.Context(), "p.out")
		return offsets["t"][0].At == 10
	})
}

func TestOnceGivesUpOnAPartitionThatStaysUnreadableAndLandsTheRest(t *testing.T) {
	c, fake := newFakeCluster(t)
	c.createTopic(2, nil)
	c.produce(numbered(0, 20)...)
	readable := len(c.records("t")[0])
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "t", Partitions: []int32{1}, Err: kerr.KafkaStorageError, Count: -1})
	sink := &memorySink{}
	cfg := c.connectConfig(sinkPipeline(sink))
	cfg.Once, cfg.RetryFor = true, time.Nanosecond
	_, err := c.finish(c.start(cfg))
	wantError(t, err, "gave up", "t/1", "KAFKA_STORAGE_ERROR")
	if landed := len(sink.landed()); landed != readable {
		t.Errorf("landed %d records; want the %d of the other partition", landed, readable)
	}
}
