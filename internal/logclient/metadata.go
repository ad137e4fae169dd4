package logclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// witnesses is how many brokers a question about the cluster goes to. Any one of
	// them may be behind, or cut off from the rest and sure of what is long past.
	witnesses = 3
	// askTimeout bounds one broker's answer.
	askTimeout = 10 * time.Second
	// With one answer in hand, others are waited for this long; with two, a tenth of it.
	secondOpinion = time.Second
)

// ErrNoTopic is wrapped by errors about a topic that does not exist.
var ErrNoTopic = errors.New("does not exist")

var errOutage = errors.New("no broker answers")

// Reach checks that some broker answers.
func (c *Client) Reach(ctx context.Context) error {
	_, err := c.canvass(ctx, nil, 0)
	return err
}

// canvass asks several brokers at once about topics, and the seeds as well if
// those are slow. Once one has answered it lingers for the others.
func (c *Client) canvass(ctx context.Context, topics []string, linger time.Duration) (answers []*kmsg.MetadataResponse, err error) {
	type reply struct {
		answer *kmsg.MetadataResponse
		err    error
	}
	seeds := c.SeedBrokers()
	replies, awaited := make(chan reply, witnesses+len(seeds)), 0
	ask := func(broker *kgo.Broker) {
		awaited++
		// Cancelling a request costs its connection, which others share, so a
		// straggler is left to finish.
		c.background(func(life context.Context) {
			life, cancel := context.WithTimeout(life, askTimeout)
			defer cancel()
			answer, err := metadataRequest(topics).RequestWith(life, broker)
			replies <- reply{answer, err}
		})
	}
	_, nodes := c.links.sample(witnesses)
	for _, node := range nodes {
		ask(c.Broker(int(node)))
	}

	timer := time.NewTimer(overdueAfter)
	defer timer.Stop()
	for late := false; len(answers) == 0 || awaited > 0 && !late; {
		if len(answers) == 0 && (awaited == 0 || late) {
			for _, seed := range seeds {
				ask(seed)
			}
			if seeds, late = nil, false; awaited == 0 {
				c.ForceMetadataRefresh() // The brokers may have moved.
				return nil, fmt.Errorf("%w at %s: %w", errOutage, strings.Join(c.brokers, ","), err)
			}
		}
		select {
		case got := <-replies:
			if awaited--; got.err != nil {
				err = got.err
				break
			}
			answers = append(answers, got.answer)
			timer.Reset(linger)
			linger /= 10
		case <-timer.C:
			late = true
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.life.Done():
			return nil, kgo.ErrClientClosed
		}
	}
	c.links.hear(answers)
	return answers, nil
}

func metadataRequest(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // Nil would mean all.
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request
}

// view is the newest that some brokers know of some topics.
type view struct {
	clusterID string
	topics    map[string]topicView
}

type topicView struct {
	id         [16]byte
	partitions map[int32]kmsg.MetadataResponseTopicPartition
	// known is set if each of the brokers knows of every partition.
	known bool
}

// metadata asks the cluster, and never a cache, about topics. It tries once.
func (c *Client) metadata(ctx context.Context, topics ...string) (view, error) {
	answers, err := c.canvass(ctx, topics, secondOpinion)
	if err != nil {
		return view{}, err
	}
	merged := view{topics: map[string]topicView{}}
	reports := map[string][]kmsg.MetadataResponseTopic{}
	for _, answer := range answers {
		if answer.ClusterID != nil && *answer.ClusterID != "" {
			merged.clusterID = *answer.ClusterID
		}
		for _, report := range answer.Topics {
			if report.Topic != nil {
				reports[*report.Topic] = append(reports[*report.Topic], report)
			}
		}
	}
	for _, topic := range topics {
		if merged.topics[topic], err = mergeTopic(topic, reports[topic]); err != nil {
			return view{}, err
		}
	}
	return merged, nil
}

// mergeTopic believes that a topic exists if any broker knows it, and in the
// leader of each partition's highest epoch.
func mergeTopic(name string, reports []kmsg.MetadataResponseTopic) (topicView, error) {
	if len(reports) == 0 {
		return topicView{}, fmt.Errorf("topic %s: %w", name, errNoAnswer)
	}
	failure := fmt.Errorf("topic %s %w", name, ErrNoTopic)
	votes := map[[16]byte]int{}
	var merged topicView
	for _, report := range reports {
		switch err := kerr.ErrorForCode(report.ErrorCode); {
		case err == nil:
			if votes[report.TopicID]++; votes[report.TopicID] > votes[merged.id] {
				merged.id = report.TopicID
			}
		case !errors.Is(err, kerr.UnknownTopicOrPartition):
			failure = fmt.Errorf("topic %s: %w", name, err)
		}
	}
	if len(votes) == 0 {
		return topicView{}, failure
	}
	// Nothing in two ids says which is the later one.
	if len(votes) > 1 && 2*votes[merged.id] <= len(reports) {
		return topicView{}, fmt.Errorf("topic %s: %w", name, Explain(kerr.InconsistentTopicID, "the brokers disagree on its id"))
	}

	merged.partitions = map[int32]kmsg.MetadataResponseTopicPartition{}
	for _, report := range reports {
		for _, p := range report.Partitions {
			held, ok := merged.partitions[p.Partition]
			if report.TopicID == merged.id && (!ok || p.LeaderEpoch > held.LeaderEpoch || p.LeaderEpoch == held.LeaderEpoch && held.Leader < 0) {
				merged.partitions[p.Partition] = p
			}
		}
	}
	merged.known = !slices.ContainsFunc(reports, func(report kmsg.MetadataResponseTopic) bool {
		return report.TopicID != merged.id || len(report.Partitions) < len(merged.partitions)
	})
	return merged, nil
}

// leader returns a partition's leader and its epoch.
func (v view) leader(partition sdk.Partition) (node, epoch int32, err error) {
	p, ok := v.topics[partition.Topic].partitions[partition.Index]
	if !ok || p.Leader < 0 {
		return 0, 0, fmt.Errorf("%s: %w", partition, kerr.LeaderNotAvailable)
	}
	return p.Leader, p.LeaderEpoch, nil
}
