package sink

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// maxLetterBytes is the dead-letter topic's max.message.bytes. A letter must
// fit whatever its topic took, and that may have been compressed.
const maxLetterBytes = 96 << 20

// maxLetters bounds the letters in memory: each costs a kilobyte, however small
// its record.
const maxLetters = 4096

// DeadTopic names the dead-letter topic of a connector's group.
func DeadTopic(group string) string { return group + ".dead" }

// deadLetters sends rejected records to a topic that it creates on first use.
type deadLetters struct {
	client *logclient.Client
	topic  string
	log    *slog.Logger

	mu       sync.Mutex
	producer *logclient.Producer
}

// send returns once the letters are durable.
func (d *deadLetters) send(ctx context.Context, batch sdk.SinkBatch, rejected []sdk.Rejection) error {
	for some := range slices.Chunk(rejected, maxLetters) {
		if err := d.sendSome(ctx, batch, some); err != nil {
			return err
		}
	}
	return nil
}

func (d *deadLetters) sendSome(ctx context.Context, batch sdk.SinkBatch, rejected []sdk.Rejection) error {
	letters := make([]*kgo.Record, len(rejected))
	for i, rejection := range rejected {
		letters[i] = letter(batch, batch.Records[rejection.Index], rejection.Reason)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.producer == nil {
		if err := d.open(ctx); err != nil {
			return err
		}
		d.log.Warn("records are going to the dead-letter topic", "topic", d.topic, "first", batch.Partition,
			"offset", batch.Records[rejected[0].Index].Offset, "reason", rejected[0].Reason)
	}
	// Only closing it makes an idempotent producer give up on a request in flight.
	stop := context.AfterFunc(ctx, d.producer.Close)
	err := d.producer.ProduceSync(ctx, letters...).FirstErr()
	if !stop() || err != nil {
		d.closeLocked()
	}
	if err != nil {
		return fmt.Errorf("send dead letters from %s to topic %s: %w", batch.Partition, d.topic, err)
	}
	return nil
}

func (d *deadLetters) open(ctx context.Context) (err error) {
	if _, err = d.client.EnsureTopic(ctx, d.topic, logclient.Topic{Partitions: 1, Config: map[string]string{
		"cleanup.policy":    "delete",
		"retention.ms":      "-1",
		"retention.bytes":   "-1",
		"max.message.bytes": strconv.Itoa(maxLetterBytes),
	}}); err != nil {
		return err
	}
	d.producer, err = d.client.Producer(ctx, d.topic)
	return err
}

func (d *deadLetters) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closeLocked()
}

func (d *deadLetters) closeLocked() {
	if d.producer != nil {
		d.producer.Close()
		d.producer = nil
	}
}

// letter is keyed by the record's place in the log, so that a reader can tell
// the repeats that a crash may cause.
func letter(batch sdk.SinkBatch, record sdk.Record, reason string) *kgo.Record {
	headers := make([]kgo.RecordHeader, 0, len(record.Headers)+6)
	for _, header := range record.Headers {
		headers = append(headers, kgo.RecordHeader(header))
	}
	headers = append(headers,
		kgo.RecordHeader{Key: "logchute.reason", Value: []byte(reason)},
		kgo.RecordHeader{Key: "logchute.topic", Value: []byte(batch.Partition.Topic)},
		kgo.RecordHeader{Key: "logchute.partition", Value: fmt.Append(nil, batch.Partition.Index)},
		kgo.RecordHeader{Key: "logchute.offset", Value: fmt.Append(nil, record.Offset)},
		kgo.RecordHeader{Key: "logchute.timestamp", Value: fmt.Append(nil, record.Timestamp.UnixMilli())},
		kgo.RecordHeader{Key: "logchute.key", Value: record.Key},
	)
	return &kgo.Record{
		Key:     fmt.Appendf(nil, "%s:%d:%d", batch.From.TopicID, batch.Partition.Index, record.Offset),
		Value:   record.Value,
		Headers: headers,
	}
}
