//go:build integration

package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/internal/logclient"
)

// transactor is a transactional producer. Its records go to partition 0.
type transactor struct {
	r      *replayed
	client *logclient.Client
}

func (r *replayed) newTransactor() transactor {
	client, err := r.client.With(kgo.TransactionalID(rand.Text()), kgo.TransactionTimeout(10*time.Minute),
		kgo.DefaultProduceTopic(r.destination.topic()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(r.t, err)
	r.t.Cleanup(client.Close)
	return transactor{r, client}
}

// begin opens a transaction with the records [from, to).
func (x transactor) begin(from, to int) transactor {
	check(x.r.t, x.client.BeginTransaction())
	var records []*kgo.Record
	for i := from; i < to; i++ {
		records = append(records, &kgo.Record{Key: fmt.Append(nil, i), Value: []byte(event(i))})
	}
	check(x.r.t, x.client.ProduceSync(x.r.t.Context(), records...).FirstErr())
	return x
}

// end returns once the marker is in the log, which is after Kafka has answered.
func (x transactor) end(outcome kgo.TransactionEndTry) {
	highWatermark := func() int64 {
		ends, err := x.r.client.Admin.ListEndOffsets(x.r.t.Context(), x.r.destination.topic())
		check(x.r.t, err)
		return ends[x.r.destination.topic()][0].Offset
	}
	before := highWatermark()
	check(x.r.t, x.client.EndTransaction(x.r.t.Context(), outcome))
	eventually(x.r.t, "the marker is written", func() bool { return highWatermark() > before })
}

// wantCaughtUp checks that the table has some records, and has passed the log's end.
func (r *replayed) wantCaughtUp(records int) {
	r.t.Helper()
	r.wantSequence("the records", r.column("n"), int64(records))
	if lines := strings.Count(r.succeed("consume", r.destination.topic(), "--once"), "\n"); lines != records {
		r.t.Errorf("consume prints %d records; want %d", lines, records)
	}
	if result := r.verify(0); *result.Partitions[0].Lag != 0 || len(result.Notes)+len(result.Skipped) > 0 {
		r.t.Fatalf("got %+v; want no lag and no gap", result)
	}
}

func TestKafkaTransactionsLandOnlyWhatTheyCommit(t *testing.T) {
	t.Parallel()
	const aborted = 1_000_000
	d := fromKafka(t)
	r := newReplayed(t, d, "", d.sink(1, "1h"))
	first, second := r.newTransactor(), r.newTransactor()

	first.begin(0, 10).end(kgo.TryCommit)
	first.begin(aborted, aborted+10).end(kgo.TryAbort)
	r.once()
	r.wantCaughtUp(10)

	// An open transaction ends the log between aborted records and their marker.
	first.begin(aborted, aborted+5000)
	second.begin(10, 20)
	first.end(kgo.TryAbort)
	r.once()
	r.wantCaughtUp(10)

	second.end(kgo.TryCommit)
	r.once()
	r.wantCaughtUp(20)

	// A sink that is left running gets past such a hole as well.
	r.setPipeline(strings.Replace(r.pipeline(1), "every: 1h", "every: 50ms", 1))
	run := r.run()
	run.await(`msg=running`)
	first.begin(aborted, aborted+10)
	second.begin(20, 30)
	first.end(kgo.TryAbort)
	eventually(t, "the sink has no lag", func() bool { return *r.verify(0).Partitions[0].Lag == 0 })
	second.end(kgo.TryCommit)
	eventually(t, "the sink has no lag", func() bool { return *r.verify(0).Partitions[0].Lag == 0 })
	run.signal(syscall.SIGTERM)
	run.summary()

	r.setVersion(2)
	if result := r.replay("--from", "earliest"); result.Landed != 30 {
		t.Errorf("got %+v", result)
	}
	r.wantVersions("0-29:2")
	r.wantCaughtUp(30)
}

func TestKafkaCompactionMayEmptyTheEndOfTheLog(t *testing.T) {
	t.Parallel()
	d := fromKafka(t)
	r := newReplayed(t, d, "config: {cleanup.policy: compact, segment.ms: 1, min.cleanable.dirty.ratio: 0, delete.retention.ms: 0}", d.sink(1, "1h"))
	r.produce(20)
	var tombstones []*kgo.Record
	for key := 10; key < 20; key++ {
		tombstones = append(tombstones, &kgo.Record{Topic: d.topic(), Key: fmt.Append(nil, key)})
	}
	check(t, r.client.ProduceSync(t.Context(), tombstones...).FirstErr())

	// Kafka removes tombstones in the pass after the one that meets them, and only new
	// records bring on a pass. Aborted ones do, and leave nothing in its way.
	first, second := r.newTransactor(), r.newTransactor()
	wantConsumed := func(lines int) {
		eventually(t, "the log is compacted", func() bool { return strings.Count(r.succeed("consume", d.topic(), "--once"), "\n") == lines })
	}
	<-time.After(5 * time.Millisecond) // Only a record stamped later closes a segment.
	first.begin(100, 105)
	wantConsumed(20)
	<-time.After(5 * time.Millisecond)
	second.begin(10, 11)
	first.end(kgo.TryAbort)
	wantConsumed(10)

	r.once()
	r.wantCaughtUp(10)
	if ends := r.ends(); !slices.Equal(ends, []int64{35}) {
		t.Errorf("the log ends at %d; want 35", ends)
	}
	second.end(kgo.TryCommit)
	r.once()
	r.wantCaughtUp(11)
}
