package logclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic says how to create a topic. What is left zero is the broker's default.
type Topic struct {
	Partitions int32
	Replicas   int16
	Config     map[string]string
}

// CreateTopic creates a topic, and waits until clients can use it.
func (c *Client) CreateTopic(ctx context.Context, name string, topic Topic) error {
	config := make(map[string]*string, len(topic.Config))
	for key, value := range topic.Config {
		config[key] = &value
	}
	if err := c.Patiently(ctx, func() error {
		response, err := c.Admin.CreateTopic(ctx, cmp.Or(topic.Partitions, -1), cmp.Or(topic.Replicas, -1), config, name)
		return Explain(err, response.ErrMessage)
	}); err != nil {
		return fmt.Errorf("create topic %s: %w", name, err)
	}
	return c.awaitTopic(ctx, name, 1)
}

// EnsureTopic creates a topic unless it exists, and reports whether it did. It
// looks first, so that using a topic needs no right to create one.
func (c *Client) EnsureTopic(ctx context.Context, name string, topic Topic) (created bool, err error) {
	if _, _, err := c.TopicShape(ctx, name); !errors.Is(err, ErrNoTopic) {
		return false, err
	}
	if err = c.CreateTopic(ctx, name, topic); errors.Is(err, kerr.TopicAlreadyExists) {
		return false, c.awaitTopic(ctx, name, 1)
	}
	return err == nil, err
}

// AutoCreateTopic has a missing topic created as a first produce would, if the
// broker allows that.
func (c *Client) AutoCreateTopic(ctx context.Context, name string) error {
	request := metadataRequest([]string{name})
	request.AllowAutoTopicCreation = true
	var response *kmsg.MetadataResponse
	if err := c.Patiently(ctx, func() (err error) {
		response, err = request.RequestWith(ctx, c)
		return err
	}); err != nil {
		return fmt.Errorf("create topic %s: %w", name, err)
	}
	for _, topic := range response.Topics {
		if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code && !c.appearsSoon(ctx, name) {
			return fmt.Errorf("topic %s %w, and the broker does not create topics on first use; create it first", name, ErrNoTopic)
		}
	}
	return c.awaitTopic(ctx, name, 1)
}

// appearsSoon allows for Kafka, which gives the same answer while it creates a
// topic as when it will not.
func (c *Client) appearsSoon(ctx context.Context, name string) bool {
	return !errors.Is(persist(ctx, 2*time.Second, func() (bool, error) {
		_, err := c.metadata(ctx, name)
		return errors.Is(err, ErrNoTopic), err
	}), ErrNoTopic)
}

// stragglers is how long to wait for every broker to hear of a change. One that
// takes longer may be cut off.
const stragglers = 2 * time.Second

// awaitTopic bridges the moment between the controller's decision and the
// brokers' hearing that a topic has so many partitions.
func (c *Client) awaitTopic(ctx context.Context, name string, partitions int32) error {
	began := time.Now()
	return c.Patiently(ctx, func() error {
		v, err := c.metadata(ctx, name)
		topic := v.topics[name]
		if errors.Is(err, ErrNoTopic) || err == nil && (len(topic.partitions) < int(partitions) || !topic.known && time.Since(began) < stragglers) {
			return fmt.Errorf("topic %s: %w", name, Explain(kerr.UnknownTopicOrPartition, "the brokers have not heard of it"))
		} else if err != nil {
			return err
		}
		_, err = c.snapshot(ctx, v, readCommitted)
		return err
	})
}

// TopicShape returns how many partitions and replicas a topic has.
func (c *Client) TopicShape(ctx context.Context, name string) (partitions int32, replicas int16, err error) {
	err = c.withView(ctx, []string{name}, func(v view) error {
		all := v.topics[name].partitions
		partitions, replicas = int32(len(all)), int16(len(all[0].Replicas))
		return nil
	})
	return partitions, replicas, err
}

// GrowTopic raises a topic's count of partitions, and waits until clients can
// use them. The error wraps [kerr.InvalidPartitions] if it has that many already.
func (c *Client) GrowTopic(ctx context.Context, name string, partitions int32) error {
	if err := c.withView(ctx, []string{name}, func(view) error {
		responses, err := c.Admin.UpdatePartitions(ctx, int(partitions), name)
		return cmp.Or(err, Explain(responses[name].Err, responses[name].ErrMessage))
	}); err != nil {
		return fmt.Errorf("add partitions to topic %s: %w", name, err)
	}
	return c.awaitTopic(ctx, name, partitions)
}

// EnsurePartitions is [Client.GrowTopic] for callers that may race each other.
func (c *Client) EnsurePartitions(ctx context.Context, name string, partitions int32) error {
	err := c.GrowTopic(ctx, name, partitions)
	if errors.Is(err, kerr.InvalidPartitions) && c.awaitTopic(ctx, name, partitions) == nil {
		return nil
	}
	return err
}

// TopicConfig returns every setting of a topic, defaults included.
func (c *Client) TopicConfig(ctx context.Context, name string) (configs []kadm.Config, err error) {
	// The view tells a topic that is missing from one that this broker has not heard of.
	if err := c.withView(ctx, []string{name}, func(view) error {
		responses, err := c.Admin.DescribeTopicConfigs(ctx, name)
		if err != nil || len(responses) != 1 {
			return cmp.Or(err, errNoAnswer)
		}
		configs = responses[0].Configs
		return Explain(responses[0].Err, responses[0].ErrMessage)
	}); err != nil {
		return nil, fmt.Errorf("read the settings of topic %s: %w", name, err)
	}
	return configs, nil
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
	if err := c.withView(ctx, []string{name}, func(view) error {
		responses, err := c.Admin.AlterTopicConfigs(ctx, changes, name)
		for _, response := range responses {
			err = cmp.Or(err, Explain(response.Err, response.ErrMessage))
		}
		return err
	}); err != nil {
		return fmt.Errorf("change the settings of topic %s: %w", name, err)
	}
	// Brokers hear of the change a moment later, and the caller may be about to rely
	// on it. It is made all the same if they are slow to.
	_ = persist(ctx, stragglers, func() (bool, error) {
		pending, err := c.Unmet(ctx, name, set)
		return len(pending) > 0, err
	})
	return nil
}

// Unmet returns those of some settings that a topic does not have.
func (c *Client) Unmet(ctx context.Context, name string, want map[string]string) (map[string]string, error) {
	configs, err := c.TopicConfig(ctx, name)
	if err != nil {
		return nil, err
	}
	unmet := maps.Clone(want)
	for _, config := range configs {
		if sameValue(want[config.Key], config.MaybeValue()) {
			delete(unmet, config.Key)
		}
	}
	return unmet, nil
}

// sameValue allows for Kafka, which reports 0 as 0.0 and "a, b" as "a,b".
func sameValue(a, b string) bool {
	x, isNumber := new(big.Rat).SetString(a)
	if y, ok := new(big.Rat).SetString(b); ok && isNumber {
		return x.Cmp(y) == 0
	}
	return strings.EqualFold(strings.ReplaceAll(a, " ", ""), strings.ReplaceAll(b, " ", ""))
}
