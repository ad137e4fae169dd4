// Package dead sends the records that a connector can never take to its
// dead-letter topic, reads them back, and keeps receipts of those that have been
// retried. It may import logclient, offsets, table and plugins/sdk.
package dead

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

// headerPrefix starts the name of each header that a letter adds to its record's.
const headerPrefix = "logchute."

// originHeader is on a record whose source doubts it, and says where it is from.
const originHeader = headerPrefix + "origin"

// Topic names the dead-letter topic of a connector's group.
func Topic(group string) string { return group + ".dead" }

// Letters writes to one dead-letter topic, which it creates on first use. Its
// methods may be called concurrently.
type Letters struct {
	client *logclient.Client
	topic  string
	log    *slog.Logger
	// lent, unless nil, is the producer to use.
	lent *logclient.Producer

	mu       sync.Mutex
	producer *logclient.Producer
}

// NewLetters returns the dead letters of a connector's group.
func NewLetters(client *logclient.Client, group string, log *slog.Logger) *Letters {
	return &Letters{client: client, topic: Topic(group), log: log}
}

// NewLettersVia is [NewLetters] for letters that go by a given producer, and so are
// part of its transactions. A send that fails closes it only if ctx has ended.
func NewLettersVia(producer *logclient.Producer, group string, log *slog.Logger) *Letters {
	return &Letters{client: producer.Client, topic: Topic(group), log: log, lent: producer}
}

// SendFromLog returns once the rejected records of a sink's batch are durable.
// Each is keyed by its place in the log, so that a reader can tell the repeats
// that a crash may cause.
func (l *Letters) SendFromLog(ctx context.Context, batch sdk.SinkBatch, rejected []sdk.Rejection) error {
	if len(rejected) == 0 {
		return nil
	}
	origin := fmt.Sprintf("%s offset %d", batch.Partition, batch.Records[rejected[0].Index].Offset)
	rejected = slices.Clone(rejected)
	for i, rejection := range rejected {
		rejected[i].Reason = withOrigin(batch.Records[rejection.Index], rejection.Reason)
	}
	return l.send(ctx, origin, rejected, func(rejection sdk.Rejection) *kgo.Record {
		record := batch.Records[rejection.Index]
		key := fmt.Appendf(nil, "%s:%d:%d", batch.From.TopicID, batch.Partition.Index, record.Offset)
		return letter(key, record, rejection.Reason,
			header("topic", batch.Partition.Topic), header("partition", batch.Partition.Index),
			header("offset", record.Offset), header("timestamp", record.Timestamp.UnixMilli()))
	})
}

// withOrigin starts a reason with where its record is from, if its source has said.
func withOrigin(record sdk.Record, reason string) string {
	for _, own := range slices.Backward(record.Headers) {
		if own.Key == originHeader {
			return string(own.Value) + ": " + reason
		}
	}
	return reason
}

// SendFromSplit returns once the rejected records of a source's batch are
// durable. They have no place in the log, and so no key.
func (l *Letters) SendFromSplit(ctx context.Context, split string, records []sdk.Record, rejected []sdk.Rejection) error {
	return l.send(ctx, split, rejected, func(rejection sdk.Rejection) *kgo.Record {
		record := records[rejection.Index]
		origin := []kgo.RecordHeader{header("split", split)}
		if !record.Timestamp.IsZero() {
			origin = append(origin, header("timestamp", record.Timestamp.UnixMilli()))
		}
		return letter(nil, record, rejection.Reason, origin...)
	})
}

func (l *Letters) send(ctx context.Context, origin string, rejected []sdk.Rejection, write func(sdk.Rejection) *kgo.Record) error {
	for some := range slices.Chunk(rejected, maxLetters) {
		letters := make([]*kgo.Record, len(some))
		for i, rejection := range some {
			letters[i] = write(rejection)
			letters[i].Topic = l.topic
		}
		if err := l.produce(ctx, letters, origin, rejected[0].Reason); err != nil {
			return fmt.Errorf("send dead letters from %s to topic %s: %w", origin, l.topic, err)
		}
	}
	return nil
}

func (l *Letters) produce(ctx context.Context, letters []*kgo.Record, origin, reason string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.producer == nil {
		if err := l.open(ctx); err != nil {
			return err
		}
		l.log.Warn("records are going to the dead-letter topic", "topic", l.topic, "first", origin, "reason", reason)
	}
	// Only closing it makes an idempotent producer give up on a request in flight.
	stop := context.AfterFunc(ctx, l.producer.Close)
	err := l.producer.ProduceSync(ctx, letters...).FirstErr()
	if !stop() || err != nil {
		l.closeLocked()
	}
	return err
}

func (l *Letters) open(ctx context.Context) (err error) {
	config := keptForEver()
	config["max.message.bytes"] = strconv.Itoa(maxLetterBytes)
	if _, err = l.client.EnsureTopic(ctx, l.topic, logclient.Topic{Partitions: 1, Config: config}); err != nil {
		return err
	}
	if l.lent == nil {
		l.producer, err = l.client.Producer(ctx, l.topic)
	} else if err = l.lent.Include(ctx, l.topic); err == nil {
		l.producer = l.lent
	}
	return err
}

func keptForEver() map[string]string {
	return map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
}

// Close lets go of the connection. Another letter opens a new one.
func (l *Letters) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeLocked()
}

func (l *Letters) closeLocked() {
	if l.producer != l.lent && l.producer != nil {
		l.producer.Close()
	}
	l.producer = nil
}

func letter(key []byte, record sdk.Record, reason string, origin ...kgo.RecordHeader) *kgo.Record {
	headers := make([]kgo.RecordHeader, 0, len(record.Headers)+len(origin)+2)
	for _, own := range record.Headers {
		headers = append(headers, kgo.RecordHeader(own))
	}
	headers = append(headers, header("reason", reason))
	headers = append(headers, origin...)
	headers = append(headers, kgo.RecordHeader{Key: headerPrefix + "key", Value: record.Key})
	return &kgo.Record{Key: key, Value: record.Value, Headers: headers}
}

func header(name string, value any) kgo.RecordHeader {
	return kgo.RecordHeader{Key: headerPrefix + name, Value: fmt.Append(nil, value)}
}
