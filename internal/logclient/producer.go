package logclient

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// recordOverhead is the most that framing adds to a batch of one record.
const recordOverhead = 128

// usualBatchBytes is the default of max.message.bytes.
const usualBatchBytes = 1<<20 + 12

// Producer is a client whose batches fit one topic's limit.
type Producer struct {
	*Client
	// MaxRecordBytes bounds a record's key, value and headers together.
	MaxRecordBytes int
	// Compacted is set if the topic refuses a record with no key.
	Compacted bool
	// included has the batch limit, as an int32, of each other topic that it writes.
	included sync.Map
}

// Producer returns an idempotent producer for a topic. Like Kafka's Java
// client, it sends a key to partition murmur2(key) mod n.
func (c *Client) Producer(ctx context.Context, topic string, options ...kgo.Opt) (*Producer, error) {
	limits, err := c.limits(ctx, topic)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		// A user who may write a topic need not be allowed to read its settings.
		limits.batchBytes = usualBatchBytes
		_, _, err = c.TopicShape(ctx, topic)
	}
	if err != nil {
		return nil, err
	}
	limit, err := limits.producerBatch(topic)
	if err != nil {
		return nil, err
	}
	p := &Producer{MaxRecordBytes: int(limit) - recordOverhead, Compacted: limits.compacted}
	if p.Client, err = c.With(append(options,
		kgo.DefaultProduceTopic(topic),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			if other, ok := p.included.Load(topic); ok {
				return other.(int32)
			}
			return limit
		}),
		kgo.ProducerLinger(2*time.Millisecond),
	)...); err != nil {
		return nil, err
	}
	return p, nil
}

// Include prepares the producer for records that name another topic.
func (p *Producer) Include(ctx context.Context, topic string) error {
	limits, err := p.limits(ctx, topic)
	if err != nil {
		return err
	}
	limit, err := limits.producerBatch(topic)
	if err == nil {
		p.included.Store(topic, limit)
	}
	return err
}

// limits is what a topic's settings mean for its records.
type limits struct {
	batchBytes, segmentBytes int
	compacted                bool
}

func (l limits) producerBatch(topic string) (int32, error) {
	const smallest = 512 // What franz-go can be held to.
	if l.batchBytes < smallest {
		return 0, fmt.Errorf("topic %s has max.message.bytes=%d; raise it to at least %d", topic, l.batchBytes, smallest)
	}
	// Kafka also refuses a batch that is larger than a segment, and has none below this size.
	const leastSegment = 1 << 20
	if l.segmentBytes >= leastSegment {
		l.batchBytes = min(l.batchBytes, l.segmentBytes)
	}
	return int32(min(l.batchBytes, maxWireBytes/2)), nil
}

func (c *Client) limits(ctx context.Context, topic string) (l limits, err error) {
	configs, err := c.TopicConfig(ctx, topic)
	for _, config := range configs {
		switch config.Key {
		case "max.message.bytes":
			l.batchBytes, _ = strconv.Atoi(config.MaybeValue()) // A producer refuses zero.
		case "segment.bytes":
			l.segmentBytes, _ = strconv.Atoi(config.MaybeValue())
		case "cleanup.policy":
			l.compacted = strings.Contains(config.MaybeValue(), "compact")
		}
	}
	return l, err
}
