package connect_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/internal/logclient"
)

func TestAPositionFromAnEarlierHolderIsIgnored(t *testing.T) {
	c, source := newCluster(t), (&memorySource{}).add("a", numbered(0, 10)...)
	c.mustOnce(sourcePipeline(source, false))
	var stale *kgo.Record
	for _, records := range c.records("p.in.positions") {
		first := records[0]
		stale = &kgo.Record{Topic: "p.in.positions", Key: first.Key, Value: first.Value, Headers: []kgo.RecordHeader{kgo.RecordHeader(first.Headers[0])}}
	}
	source.add("a", numbered(10, 20)...)
	c.mustOnce(sourcePipeline(source, false))

	// This is what the first worker would send, had it been frozen until now.
	producer := must[*logclient.Producer](t)(c.client.Producer(t.Context(), stale.Topic))
	defer producer.Close()
	check(t, producer.ProduceSync(t.Context(), stale).FirstErr())
	c.mustOnce(sourcePipeline(source, false))
	wantEach(t, c.values("t"), numbered(0, 20))
}

func (c *cluster) rebalancing(group string) bool {
	groups, _ := c.client.Admin.DescribeGroups(c.t.Context(), group)
	return groups[group].State == "PreparingRebalance"
}

// stallRebalance adds a member that hangs after the first round of its rebalance, so
// that what the others gave up has no owner until it leaves.
func (c *cluster) stallRebalance(group, topic string) (leave func()) {
	hung, release := make(chan struct{}), make(chan struct{})
	hang := sync.OnceFunc(func() { close(hung); <-release })
	newcomer := must[*logclient.Client](c.t)(c.client.With(
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.RebalanceTimeout(10*time.Minute),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { hang() })))
	leave = sync.OnceFunc(func() { close(release); newcomer.Close() })
	c.t.Cleanup(leave)
	<-hung
	eventually(c.t, "the second round begins", func() bool { return c.rebalancing(group) })
	return leave
}

func TestAStalledRebalanceHoldsUpNoPartitionThatStays(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.createTopic(2, nil)
	c.startWorker(sinkPipeline(sink, flushOften))
	c.produce("first")
	eventually(t, "the worker lands", func() bool { return len(sink.landed()) == 1 })
	c.stallRebalance("p.out", "t")
	c.produce(numbered(0, 20)...)
	eventually(t, "the partition that stays lands", func() bool { return len(sink.landed()) > 1 })
	if !c.rebalancing("p.out") {
		t.Error("want the group still rebalancing")
	}
}

func TestOnceWaitsForSplitsThatAreBetweenOwners(t *testing.T) {
	c, source := newCluster(t), &memorySource{endless: true}
	const splits = 32
	for split := range splits {
		source.add(fmt.Sprint("split-", split), numbered(split*20, split*20+20)...)
	}
	var reading, stalled atomic.Bool
	source.onRead = func(string, int) error {
		if reading.Store(true); !stalled.Load() {
			return errors.New("not yet")
		}
		return nil
	}
	cfg := c.connectConfig(sourcePipeline(source, false))
	cfg.Once = true
	runtime := c.start(cfg)
	eventually(t, "the run has its splits", reading.Load)
	leave := c.stallRebalance("p.in", "p.in.positions")
	stalled.Store(true)
	eventually(t, "it has read those that stay", func() bool {
		got := runtime.Status().Sources[0]
		return got.Read > 0 && got.Progress == got.Size
	})
	leave()
	must[connect.Status](t)(c.finish(runtime))
	wantEach(t, c.values("t"), numbered(0, splits*20))
}
