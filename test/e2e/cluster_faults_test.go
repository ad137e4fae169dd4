package e2e

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const loadPartitions = 6

// load writes numbered events round the partitions with acks=all, and remembers
// where each was said to be.
type load struct {
	t       *testing.T
	stop    context.CancelFunc
	writing sync.WaitGroup
	acked   [loadPartitions]atomic.Int64
}

func startLoad(t *testing.T, seeds, topic string) *load {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(seeds, ",")...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(3000), kgo.UnknownTopicRetries(-1),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.ProduceRequestTimeout(2*time.Second), kgo.RequestTimeoutOverhead(time.Second),
		kgo.StopProducerOnDataLossDetected())
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	l := &load{t: t, stop: stop}
	l.writing.Go(func() {
		defer client.Close()
		pace := time.Tick(10 * time.Millisecond)
		for n := 0; ctx.Err() == nil || n%loadPartitions != 0; n++ {
			if n%(2*loadPartitions) == 0 {
				<-pace
			}
			client.Produce(t.Context(), &kgo.Record{Partition: int32(n % loadPartitions), Value: []byte(event(n))}, func(r *kgo.Record, err error) {
				// With nothing lost, doubled or reordered, a record's number gives its offset.
				if err == nil && r.Offset == int64(n/loadPartitions) {
					l.acked[r.Partition].Add(1)
				} else if t.Context().Err() == nil {
					t.Errorf("record %d was acknowledged at offset %d: %v", n, r.Offset, err)
				}
			})
		}
		_ = client.Flush(t.Context()) // It fails only once the test is over.
	})
	t.Cleanup(l.writing.Wait)
	return l
}

// flowing waits until every partition has acknowledged more.
func (l *load) flowing() {
	l.t.Helper()
	for i := range l.acked {
		before := l.acked[i].Load()
		eventually(l.t, "writes go on", func() bool { return l.acked[i].Load() > before || l.t.Failed() })
	}
}

// finish returns the number of records, all of them acknowledged.
func (l *load) finish() (count int) {
	l.stop()
	l.writing.Wait()
	for i := range l.acked {
		count += int(l.acked[i].Load())
	}
	return count
}

// strike injects one fault, and returns what ends it.
func (c *cluster) strike(random *rand.Rand, kind int) (heal func()) {
	id := 1 + random.IntN(3)
	other := id%3 + 1
	switch kind % 6 {
	case 0:
		c.t.Log("kill -9 of node", id)
		c.nodes[id].kill()
		return func() { c.boot(id) }
	case 1:
		c.t.Log("SIGSTOP of node", id)
		c.nodes[id].signal(syscall.SIGSTOP)
		return func() { c.nodes[id].signal(syscall.SIGCONT) }
	case 2:
		c.t.Log("isolation of node", id)
		c.board.cut(id, other)
		c.board.cut(id, other%3+1)
	case 3:
		c.t.Log("kill -9 of every node")
		for _, node := range c.nodes {
			node.kill()
		}
		return func() { c.boot(1); c.boot(2); c.boot(3) }
	case 4:
		c.t.Log("cut between nodes", id, "and", other)
		c.board.cut(id, other)
	case 5:
		c.t.Log("isolation of node", id, "and kill -9 of node", other)
		c.board.cut(id, other)
		c.board.cut(id, other%3+1)
		c.nodes[other].kill()
		return func() { c.board.heal(); c.boot(other) }
	}
	return c.board.heal
}

func TestAClusterLosesNothingAcknowledgedThroughKillsPausesAndPartitions(t *testing.T) {
	t.Parallel()
	d, random := localFolder(t), seeded(t)
	p := newProjectAt(t, d, d.head("partitions: 6, replicas: 3")+d.sink(1, "500ms"))
	c := newCluster(p, "run", "pipeline.yaml")
	writes := startLoad(t, c.seeds(), d.topic())
	for round := range scale(4, 54) {
		writes.flowing()
		heal := c.strike(random, round)
		if survivable := round%6 < 3; survivable && (round < 6 || random.IntN(2) == 0) {
			<-time.After(200 * time.Millisecond) // for the acknowledgements on their way
			writes.flowing()
		} else {
			<-time.After(time.Duration(random.Int64N(int64(5 * time.Second))))
		}
		// The next fault may find the cluster still recovering from this one.
		if heal(); random.IntN(2) == 0 {
			c.whole(3)
		}
	}
	c.whole(3)
	count := writes.finish()
	t.Log(count, "records")

	reader, err := kgo.NewClient(kgo.SeedBrokers(c.address(1)), kgo.ConsumeTopics(d.topic()))
	check(t, err)
	defer reader.Close()
	for read := 0; read < count; {
		fetches := reader.PollFetches(t.Context())
		check(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			var got struct{ N int64 }
			if check(t, json.Unmarshal(r.Value, &got)); got.N != r.Offset*loadPartitions+int64(r.Partition) {
				t.Fatalf("partition %d has record %d at offset %d", r.Partition, got.N, r.Offset)
			}
			read++
		})
	}
	eventually(t, "every record has landed", func() bool {
		<-time.After(500 * time.Millisecond) // Each look reads the whole table.
		return len(p.column("n")) >= count
	})
	p.wantSequence("the records", p.column("n"), int64(count))
	p.wantEachOffsetOnce(p.ends("--brokers", c.seeds()))
	p.wantVerified("--brokers", c.seeds())
}
