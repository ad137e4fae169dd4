package logclient

import (
	"context"
	"maps"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Glance is [Client.Snapshot] for a caller that would rather have an answer now
// than a whole one. It tries once, and leaves out the partitions with no leader.
func (c *Client) Glance(ctx context.Context, topics ...string) (Snapshot, error) {
	v, err := c.metadata(ctx, topics...)
	if err != nil {
		return Snapshot{}, err
	}
	for _, topic := range v.topics {
		maps.DeleteFunc(topic.partitions, func(_ int32, p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 })
	}
	return c.snapshot(ctx, v, readCommitted)
}
