package kafka

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/plugins/sdktest"
)

func startBroker(t *testing.T) string {
	b, err := broker.Start(t.Context(), broker.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", NoFsync: true, Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	return b.Addr()
}

// upstream is a new topic, and the place in its first partition that a mirror has reached.
type upstream struct {
	t              *testing.T
	address, topic string
	admin          *kadm.Client
	position       []byte
}

func newUpstream(t *testing.T, address string, partitions int32) *upstream {
	u := &upstream{t: t, address: address, topic: "mirrored-" + rand.Text()}
	u.admin = kadm.NewClient(u.producer())
	u.create(partitions)
	t.Cleanup(func() { _, _ = u.admin.DeleteTopic(context.Background(), u.topic) }) // Only to be tidy.
	return u
}

func (u *upstream) create(partitions int32) {
	u.eventually(func() error {
		_, err := u.admin.CreateTopic(u.t.Context(), partitions, 1, nil, u.topic)
		return err
	})
	// A cluster takes a moment to act on it.
	u.eventually(func() error {
		ends, err := u.admin.ListEndOffsets(u.t.Context(), u.topic)
		return errors.Join(err, ends.Error())
	})
}

func (u *upstream) eventually(try func() error) {
	u.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for poll := time.Tick(20 * time.Millisecond); ; <-poll {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			u.t.Fatal(err)
		}
	}
}

func (u *upstream) producer(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(u.address), kgo.DefaultProduceTopic(u.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(20*time.Millisecond), kgo.DisableClientMetrics())...)
	check(u.t, err)
	u.t.Cleanup(client.Close)
	return client
}

func (u *upstream) produce(client *kgo.Client, values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, kgo.StringRecord(value))
	}
	check(u.t, client.ProduceSync(u.t.Context(), records...).FirstErr())
}

type settings = map[string]any

func (u *upstream) source(changes settings) sdk.Source {
	values := settings{"brokers": []string{u.address}, "topics": []string{u.topic}, "start": "earliest", "discover_every": 1}
	maps.Copy(values, changes)
	encoded, err := json.Marshal(values)
	check(u.t, err)
	source, err := newSource(sdk.Config{Values: encoded})
	check(u.t, err)
	return source
}

const topicTakes = 600 << 10

// mirror reads on to the end, or to an error, and returns the batches that have records.
func (u *upstream) mirror(changes settings) (batches []sdk.SourceBatch, err error) {
	reader, err := u.source(changes).Open(u.t.Context(), sdk.SourceTask{
		Split: sdk.Split{ID: u.topic + "/0"}, Position: u.position, Once: true, MaxRecordBytes: topicTakes, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for {
		batch, err := reader.Read(u.t.Context())
		if errors.Is(err, io.EOF) {
			return batches, nil
		} else if err != nil {
			return batches, err
		}
		if u.position = batch.Position; len(batch.Records) > 0 {
			batches = append(batches, batch)
		}
	}
}

// wantMirrored checks the values that are next to be read, joined, and where they end.
func (u *upstream) wantMirrored(changes settings, want string, wantOffset int64) {
	u.t.Helper()
	batches, err := u.mirror(changes)
	check(u.t, err)
	if got, offset := joined(batches), u.offset(u.position); got != want || offset != wantOffset {
		u.t.Errorf("mirrored %q up to offset %d; want %q and %d", got, offset, want, wantOffset)
	}
}

func (u *upstream) offset(stored []byte) int64 {
	p, err := decodePosition(stored)
	check(u.t, err)
	return p.Offset
}

func joined(batches []sdk.SourceBatch) string {
	var values []byte
	for _, batch := range batches {
		for _, record := range batch.Records {
			values = append(values, record.Value...)
		}
	}
	return string(values)
}

func conform(t *testing.T, address string) {
	sdktest.TestSource(t, Connector(), func(t *testing.T) sdktest.Upstream {
		u := newUpstream(t, address, 3)
		producer := u.producer()
		return sdktest.Upstream{
			Options: sdktest.Options{"brokers": address, "topics": u.topic},
			Invalid: []sdktest.Options{
				{"brokers": "kafka"},
				{"brokers": "a:9092,b:9092"},
				{"brokers": "PLAINTEXT://a:9092"},
				{"brokers": ":9092"},
				{"brokers": []string{}},
				{"topics": "logs.*"},
				{"topics": []string{"a", "a"}},
				{"start": "latest"},
				{"start": "2026-01-31"},
				{"discover_every": "0s"},
				{"tls_ca": "ca.pem"},
				{"tls": true, "tls_cert": "me.pem"},
			},
			Feed: func(ctx context.Context, texts []string) error {
				records := make([]*kgo.Record, len(texts))
				for i, text := range texts {
					records[i] = &kgo.Record{Partition: int32(i % 3), Value: []byte(text)}
				}
				return producer.ProduceSync(ctx, records...).FirstErr()
			},
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
