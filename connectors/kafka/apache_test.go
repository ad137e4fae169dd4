//go:build integration

package kafka

import (
	"fmt"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func apacheKafka(t *testing.T) string {
	address := os.Getenv("KAFKA_BROKERS")
	if address == "" {
		t.Fatal("KAFKA_BROKERS is not set; run the tests under `test/services/with kafka --`")
	}
	return address
}

func TestMirroringApacheKafka(t *testing.T) { mirrorFrom(t, apacheKafka(t)) }

func TestOnlyCommittedTransactionsAreMirrored(t *testing.T) {
	u := newUpstream(t, apacheKafka(t), 1)
	producer := u.producer(kgo.TransactionalID(u.topic))
	begin := func(values ...string) {
		check(t, producer.BeginTransaction())
		u.produce(producer, values...)
	}
	// A transaction's marker takes an offset, and is written after the reply.
	end := func(how kgo.TransactionEndTry, stable int64) {
		check(t, producer.EndTransaction(t.Context(), how))
		u.eventually(func() error {
			ends, err := u.admin.ListCommittedOffsets(t.Context(), u.topic)
			if got := ends[u.topic][0].Offset; err == nil && got != stable {
				err = fmt.Errorf("the stable offset is %d; want %d", got, stable)
			}
			return err
		})
	}
	begin("a", "b")
	end(kgo.TryCommit, 3)
	begin("x")
	u.wantMirrored(nil, "ab", 3)
	end(kgo.TryAbort, 5)
	u.wantMirrored(nil, "", 5)
	begin("c")
	end(kgo.TryCommit, 7)
	u.wantMirrored(nil, "c", 7)
	u.position = nil
	u.wantMirrored(nil, "abc", 7)
}
