package broker

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

func TestMain(m *testing.M) {
	// Memberlist's shutdown leaves a probe of a node that is down to time out.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// patience bounds every wait, so that a hang fails its own test.
const patience = time.Minute

// rig is a broker on a free loopback port, and the means to talk to it.
type rig struct {
	*Broker
	t    *testing.T
	ctx  context.Context
	cfg  Config
	fs   vfs.FS
	logs *logBuffer
	// greet, if set, starts each connection that the rig dials.
	greet func(*wire)
}

// newRig starts a broker on the real disk. Settings are written name=value.
func newRig(t *testing.T, settings ...string) *rig { return newRigOn(t, vfs.OS{}, settings...) }

func newRigOn(t *testing.T, fsys vfs.FS, settings ...string) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, fs: fsys, logs: &logBuffer{}}
	r.cfg = Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0",
		Settings: pairs(settings), Logger: slog.New(slog.NewTextHandler(r.logs, nil)),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the broker logged:\n" + r.logs.String())
		}
	})
	r.start()
	return r
}

func pairs(list []string) map[string]string {
	m := map[string]string{}
	for _, pair := range list {
		name, value, _ := strings.Cut(pair, "=")
		m[name] = value
	}
	return m
}

func (r *rig) start() {
	r.t.Helper()
	b, err := start(r.ctx, r.cfg, r.fs)
	r.ok(err)
	r.Broker = b
	r.t.Cleanup(func() { b.Close() })
}

func (r *rig) stop() {
	r.t.Helper()
	r.ok(r.Close())
}

func (r *rig) restart() {
	r.t.Helper()
	r.stop()
	r.start()
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// equal compares the printed forms, which also makes the failure readable.
func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		r.t.Fatalf("%s: got %.500s, want %.500s", what, g, w)
	}
}

func (r *rig) code(what string, got int16, want error) {
	r.t.Helper()
	if err := kerr.ErrorForCode(got); !errors.Is(err, want) {
		r.t.Fatalf("%s: got %v, want %v", what, err, want)
	}
}

func (r *rig) eventually(what string, condition func() bool) {
	r.t.Helper()
	tick := time.NewTicker(2 * time.Millisecond)
	defer tick.Stop()
	for !condition() {
		select {
		case <-tick.C:
		case <-r.ctx.Done():
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) logged(text string) {
	r.t.Helper()
	r.eventually("the log says "+text, func() bool { return strings.Contains(r.logs.String(), text) })
}

func (r *rig) client(opts ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	c, err := kgo.NewClient(append(opts, kgo.SeedBrokers(r.Addr()))...)
	r.ok(err)
	r.t.Cleanup(c.Close)
	return c
}

func (r *rig) admin() *kadm.Client { return kadm.NewClient(r.client()) }

// createTopic returns the new topic's id. Configs are written name=value.
func (r *rig) createTopic(name string, partitions int32, configs ...string) [16]byte {
	r.t.Helper()
	created := r.tryCreateTopic(name, partitions, configs...)
	r.code("create topic "+name, created.ErrorCode, nil)
	return created.TopicID
}

func (r *rig) tryCreateTopic(name string, partitions int32, configs ...string) kmsg.CreateTopicsResponseTopic {
	r.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for name, value := range pairs(configs) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return r.call(&kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{topic}}).(*kmsg.CreateTopicsResponse).Topics[0]
}

func (r *rig) deleteTopic(name string) {
	r.t.Helper()
	resp := r.call(&kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{name}}).(*kmsg.DeleteTopicsResponse)
	r.code("delete topic "+name, resp.Topics[0].ErrorCode, nil)
}

// call sends one request on a connection of its own.
func (r *rig) call(req kmsg.Request) kmsg.Response {
	r.t.Helper()
	w := r.dial()
	defer w.Close()
	w.send(req)
	return w.receive(req)
}

// produce sends a batch to partition 0 with acks=all.
func (r *rig) produce(topic string, b []byte) kmsg.ProduceResponseTopicPartition {
	r.t.Helper()
	return producedTo(r.call(produceRequest(topic, -1, b)))
}

// write commits each value to partition 0 as a batch of its own.
func (r *rig) write(topic string, values ...string) {
	r.t.Helper()
	for _, value := range values {
		r.code("produce", r.produce(topic, batchOf(nil, value)).ErrorCode, nil)
	}
}

func (r *rig) fetch(topic string, offset int64) kmsg.FetchResponseTopicPartition {
	r.t.Helper()
	return fetchedFrom(r.call(fetchRequest(topic, offset, 0)))
}

// values reads all of partition 0.
func (r *rig) values(topic string) []string {
	r.t.Helper()
	var values []string
	for next := r.listOffset(topic, -2).Offset; ; {
		got := r.fetch(topic, next)
		r.code("fetch", got.ErrorCode, nil)
		if len(got.RecordBatches) == 0 {
			return values
		}
		values = append(values, r.decode(got.RecordBatches)...)
		for b, err := range batch.All(got.RecordBatches) {
			r.ok(err)
			next = int64(b.LastOffset()) + 1
		}
	}
}

func (r *rig) decode(batches []byte) []string {
	r.t.Helper()
	var values []string
	for b, err := range batch.All(batches) {
		r.ok(err)
		for record, err := range b.Records() {
			r.ok(err)
			values = append(values, string(record.Value))
		}
	}
	return values
}

func (r *rig) listOffset(topic string, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	r.t.Helper()
	return r.call(listOffsetsRequest(topic, timestamp)).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
}

func (r *rig) newProducer() *batch.Producer {
	r.t.Helper()
	resp := r.call(&kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1}).(*kmsg.InitProducerIDResponse)
	r.code("InitProducerID", resp.ErrorCode, nil)
	return &batch.Producer{ID: batch.ProducerID(resp.ProducerID), Epoch: batch.ProducerEpoch(resp.ProducerEpoch)}
}

// batchOf builds a batch, and moves the producer, if any, past it.
func batchOf(producer *batch.Producer, values ...string) batch.Batch {
	w := batch.Builder{Producer: producer}
	for _, value := range values {
		w.Add(time.Now().UnixMilli(), nil, []byte(value))
	}
	b := w.Build()
	if producer != nil {
		producer.Sequence = b.LastSequence().Add(1)
	}
	return b
}

func produceRequest(topic string, acks int16, b []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 11, Acks: acks, TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: b}},
	}}}
}

func producedTo(resp kmsg.Response) kmsg.ProduceResponseTopicPartition {
	return resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
}

func fetchRequest(topic string, offset int64, wait time.Duration) *kmsg.FetchRequest {
	req, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 1<<20
	req.Version, req.MinBytes, req.MaxWaitMillis = 12, 1, int32(wait.Milliseconds())
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return req
}

func fetchedFrom(resp kmsg.Response) kmsg.FetchResponseTopicPartition {
	return resp.(*kmsg.FetchResponse).Topics[0].Partitions[0]
}

func listOffsetsRequest(topic string, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: timestamp, CurrentLeaderEpoch: -1}},
	}}}
}

// wire is a connection that sends exactly the requests it is given.
type wire struct {
	net.Conn
	r              *rig
	sent, received int32
}

func (r *rig) dial() *wire {
	r.t.Helper()
	c, err := net.Dial("tcp", r.Addr())
	r.ok(err)
	r.t.Cleanup(func() { c.Close() })
	r.ok(c.SetDeadline(time.Now().Add(patience)))
	w := &wire{Conn: c, r: r}
	if r.greet != nil {
		r.greet(w)
	}
	return w
}

func encodeRequest(req kmsg.Request, correlation int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, correlation)
}

func (w *wire) send(req kmsg.Request) {
	w.r.t.Helper()
	correlation := int32(-1)
	if produce, ok := req.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
		correlation = w.sent
		w.sent++
	}
	_, err := w.Write(encodeRequest(req, correlation))
	w.r.ok(err)
}

// receive reads the next response, which must be the answer to req and encode
// back to the same bytes.
func (w *wire) receive(req kmsg.Request) kmsg.Response {
	w.r.t.Helper()
	var head [8]byte
	_, err := io.ReadFull(w, head[:])
	w.r.ok(err)
	w.r.equal("correlation id", binary.BigEndian.Uint32(head[4:]), w.received)
	w.received++
	body := make([]byte, binary.BigEndian.Uint32(head[:])-4)
	_, err = io.ReadFull(w, body)
	w.r.ok(err)

	resp := req.ResponseKind()
	if resp.IsFlexible() && kmsg.Key(resp.Key()) != kmsg.ApiVersions {
		body = body[1:]
	}
	w.r.ok(resp.ReadFrom(body))
	if !bytes.Equal(resp.AppendTo(nil), body) {
		w.r.t.Fatalf("%T version %d is not in its canonical form", resp, resp.GetVersion())
	}
	return resp
}

// closedByBroker waits for the end of the connection, with nothing before it.
func (w *wire) closedByBroker() {
	w.r.t.Helper()
	n, err := w.Read(make([]byte, 1))
	if netErr, ok := errors.AsType[net.Error](err); n > 0 || ok && netErr.Timeout() {
		w.r.t.Fatalf("the connection is still open: read %d bytes, %v", n, err)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
