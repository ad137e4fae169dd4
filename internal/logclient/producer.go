package logclient

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recordOverhead is the most that framing adds to a batch of one record.
const recordOverhead = 128

// Producer is a client whose batches fit one topic's limit.
type Producer struct {
	*Client
	// MaxRecordBytes bounds a record's key, value and headers together.
	MaxRecordBytes int
	// Compacted is set if the topic refuses a record with no key.
	Compacted bool
}

// Producer returns an idempotent producer for a topic. Like Kafka's Java
// client, it sends a key to partition murmur2(key) mod n.
func (c *Client) Producer(ctx context.Context, topic string, options ...kgo.Opt) (*Producer, error) {
	limits, err := c.limits(ctx, topic)
	if err != nil {
		return nil, err
	}
	limit := limits.batchBytes
	const smallestBatch = 512 // What franz-go can be held to.
	if limit < smallestBatch {
		return nil, fmt.Errorf("topic %s has max.message.bytes=%d; raise it to at least %d", topic, limit, smallestBatch)
	}
	limit = min(limit, maxWireBytes/2)
	client, err := c.With(append(options,
		kgo.DefaultProduceTopic(topic),
		kgo.ProducerBatchMaxBytes(int32(limit)),
		kgo.ProducerLinger(2*time.Millisecond),
	)...)
	if err != nil {
		return nil, err
	}
	return &Producer{Client: client, MaxRecordBytes: limit - recordOverhead, Compacted: limits.compacted}, nil
}

// limits is what a topic's settings mean for its records.
type limits struct {
	batchBytes int
	compacted  bool
}

func (c *Client) limits(ctx context.Context, topic string) (l limits, err error) {
	configs, err := c.TopicConfig(ctx, topic)
	for _, config := range configs {
		switch config.Key {
		case "max.message.bytes":
			l.batchBytes, _ = strconv.Atoi(config.MaybeValue()) // A producer refuses zero.
		case "cleanup.policy":
			l.compacted = strings.Contains(config.MaybeValue(), "compact")
		}
	}
	return l, err
}
