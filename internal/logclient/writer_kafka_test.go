//go:build integration

package logclient

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

// cutConn hangs up after some of the requests that store something, so that the broker
// may act on them and the client never hears.
type cutConn struct {
	net.Conn
	requests *atomic.Int64
}

func (c cutConn) Write(request []byte) (int, error) {
	const keyAt, every = 5, 13
	n, err := c.Conn.Write(request)
	if slices.Contains([]kmsg.Key{kmsg.Produce, kmsg.AddPartitionsToTxn, kmsg.EndTxn}, kmsg.Key(request[keyAt])) && c.requests.Add(1)%every == 0 {
		c.Close()
	}
	return n, err
}

func TestKafkaStoresWhatAWriterCommitsOnceAndInOrder(t *testing.T) {
	broker := os.Getenv("KAFKA_BROKERS")
	if broker == "" {
		t.Fatal("KAFKA_BROKERS is not set; run this under test/services/with kafka")
	}
	for _, mode := range []string{"idempotent", "transactions", "bumping transactions"} {
		t.Run(mode, func(t *testing.T) {
			ctx, topic, requests := t.Context(), "writer-"+rand.Text(), new(atomic.Int64)
			client, err := Dial(ctx, []string{broker}, Access{Shortcut: func(address string) net.Conn {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
				if err != nil {
					return nil
				}
				return cutConn{conn, requests}
			}})
			check(t, err)
			defer client.Close()
			check(t, client.CreateTopic(ctx, topic, Topic{Partitions: 3, Config: smallBatches}))
			if bumps, err := client.bumpsEpochs(ctx); !bumps {
				t.Fatal("Kafka does not say that it has transaction.version 2:", err)
			}

			open := func() (w *Writer, o *Outlet) {
				if mode == "idempotent" {
					w, err = client.Writer(ctx)
				} else {
					w, err = client.newWriter(ctx, &transaction{id: topic, bumps: mode != "transactions", enlisted: map[sdk.Partition]bool{}},
						kgo.TransactionalID(topic), kgo.TransactionTimeout(5*time.Minute))
				}
				check(t, err)
				t.Cleanup(w.Close)
				w.compressor, err = kgo.DefaultCompressor(kgo.SnappyCompression())
				check(t, err)
				o, err = w.Outlet(ctx, topic)
				check(t, err)
				return w, o
			}
			const rounds, size = 20, 600
			flush := func(w *Writer, o *Outlet, round int) {
				records := numbered(round*size, round*size+size)
				for i := range records {
					records[i].Key = records[i].Value
				}
				check(t, o.Add(ctx, records))
				check(t, w.Flush(ctx))
			}
			w, o := open()
			for round := range rounds {
				flush(w, o, round)
				if mode == "idempotent" {
					continue
				}
				switch last := w; round % 5 {
				case 1:
					last.Abort(ctx)
					w, o = open()
					flush(w, o, round)
				case 3:
					w, o = open()
					if err := last.Commit(ctx); !errors.Is(err, kerr.ProducerFenced) && !errors.Is(err, kerr.InvalidProducerEpoch) && !errors.Is(err, kerr.InvalidTxnState) {
						t.Fatalf("a fenced writer's commit gave %v", err)
					}
					flush(w, o, round)
				}
				check(t, w.Commit(ctx))
			}

			log, err := client.Written(ctx, topic)
			check(t, err)
			count, next := 0, map[sdk.Partition]int{}
			check(t, client.ReadRange(ctx, log.Earliest(), log.Latest(), func(batch sdk.SinkBatch) error {
				for _, record := range batch.Records {
					number, err := strconv.Atoi(string(record.Value))
					if err != nil || number < next[batch.Partition] {
						return fmt.Errorf("%s has %q after %d", batch.Partition, record.Value, next[batch.Partition]-1)
					}
					count, next[batch.Partition] = count+1, number+1
				}
				return nil
			}))
			if count != rounds*size {
				t.Errorf("the log has %d records, not %d", count, rounds*size)
			}
		})
	}
}
