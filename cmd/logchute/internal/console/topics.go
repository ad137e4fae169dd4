package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicList struct {
	Total  int            `json:"total"`
	Topics []topicSummary `json:"topics"`
}

type topicSummary struct {
	Name     string `json:"name"`
	Internal bool   `json:"internal"`
	Replicas int    `json:"replicas"`
	tally
	// Offsets is how many the partitions span, which is at least their records. It
	// and Bytes are left out unless they are known of every partition.
	Offsets *int64 `json:"offsets,omitempty,string"`
	Bytes   *int64 `json:"bytes,omitempty"`
}

func (c Config) topics(ctx context.Context, _ *http.Request) (any, error) {
	partitions, err := survey(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	addOffsets(ctx, c.Client, partitions)
	addSizes(ctx, c.Client, partitions)
	topics := []topicSummary{}
	for len(partitions) > 0 {
		end := 1
		for end < len(partitions) && partitions[end].Topic == partitions[0].Topic {
			end++
		}
		topics, partitions = append(topics, summarise(partitions[:end])), partitions[end:]
	}
	return topicList{Total: len(topics), Topics: listed(topics)}, nil
}

// summarise takes the partitions of one topic.
func summarise(partitions []partition) topicSummary {
	var offsets, bytes int64
	topic := topicSummary{Name: partitions[0].Topic, Internal: partitions[0].internal, Offsets: &offsets, Bytes: &bytes}
	for _, p := range partitions {
		topic.add(p)
		topic.Replicas = max(topic.Replicas, len(p.Replicas))
		if p.End == nil {
			topic.Offsets = nil
		} else {
			offsets += int64(*p.End - *p.Start)
		}
		if p.Bytes == nil {
			topic.Bytes = nil
		} else {
			bytes += *p.Bytes
		}
	}
	return topic
}

type topicReport struct {
	topicSummary
	// Placement has the partitions, those in trouble first.
	Placement []partition `json:"placement"`
	Settings  []setting   `json:"settings"`
}

type setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Own is set if the value is the topic's, and not a default.
	Own bool `json:"own"`
}

func (c Config) topic(ctx context.Context, r *http.Request) (any, error) {
	name := r.PathValue("topic")
	partitions, err := survey(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	if partitions = slices.DeleteFunc(partitions, func(p partition) bool { return p.Topic != name }); len(partitions) == 0 {
		return nil, notFound("topic %s does not exist", name)
	}
	configs, err := c.Client.TopicConfig(ctx, name)
	if err != nil {
		return nil, err
	}
	addOffsets(ctx, c.Client, partitions)
	addSizes(ctx, c.Client, partitions)
	slices.SortStableFunc(partitions, worstFirst)
	report := topicReport{topicSummary: summarise(partitions), Placement: listed(partitions), Settings: []setting{}}
	for _, config := range configs {
		if !config.Sensitive {
			report.Settings = append(report.Settings, setting{config.Key, config.MaybeValue(), config.Source == kmsg.ConfigSourceDynamicTopicConfig})
		}
	}
	slices.SortFunc(report.Settings, func(a, b setting) int { return cmp.Compare(a.Name, b.Name) })
	return report, nil
}
