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
	// lent is set if the writer belongs to the caller.
	lent bool

	mu     sync.Mutex
	writer *logclient.Writer
	outlet *logclient.Outlet // nil until the first letter
}

// NewLetters returns the dead letters of a connector's group.
func NewLetters(client *logclient.Client, group string, log *slog.Logger) *Letters {
	return &Letters{client: client, topic: Topic(group), log: log}
}

// NewLettersVia is [NewLetters] for letters that go by a given writer, and so are
// part of its transactions. Each send flushes it.
func NewLettersVia(client *logclient.Client, writer *logclient.Writer, group string, log *slog.Logger) *Letters {
	return &Letters{client: client, topic: Topic(group), log: log, lent: true, writer: writer}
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
	return l.send(ctx, origin, rejected, func(rejection sdk.Rejection) sdk.Record {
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
	return l.send(ctx, split, rejected, func(rejection sdk.Rejection) sdk.Record {
		record := records[rejection.Index]
		origin := []sdk.Header{header("split", split)}
		if !record.Timestamp.IsZero() {
			origin = append(origin, header("timestamp", record.Timestamp.UnixMilli()))
		}
		return letter(nil, record, rejection.Reason, origin...)
	})
}

func (l *Letters) send(ctx context.Context, origin string, rejected []sdk.Rejection, write func(sdk.Rejection) sdk.Record) error {
	for some := range slices.Chunk(rejected, maxLetters) {
		letters := make([]sdk.Record, len(some))
		for i, rejection := range some {
			letters[i] = write(rejection)
		}
		if err := l.produce(ctx, letters, origin, rejected[0].Reason); err != nil {
			return fmt.Errorf("send dead letters from %s to topic %s: %w", origin, l.topic, err)
		}
	}
	return nil
}

func (l *Letters) produce(ctx context.Context, letters []sdk.Record, origin, reason string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	opened := l.outlet != nil
	err := l.write(ctx, letters, origin, reason)
	if err != nil && opened && !l.lent && ctx.Err() == nil {
		// The topic may have been deleted since, to be rid of its letters. Failing here would
		// cost an at-most-once source the records that it has beside these.
		err = l.write(ctx, letters, origin, reason)
	}
	return err
}

func (l *Letters) write(ctx context.Context, letters []sdk.Record, origin, reason string) error {
	if l.outlet == nil {
		if err := l.open(ctx); err != nil {
			return err
		}
		l.log.Warn("records are going to the dead-letter topic", "topic", l.topic, "first", origin, "reason", reason)
	}
	err := l.outlet.Add(ctx, letters)
	if err == nil {
		err = l.writer.Flush(ctx)
	}
	if err != nil {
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
	if l.writer == nil {
		if l.writer, err = l.client.Writer(ctx); err != nil {
			return err
		}
	}
	l.outlet, err = l.writer.Outlet(ctx, l.topic)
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
	if !l.lent && l.writer != nil {
		l.writer.Close()
		l.writer, l.outlet = nil, nil
	}
}

func letter(key []byte, record sdk.Record, reason string, origin ...sdk.Header) sdk.Record {
	headers := make([]sdk.Header, 0, len(record.Headers)+len(origin)+2)
	headers = append(headers, record.Headers...)
	headers = append(headers, header("reason", reason))
	headers = append(headers, origin...)
	headers = append(headers, sdk.Header{Key: headerPrefix + "key", Value: record.Key})
	return sdk.Record{Key: key, Value: record.Value, Headers: headers}
}

func header(name string, value any) sdk.Header {
	return sdk.Header{Key: headerPrefix + name, Value: fmt.Append(nil, value)}
}
