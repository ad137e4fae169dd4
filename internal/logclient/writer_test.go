package logclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

// smallBatches makes a few hundred records into many windows of batches.
var smallBatches = map[string]string{"max.message.bytes": "512"}

func (f *fake) outlet(w *Writer, err error) (*Writer, *Outlet) {
	f.t.Helper()
	check(f.t, err)
	f.t.Cleanup(w.Close)
	o, err := w.Outlet(f.t.Context(), "t")
	check(f.t, err)
	return w, o
}

// transactor follows the protocol of transaction.version 2, or else the one before.
func (f *fake) transactor(bumps bool) (*Writer, *Outlet) {
	f.t.Helper()
	t := &transaction{id: "writer", bumps: bumps, enlisted: map[sdk.Partition]bool{}}
	return f.outlet(f.client.newWriter(f.t.Context(), t, kgo.TransactionalID(t.id)))
}

func numbered(from, to int) (records []sdk.Record) {
	for i := from; i < to; i++ {
		records = append(records, sdk.Record{Value: fmt.Append(nil, i)})
	}
	return records
}

func (f *fake) readAll(handle func(sdk.SinkBatch) error) {
	f.t.Helper()
	log := f.snapshot()
	check(f.t, f.client.ReadRange(f.t.Context(), log.Earliest(), log.Latest(), handle))
}

func (f *fake) wantNumbered(want int) {
	f.t.Helper()
	var count int
	if f.readAll(inOrder(&count)); count != want {
		f.t.Fatalf("the log has %d records, not %d", count, want)
	}
}

func TestAWriterStoresEveryPartOfARecord(t *testing.T) {
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.SnappyCompression()} {
		t.Run(fmt.Sprint(codec), func(t *testing.T) {
			f, random := newFake(t, nil), rand.New(rand.NewPCG(1, 2))
			w, o := f.outlet(f.client.Writer(t.Context()))
			var err error
			w.compressor, err = kgo.DefaultCompressor(codec)
			check(t, err)
			// The sizes are those at which a length takes another byte.
			field := func() []byte {
				if size := []int{-1, 0, 1, 63, 64, 8191, 8192}[random.IntN(7)]; size >= 0 {
					return bytes.Repeat([]byte{byte(random.Int())}, size)
				}
				return nil
			}
			want := make([]sdk.Record, 600)
			for i := range want {
				want[i] = sdk.Record{Key: field(), Value: field(), Offset: sdk.Offset(i), Timestamp: time.UnixMilli(1.7e12 - random.Int64N(1<<random.IntN(40)))}
				for range random.IntN(3) {
					want[i].Headers = append(want[i].Headers, sdk.Header{Key: string(field()), Value: field()})
				}
			}
			check(t, o.Add(t.Context(), want))
			check(t, w.Flush(t.Context()))

			count := 0
			f.readAll(func(batch sdk.SinkBatch) error {
				for _, got := range batch.Records {
					if !reflect.DeepEqual(got, want[count]) {
						return fmt.Errorf("record %d is %.200v, not %.200v", count, got, want[count])
					}
					count++
				}
				return nil
			})
			if count != len(want) {
				t.Fatalf("the log has %d records", count)
			}
		})
	}
}

func TestAWriterPlacesKeysAsAProducerDoesAndSpreadsTheRest(t *testing.T) {
	f := newFake(t, nil)
	check(t, f.client.EnsurePartitions(t.Context(), "t", 5))
	w, o := f.outlet(f.client.Writer(t.Context()))
	check(t, produce(t, f.producer(), 0, 50))
	records := numbered(0, 50)
	for i := range records {
		records[i].Key = records[i].Value
	}
	for range 5 {
		records = append(records, sdk.Record{Value: make([]byte, turnBytes)})
	}
	check(t, o.Add(t.Context(), records))
	check(t, w.Flush(t.Context()))

	places, keyless := map[string][]int32{}, map[int32]int{}
	f.readAll(func(batch sdk.SinkBatch) error {
		for _, record := range batch.Records {
			if record.Key == nil {
				keyless[batch.Partition.Index]++
			} else {
				places[string(record.Key)] = append(places[string(record.Key)], batch.Partition.Index)
			}
		}
		return nil
	})
	for key, partitions := range places {
		if len(partitions) != 2 || partitions[0] != partitions[1] {
			t.Errorf("key %s is in partitions %v", key, partitions)
		}
	}
	if len(places) != 50 || len(keyless) != 5 {
		t.Errorf("there are %d keys, and records with none are in %v", len(places), keyless)
	}
}

func refusing(request kmsg.Request, code *kerr.Error) kmsg.Response {
	answer := request.ResponseKind().(*kmsg.ProduceResponse)
	answer.Topics = []kmsg.ProduceResponseTopic{{Topic: "t", Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: code.Code}}}}
	return answer
}

// Hanging up loses the answers to the requests before, which have been stored.
func TestAWriterKeepsOrderAndRepeatsNothingThroughFaults(t *testing.T) {
	for _, mode := range []string{"idempotent", "transactions", "bumping transactions"} {
		t.Run(mode, func(t *testing.T) {
			f, random, faults := newFake(t, smallBatches), rand.New(rand.NewPCG(3, 4)), 0
			w, o := f.outlet(f.client.Writer(t.Context()))
			finish := w.Flush
			if mode != "idempotent" {
				w, o = f.transactor(mode != "transactions")
				finish = w.Commit
			}
			f.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
				f.KeepControl()
				switch faults++; {
				case faults == 1 || random.IntN(12) == 0:
					return refusing(request, kerr.NotEnoughReplicas), nil, true
				case random.IntN(12) == 0:
					return nil, errors.New("hang up"), true
				}
				return nil, nil, false
			})
			for round := range 6 {
				check(t, o.Add(t.Context(), numbered(500*round, 500*round+500)))
				check(t, finish(t.Context()))
				check(t, f.MoveTopicPartition("t", 0, int32(round%3)))
			}
			f.wantNumbered(3000)
		})
	}
}

func TestOnlyWhatATransactorCommitsIsRead(t *testing.T) {
	for _, bumps := range []bool{false, true} {
		t.Run(fmt.Sprint("bumps ", bumps), func(t *testing.T) {
			f, ctx := newFake(t, smallBatches), t.Context()
			flushed := func(from, to int) *Writer {
				w, o := f.transactor(bumps)
				check(t, o.Add(ctx, numbered(from, to)))
				check(t, w.Flush(ctx))
				return w
			}
			check(t, flushed(0, 100).Commit(ctx))
			flushed(900, 950).Abort(ctx)
			f.wantNumbered(100)

			fenced := flushed(800, 850)
			check(t, flushed(100, 200).Commit(ctx))
			if err := fenced.Commit(ctx); !errors.Is(err, kerr.ProducerFenced) && !errors.Is(err, kerr.InvalidProducerEpoch) {
				t.Errorf("a fenced writer's commit gave %v", err)
			}
			f.wantNumbered(200)
		})
	}
}

func TestFlushSaysWhyItFailed(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.InvalidRecord, kerr.OutOfOrderSequenceNumber, kerr.NotEnoughReplicas} {
		t.Run(code.Message, func(t *testing.T) {
			f, tries := newFake(t, nil), 0
			w, o := f.outlet(f.client.Writer(t.Context()))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			f.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
				f.KeepControl()
				if tries++; tries == 3 {
					cancel()
				}
				return refusing(request, code), nil, true
			})
			check(t, o.Add(ctx, numbered(0, 1)))
			if err := w.Flush(ctx); !errors.Is(err, code) || errors.Is(err, context.Canceled) != code.Retriable || !strings.Contains(err.Error(), "t/0") {
				t.Errorf("got %v", err)
			}
		})
	}
}

// Deleting a source's dead-letter topic is the way to be rid of its letters.
func TestADeletedTopicFailsOnlyItsOwnRecords(t *testing.T) {
	f, ctx := newFake(t, nil), t.Context()
	check(t, f.CreateTopic("dead", 1, nil))
	w, o := f.outlet(f.client.Writer(ctx))
	dead, err := w.Outlet(ctx, "dead")
	check(t, err)
	check(t, dead.Add(ctx, numbered(0, 1)))
	check(t, w.Flush(ctx))
	_, err = f.client.Admin.DeleteTopic(ctx, "dead")
	check(t, err)

	check(t, f.MoveTopicPartition("t", 0, 1))
	check(t, o.Add(ctx, numbered(0, 10)))
	check(t, w.Flush(ctx))
	f.wantNumbered(10)

	if err = dead.Add(ctx, numbered(0, 1)); err == nil {
		err = w.Flush(ctx)
	}
	if !errors.Is(err, ErrNoTopic) {
		t.Errorf("a record for the deleted topic gave %v", err)
	}
}

// unsent is a writer with no cluster, whose flush only encodes.
func unsent(records []sdk.Record) (flush func()) {
	led := topicView{partitions: map[int32]kmsg.MetadataResponseTopicPartition{0: {}}}
	w := new(Writer)
	o, wire := newOutlet(w, "t", fullBatchBytes, false), []byte(nil)
	o.queues, o.view, o.viewed = []*queue{{partition: only}}, view{topics: map[string]topicView{"t": led}}, time.Now().Add(time.Hour)
	return func() {
		_ = o.Add(context.Background(), records)
		q := o.queues[0]
		for _, b := range q.batches {
			wire = b.appendTo(wire[:0], q.entries, w)
		}
		q.entries, q.batches, w.busy = q.entries[:0], q.batches[:0], w.busy[:0]
	}
}

func TestAWriterAllocatesNothingForARecord(t *testing.T) {
	if allocations := testing.AllocsPerRun(5, unsent(numbered(0, 10_000))); allocations > 2 {
		t.Errorf("%v allocations for 10,000 records", allocations)
	}
}

func BenchmarkEncode(b *testing.B) {
	records := make([]sdk.Record, 10_000)
	for i := range records {
		records[i].Value = make([]byte, 300)
	}
	b.SetBytes(300 * int64(len(records)))
	for flush := unsent(records); b.Loop(); {
		flush()
	}
}
