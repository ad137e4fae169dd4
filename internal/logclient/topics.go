package logclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic says how to create a topic. What is left zero is the broker's default.
type Topic struct {
	Partitions int32
	Replicas   int16
	Config     map[string]string
}

// CreateTopic creates a topic, and waits until clients can see it.
func (c *Client) CreateTopic(ctx context.Context, name string, topic Topic) error {
	config := make(map[string]*string, len(topic.Config))
	for key, value := range topic.Config {
		config[key] = &value
	}
	response, err := c.Admin.CreateTopic(ctx, cmp.Or(topic.Partitions, -1), cmp.Or(topic.Replicas, -1), config, name)
	if err != nil {
		return fmt.Errorf("create topic %s: %w", name, Explain(err, response.ErrMessage))
	}
	return c.awaitTopic(ctx, name, topicPatience)
}

// EnsureTopic creates a topic unless it exists, and reports whether it did. It
// looks first, so that using a topic needs no right to create one.
func (c *Client) EnsureTopic(ctx context.Context, name string, topic Topic) (created bool, err error) {
	if _, err := c.metadata(ctx, name); !errors.Is(err, ErrNoTopic) {
		return false, err
	}
	if err = c.CreateTopic(ctx, name, topic); errors.Is(err, kerr.TopicAlreadyExists) {
		return false, c.awaitTopic(ctx, name, topicPatience)
	}
	return err == nil, err
}

// AutoCreateTopic has a missing topic created as a first produce would, if the
// broker allows that.
func (c *Client) AutoCreateTopic(ctx context.Context, name string) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &name}}, true
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return fmt.Errorf("create topic %s: %w", name, err)
	}
	for _, topic := range response.Topics {
		if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code && !c.appearsSoon(ctx, name) {
			return fmt.Errorf("topic %s %w, and the broker does not create topics on first use; create it first", name, ErrNoTopic)
		}
	}
	return c.awaitTopic(ctx, name, topicPatience)
}

// appearsSoon allows for Kafka, which gives the same answer while it creates a
// topic as when it will not.
func (c *Client) appearsSoon(ctx context.Context, name string) bool {
	return !errors.Is(c.awaitTopic(ctx, name, time.Second), ErrNoTopic)
}

const topicPatience = 30 * time.Second

// awaitTopic bridges the moment between the controller's decision and the
// other brokers' hearing of it.
func (c *Client) awaitTopic(ctx context.Context, name string, patience time.Duration) error {
	deadline := time.Now().Add(patience)
	for {
		_, err := c.Snapshot(ctx, name)
		if !errors.Is(err, ErrNoTopic) && !kerr.IsRetriable(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// TopicShape returns how many partitions and replicas a topic has.
func (c *Client) TopicShape(ctx context.Context, name string) (partitions int32, replicas int16, err error) {
	metadata, err := c.metadata(ctx, name)
	if err != nil {
		return 0, 0, err
	}
	for _, topic := range metadata.Topics {
		for _, partition := range topic.Partitions {
			partitions, replicas = partitions+1, int16(len(partition.Replicas))
		}
	}
	return partitions, replicas, nil
}

// GrowTopic raises a topic's count of partitions.
func (c *Client) GrowTopic(ctx context.Context, name string, partitions int32) error {
	responses, err := c.Admin.UpdatePartitions(ctx, int(partitions), name)
	if err == nil {
		err = Explain(responses[name].Err, responses[name].ErrMessage)
	}
	if err != nil {
		return fmt.Errorf("add partitions to topic %s: %w", name, err)
	}
	return nil
}

// TopicConfig returns every setting of a topic, defaults included.
func (c *Client) TopicConfig(ctx context.Context, name string) ([]kadm.Config, error) {
	responses, err := c.Admin.DescribeTopicConfigs(ctx, name)
	if err == nil && len(responses) != 1 {
		err = errNoAnswer
	}
	if err == nil {
		err = Explain(responses[0].Err, responses[0].ErrMessage)
	}
	if err != nil {
		return nil, fmt.Errorf("read the settings of topic %s: %w", name, err)
	}
	return responses[0].Configs, nil
}

// AlterTopic sets some settings of a topic, and returns others to their defaults.
func (c *Client) AlterTopic(ctx context.Context, name string, set map[string]string, reset []string) error {
	var changes []kadm.AlterConfig
	for key, value := range set {
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: &value})
	}
	for _, key := range reset {
		changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key})
	}
	if len(changes) == 0 {
		return nil
	}
	responses, err := c.Admin.AlterTopicConfigs(ctx, changes, name)
	for _, response := range responses {
		err = cmp.Or(err, Explain(response.Err, response.ErrMessage))
	}
	if err != nil {
		return fmt.Errorf("change the settings of topic %s: %w", name, err)
	}
	return nil
}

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
	configs, err := c.TopicConfig(ctx, topic)
	if err != nil {
		return nil, err
	}
	limit, compacted := 0, false
	for _, config := range configs {
		switch config.Key {
		case "max.message.bytes":
			limit, _ = strconv.Atoi(config.MaybeValue()) // Zero is refused below.
		case "cleanup.policy":
			compacted = strings.Contains(config.MaybeValue(), "compact")
		}
	}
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
	return &Producer{Client: client, MaxRecordBytes: limit - recordOverhead, Compacted: compacted}, nil
}
