package logclient

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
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
}

// Producer returns an idempotent producer for a topic. Like Kafka's Java
// client, it sends a key to partition murmur2(key) mod n.
func (c *Client) Producer(ctx context.Context, topic string, options ...kgo.Opt) (*Producer, error) {
	_, limit, err := c.producerLimits(ctx, topic)
	if err != nil {
		return nil, err
	}
	client, err := c.With(append(options,
		kgo.DefaultProduceTopic(topic),
		kgo.ProducerBatchMaxBytes(limit),
		kgo.ProducerLinger(2*time.Millisecond),
	)...)
	if err != nil {
		return nil, err
	}
	return &Producer{Client: client, MaxRecordBytes: int(limit) - recordOverhead}, nil
}

// producerLimits also returns the size of the largest batch that a topic takes.
func (c *Client) producerLimits(ctx context.Context, topic string) (limits, int32, error) {
	limits, err := c.limits(ctx, topic)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		// A user who may write a topic need not be allowed to read its settings.
		limits.batchBytes = usualBatchBytes
		_, _, err = c.TopicShape(ctx, topic)
	}
	if err != nil {
		return limits, 0, err
	}
	batchBytes, err := limits.producerBatch(topic)
	return limits, batchBytes, err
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
