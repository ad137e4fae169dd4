package broker

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

// consume reads count records through a default client.
func (r *rig) consume(topic string, count int, opts ...kgo.Opt) []*kgo.Record {
	r.t.Helper()
	c := r.client(append(opts, kgo.ConsumeTopics(topic))...)
	defer c.Close()
	var records []*kgo.Record
	for len(records) < count {
		fetches := c.PollFetches(r.ctx)
		r.ok(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func TestEveryCodecIsStoredAsSentAndReadBack(t *testing.T) {
	r := newRig(t)
	for codec, option := range map[batch.Codec]kgo.CompressionCodec{
		batch.None: kgo.NoCompression(), batch.Gzip: kgo.GzipCompression(), batch.Snappy: kgo.SnappyCompression(),
		batch.LZ4: kgo.Lz4Compression(), batch.Zstd: kgo.ZstdCompression(),
	} {
		topic := codec.String()
		r.createTopic(topic, 1)
		var sent []*kgo.Record
		for i := range 200 {
			sent = append(sent, &kgo.Record{
				Topic: topic, Key: fmt.Append(nil, i), Value: bytes.Repeat(fmt.Append(nil, i, " "), 500),
				Headers: []kgo.RecordHeader{{Key: "h", Value: []byte{byte(i)}}},
			})
		}
		r.ok(r.client(kgo.ProducerBatchCompression(option)).ProduceSync(r.ctx, sent...).FirstErr())

		r.equal("stored codec", batch.Batch(r.fetch(topic, 0).RecordBatches).Codec(), codec)
		for i, got := range r.consume(topic, len(sent), kgo.FetchIsolationLevel(kgo.ReadCommitted())) {
			if want := sent[i]; got.Offset != int64(i) || !bytes.Equal(got.Key, want.Key) || !bytes.Equal(got.Value, want.Value) {
				t.Fatalf("%s: record %d is %+v", topic, i, got)
			}
			r.equal("headers", got.Headers, sent[i].Headers)
		}
	}
}

func TestEveryLevelOfAcksIsStored(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	for i, acks := range []kgo.Acks{kgo.NoAck(), kgo.LeaderAck(), kgo.AllISRAcks()} {
		c := r.client(kgo.RequiredAcks(acks), kgo.DisableIdempotentWrite())
		r.ok(c.ProduceSync(r.ctx, &kgo.Record{Topic: "t", Value: fmt.Append(nil, i)}).FirstErr())
		r.equal("value", string(r.consume("t", i+1)[i].Value), i)
	}
}

func TestTopicsAreCreatedOnFirstUseOnlyIfBothSidesAllow(t *testing.T) {
	asked := func(r *rig, version int16, allow bool) kmsg.MetadataResponseTopic {
		req := &kmsg.MetadataRequest{Version: version, AllowAutoTopicCreation: allow, Topics: []kmsg.MetadataRequestTopic{{Topic: new("new")}}}
		return r.call(req).(*kmsg.MetadataResponse).Topics[0]
	}
	off := newRig(t, "auto.create.topics.enable=false")
	off.code("turned off", asked(off, 12, true).ErrorCode, kerr.UnknownTopicOrPartition)

	r := newRig(t, "num.partitions=3")
	r.code("not allowed by the client", asked(r, 12, false).ErrorCode, kerr.UnknownTopicOrPartition)
	r.equal("partitions for a client too old to say", len(asked(r, 3, false).Partitions), 3)

	r.ok(r.client(kgo.AllowAutoTopicCreation()).ProduceSync(r.ctx, &kgo.Record{Topic: "t", Value: []byte("v")}).FirstErr())
	r.equal("value", string(r.consume("t", 1)[0].Value), "v")
}

func TestRefusedRecordsGetACodeAMessageAndNoOffset(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1, "max.message.bytes=1000")
	r.createTopic("keyed", 1, "cleanup.policy=compact")
	r.createTopic("safe", 1, "min.insync.replicas=2")
	good := batchOf(nil, "v")
	altered := func(at int, to byte) []byte {
		b := slices.Clone(good)
		b[at] = to
		return b
	}
	transactional := produceRequest("t", 1, good)
	transactional.TransactionID = new("txn")
	elsewhere := produceRequest("t", -1, good)
	elsewhere.Topics[0].Partitions[0].Partition = 1

	for _, c := range []struct {
		req  *kmsg.ProduceRequest
		want error
		says string
	}{
		{produceRequest("t", -1, batchOf(nil, strings.Repeat("x", 1000))), kerr.MessageTooLarge, "max.message.bytes"},
		{produceRequest("t", -1, altered(len(good)-2, 'w')), kerr.CorruptMessage, "t-0"},
		{produceRequest("t", -1, altered(16, 1)), kerr.UnsupportedForMessageFormat, "format"},
		{produceRequest("t", 2, good), kerr.InvalidRequiredAcks, "not 2"},
		{produceRequest("keyed", -1, good), kerr.InvalidRecord, "key"},
		{produceRequest("safe", -1, good), kerr.NotEnoughReplicas, "min.insync.replicas is 2"},
		{produceRequest("none", -1, good), kerr.UnknownTopicOrPartition, "none does not exist"},
		{produceRequest("__consumer_offsets", -1, good), kerr.InvalidTopicException, "internal"},
		{transactional, kerr.InvalidRequiredAcks, "needs acks=all"},
		{elsewhere, kerr.UnknownTopicOrPartition, "0 to 0, not 1"},
	} {
		got := producedTo(r.call(c.req))
		r.code(c.says, got.ErrorCode, c.want)
		if got.BaseOffset != -1 || !strings.Contains(*got.ErrorMessage, c.says) {
			t.Errorf("offset %d, message %q; want -1 and %q", got.BaseOffset, *got.ErrorMessage, c.says)
		}
	}
	r.equal("first offset afterwards", r.produce("t", good).BaseOffset, 0)
	r.code("acks=1 below the minimum", producedTo(r.call(produceRequest("safe", 1, good))).ErrorCode, nil)
}

func TestRetryIsStoredOnceEvenAcrossARestart(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	producer := r.newProducer()
	first, second, third, fourth := batchOf(producer, "a", "b"), batchOf(producer, "c"), batchOf(producer, "d"), batchOf(producer, "e")
	r.produce("t", first)
	r.produce("t", second)
	r.restart()

	r.equal("offset of the retry", r.produce("t", second).BaseOffset, 2)
	r.equal("offset of an earlier retry", r.produce("t", first).BaseOffset, 0)
	r.code("a gap", r.produce("t", fourth).ErrorCode, kerr.OutOfOrderSequenceNumber)
	r.equal("offset of the next", r.produce("t", third).BaseOffset, 3)

	r.code("a new epoch", r.produce("t", batchOf(&batch.Producer{ID: producer.ID, Epoch: 1}, "f")).ErrorCode, nil)
	r.code("the old epoch", r.produce("t", fourth).ErrorCode, kerr.InvalidProducerEpoch)
	r.equal("records", r.values("t"), "[a b c d f]")

	if next := r.newProducer(); next.ID <= producer.ID {
		t.Fatalf("producer id %d follows %d", next.ID, producer.ID)
	}
}

func TestLogAppendTimeReplacesTheProducers(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1, "message.timestamp.type=LogAppendTime")
	before := time.Now().UnixMilli()
	stamped := r.produce("t", recordAt(1000, "k", "v")).LogAppendTime
	if stamped < before {
		t.Fatalf("stamped %d, before %d", stamped, before)
	}
	r.equal("timestamp", r.consume("t", 1)[0].Timestamp.UnixMilli(), stamped)
}
