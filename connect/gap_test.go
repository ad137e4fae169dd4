package connect_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestRetentionPassingTheSinkStopsItAndNamesTheOffsets(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.createTopic(1, nil)
	c.produce(numbered(0, 10)...)
	c.mustOnce(sinkPipeline(sink))
	c.produce(numbered(10, 50)...)
	check(t, c.client.AlterTopic(t.Context(), "t", map[string]string{"retention.ms": "1"}, nil))
	eventually(t, "retention has run", func() bool { return c.bounds("t").Start == 50 })
	check(t, c.client.AlterTopic(t.Context(), "t", nil, []string{"retention.ms"}))
	c.produce(numbered(50, 60)...)

	_, err := c.once(sinkPipeline(sink))
	wantError(t, err, "sink p.out", "t/0", "offsets 10 to 49", "on_gap: skip")
	wantEach(t, sink.landed(), numbered(0, 10))

	c.mustOnce(sinkPipeline(sink, skipGaps))
	wantEach(t, sink.landed(), append(numbered(0, 10), numbered(50, 60)...))
	if len(sink.gaps) != 1 {
		t.Fatalf("the sink recorded the gaps %q; want one", sink.gaps)
	}
}

func TestHolesFromCompactionAreNoGap(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.createTopic(1, map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
	c.mustOnce(sinkPipeline(sink))
	next := 0
	eventually(t, "the first records are compacted away", func() bool {
		c.produceRecords(&kgo.Record{Key: []byte("k"), Value: []byte(numbered(next, next+1)[0])})
		next++
		return c.records("t")[0][0].Offset > 2
	})
	c.mustOnce(sinkPipeline(sink))
	landed := sink.landed()
	if len(landed) >= next || landed[len(landed)-1] != numbered(next-1, next)[0] || len(sink.gaps) != 0 {
		t.Fatalf("of %d records, landed %q with gaps %q", next, landed, sink.gaps)
	}
}

func (c *cluster) recreateTopic(partitions int32) {
	must[kadm.DeleteTopicResponse](c.t)(c.client.Admin.DeleteTopic(c.t.Context(), "t"))
	c.createTopic(partitions, nil)
}

func TestARecreatedTopicStopsTheSinkUntilItIsToldToGoOn(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	runtime := c.start(c.connectConfig(sinkPipeline(sink)))
	c.produce(numbered(0, 100)...)
	eventually(t, "the records are read", func() bool { return runtime.Status().Sinks[0].Read == 100 })
	c.recreateTopic(1)
	c.produce(numbered(100, 250)...)

	_, err := c.finish(runtime)
	wantError(t, err, "t/0 was deleted and made again", "on_gap: skip")
	wantEach(t, sink.landed(), numbered(0, 100)) // What the writer held outlived its topic.

	c.mustOnce(sinkPipeline(sink, skipGaps))
	wantEach(t, sink.landed(), numbered(0, 250))
}

func TestASinkThatSkipsGapsFollowsATopicRecreatedWithOtherPartitions(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.createTopic(3, nil)
	c.startWorker(sinkPipeline(sink, skipGaps, flushOften))
	for round, partitions := range []int32{1, 5, 2} {
		c.produce(numbered(round*50, round*50+50)...)
		eventually(t, "the round lands", func() bool { return len(sink.landed()) >= round*50+50 })
		c.recreateTopic(partitions)
	}
	wantEach(t, sink.landed(), numbered(0, 150))
}

func TestALogRestoredFromABackupStopsTheSinkEvenAfterItRegrows(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.createTopic(1, nil)
	c.produce(numbered(0, 10)...)
	backup := t.TempDir()
	check(t, c.broker.Close())
	check(t, os.CopyFS(backup, os.DirFS(c.config.DataDir)))
	c.startBroker()
	c.produce(numbered(10, 20)...)
	c.mustOnce(sinkPipeline(sink))

	check(t, c.broker.Close())
	c.config.DataDir = backup
	c.startBroker()
	check(t, c.broker.Close())
	c.startBroker() // Now in a later epoch than the one that the sink read.
	c.produce(numbered(100, 130)...)

	_, err := c.once(sinkPipeline(sink))
	wantError(t, err, "t/0 was truncated to offset 10", "on_gap: skip")
	c.mustOnce(sinkPipeline(sink, skipGaps))
	wantEach(t, sink.landed(), append(numbered(0, 20), numbered(100, 130)...))
}

func TestOnceGivesUpOnAClusterThatStaysDown(t *testing.T) {
	c := newCluster(t)
	reading, resume := make(chan struct{}), make(chan struct{})
	source := (&memorySource{}).add("a", "x")
	source.onRead = func(_ string, at int) error {
		if at == 1 {
			close(reading)
			<-resume
		}
		return nil
	}
	pipeline := sourcePipeline(source, true)
	pipeline.Sinks = sinkPipeline(&memorySink{}).Sinks
	cfg := c.connectConfig(pipeline)
	cfg.Once, cfg.RetryFor = true, time.Second
	runtime := c.start(cfg)
	<-reading
	check(t, c.broker.Close())
	close(resume)
	_, err := c.finish(runtime)
	if err == nil || !strings.Contains(err.Error(), "gave up after 1s") {
		t.Fatalf("got %v; want the run to give up", err)
	}
	c.startBroker()
}
