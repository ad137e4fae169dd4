package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	fetchWait = 5 * time.Second
	// However many partitions there are, maxDecoded readers at a time hold records
	// that the runtime has yet to take, each about decodedBytes at most.
	maxDecoded   = 2
	decodedBytes = 8 << 20
	// headerFraming is what the runtime counts for a header beyond its text.
	headerFraming = 10
)

// reader reads one partition from one leader. It has a client to itself, since a
// fetch that waits holds up its connection.
type reader struct {
	*source
	task         sdk.SourceTask
	client       *kgo.Client
	leader       *leader
	decompressor kgo.Decompressor
	// next is the offset to read, and end where the log ended when it was opened.
	next, end int64
	// started is set by the first batch, which is returned even if it is empty. That
	// stores where reading began, and tells the runtime that an outage is over.
	started bool
	// holding is set while the reader has a place in decoded.
	holding bool
}

func (r *reader) Read(ctx context.Context) (sdk.SourceBatch, error) {
	r.letGo() // The runtime has taken the last batch.
	for {
		if r.started && r.task.Once && r.next >= r.end {
			return sdk.SourceBatch{}, io.EOF
		}
		from := r.next
		records, err := r.poll(ctx)
		if err != nil {
			r.letGo()
			return sdk.SourceBatch{}, err
		}
		if r.next > from || !r.started {
			r.started = true
			return sdk.SourceBatch{Records: records, Position: r.leader.at(r.next).encode()}, nil
		}
	}
}

// Ack has nothing to release: the upstream keeps records by its own retention.
func (r *reader) Ack(context.Context, []byte) error { return nil }

func (r *reader) Close() error {
	r.letGo()
	r.client.Close()
	return nil
}

func (r *reader) letGo() {
	if r.holding {
		<-r.decoded
		r.holding = false
	}
}

func (r *reader) blame(err error) error {
	if errors.Is(err, io.EOF) { // A broker that hangs up must not pass for the split's end.
		err = fmt.Errorf("the broker closed the connection: %s", err.Error())
	}
	return fmt.Errorf("upstream partition %s: %w", r.task.Split.ID, err)
}

// poll fetches once, and moves next past all that it returns or may pass over.
func (r *reader) poll(ctx context.Context) ([]sdk.Record, error) {
	wait := fetchWait
	if !r.started && r.next >= r.end {
		wait = 0
	}
	answer, err := r.leader.fetch(ctx, r.next, wait)
	if err != nil {
		return nil, r.blame(fmt.Errorf("fetch offset %d: %w", r.next, err))
	}
	if len(answer.RecordBatches) == 0 {
		return nil, nil
	}
	select {
	case r.decoded <- struct{}{}:
		r.holding = true
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return r.decode(answer)
}

func (r *reader) decode(answer *kmsg.FetchResponseTopicPartition) ([]sdk.Record, error) {
	options := kgo.ProcessFetchPartitionOpts{Topic: r.leader.Topic, Partition: r.leader.Index, Offset: r.next, IsolationLevel: kgo.ReadCommitted()}
	fetched, next := kgo.ProcessFetchPartition(options, answer, &ration{Decompressor: r.decompressor}, nil)
	switch {
	case fetched.Err != nil && !errors.Is(fetched.Err, errRationed):
		return nil, r.blame(fmt.Errorf("decode the records from offset %d on: %w", r.next, fetched.Err))
	case next <= r.next:
		return nil, r.blame(fmt.Errorf("the broker sends no whole batch for offset %d", r.next))
	}
	records := make([]sdk.Record, 0, len(fetched.Records))
	for _, original := range fetched.Records {
		record, size := r.copyOf(original)
		if size > r.task.MaxRecordBytes {
			if len(records) == 0 {
				return nil, &sdk.RecordTooLargeError{Where: fmt.Sprintf("offset %d of upstream partition %s", original.Offset, r.task.Split.ID), Bytes: int64(size)}
			}
			next = original.Offset
			break
		}
		records = append(records, record)
	}
	r.next = next
	return records, nil
}

func (r *reader) copyOf(original *kgo.Record) (record sdk.Record, size int) {
	record = sdk.Record{Key: original.Key, Value: original.Value}
	if original.Timestamp.UnixMilli() >= 0 { // Kafka has -1 for none.
		record.Timestamp = original.Timestamp
	}
	for _, header := range original.Headers {
		record.Headers = append(record.Headers, sdk.Header(header))
	}
	if r.OriginHeader != "" {
		origin := fmt.Appendf(nil, "%s:%d:%d", r.leader.Topic, r.leader.Index, original.Offset)
		record.Headers = append(record.Headers, sdk.Header{Key: r.OriginHeader, Value: origin})
	}
	for _, header := range record.Headers {
		size += len(header.Key) + len(header.Value) + headerFraming
	}
	return record, size + len(record.Key) + len(record.Value)
}

var errRationed = errors.New("enough has been decompressed")

// ration ends the decoding of a fetch that was compressed very well, between two
// batches. The rest are fetched again.
type ration struct {
	kgo.Decompressor
	used int
}

func (r *ration) Decompress(batch []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if r.used >= decodedBytes {
		return nil, errRationed
	}
	opened, err := r.Decompressor.Decompress(batch, codec)
	r.used += len(opened)
	return opened, err
}
