package broker

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// eachProtocol runs a test on one node and on three, with franz-go speaking each
// version of the transaction protocol.
func eachProtocol(t *testing.T, test func(r *rig, client func(...kgo.Opt) *kgo.Client)) {
	for _, nodes := range []int32{1, 3} {
		for version, newest := range map[int]*kversion.Versions{1: kversion.V3_7_0(), 2: kversion.Stable()} {
			t.Run(fmt.Sprintf("nodes=%d,version=%d", nodes, version), func(t *testing.T) {
				t.Parallel()
				r := newCluster(t, nodes).any().rig
				test(r, func(opts ...kgo.Opt) *kgo.Client {
					return r.client(append(opts, kgo.MaxVersions(newest), kgo.RecordPartitioner(kgo.ManualPartitioner()),
						kgo.MetadataMinAge(50*time.Millisecond), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
				})
			})
		}
	}
}

// spread writes a value to each of the first three partitions of a topic.
func (r *rig) spread(c *kgo.Client, topic, value string) {
	r.t.Helper()
	var records []*kgo.Record
	for p := range int32(3) {
		records = append(records, &kgo.Record{Topic: topic, Partition: p, Value: []byte(value)})
	}
	r.ok(c.ProduceSync(r.ctx, records...).FirstErr())
}

// untilLast returns, in order, what a consumer reads up to three values "last".
func (r *rig) untilLast(c *kgo.Client) (values []string) {
	r.t.Helper()
	for left := 3; left > 0; {
		fetches := c.PollFetches(r.ctx)
		r.ok(fetches.Err())
		for _, record := range fetches.Records() {
			if string(record.Value) == "last" {
				left--
			} else {
				values = append(values, string(record.Value))
			}
		}
	}
	slices.Sort(values)
	return values
}

func TestFranzGoByDefaultGetsAnEpochForEachTransaction(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 3)
	c := r.client(kgo.TransactionalID("app"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	epochs := map[int16]bool{}
	for range 3 {
		r.ok(c.BeginTransaction())
		r.spread(c, "t", "v")
		_, epoch, err := c.ProducerID(r.ctx)
		r.ok(err)
		epochs[epoch] = true
		r.ok(c.EndTransaction(r.ctx, kgo.TryCommit))
	}
	r.equal("epochs", len(epochs), 3)
}

func TestConsumersSeeCommittedTransactionsOnly(t *testing.T) {
	eachProtocol(t, func(r *rig, client func(...kgo.Opt) *kgo.Client) {
		r.createTopic("t", 3)
		zombie := client(kgo.TransactionalID("app"))
		for _, value := range []string{"a", "aborted", "b"} {
			r.ok(zombie.BeginTransaction())
			r.spread(zombie, "t", value)
			r.ok(zombie.EndTransaction(r.ctx, value != "aborted"))
		}
		r.ok(zombie.BeginTransaction())
		r.spread(zombie, "t", "fenced")

		successor := client(kgo.TransactionalID("app"))
		r.ok(successor.BeginTransaction())
		r.spread(successor, "t", "last")
		r.equal("the zombie's commit", zombie.EndTransaction(r.ctx, kgo.TryCommit), kerr.ProducerFenced)
		r.ok(successor.EndTransaction(r.ctx, kgo.TryCommit))

		r.equal("records", r.untilLast(client(kgo.ConsumeTopics("t"))), "[a a a b b b]")
	})
}

func TestOffsetsMoveWithTheirTransaction(t *testing.T) {
	eachProtocol(t, func(r *rig, client func(...kgo.Opt) *kgo.Client) {
		r.createTopic("in", 3)
		r.createTopic("out", 3)
		input := client()
		r.spread(input, "in", "v")
		r.spread(input, "in", "last")

		session, err := kgo.NewGroupTransactSession(append(client().Opts(), kgo.TransactionalID("app"), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("in"))...)
		r.ok(err)
		defer session.Close()
		for copied, commit := 0, false; copied < 6; commit = !commit {
			records := session.PollRecords(r.ctx, 2).Records()
			r.ok(r.ctx.Err())
			r.ok(session.Begin())
			for _, in := range records {
				r.ok(session.ProduceSync(r.ctx, &kgo.Record{Topic: "out", Partition: in.Partition, Value: in.Value}).FirstErr())
			}
			committed, err := session.End(r.ctx, kgo.TransactionEndTry(commit))
			if r.ok(err); committed {
				copied += len(records)
			}
		}
		r.equal("records", r.untilLast(client(kgo.ConsumeTopics("out"))), "[v v v]")

		r.eventually("the offsets are stable", func() bool {
			resp, err := (&kmsg.OffsetFetchRequest{Group: "g", RequireStable: true}).RequestWith(r.ctx, input)
			r.ok(err)
			var offsets []int64
			for _, p := range resp.Topics[0].Partitions {
				offsets = append(offsets, p.Offset)
			}
			return slices.Equal(offsets, []int64{2, 2, 2})
		})
	})
}
