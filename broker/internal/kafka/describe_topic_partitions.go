package kafka

// DescribeTopicPartitions, version 0.
//
// Says what Metadata does of the topics named, or of all, a page of partitions at
// a time and in the order of their names. It never creates a topic. There are no
// eligible leader replicas apart from the ISR.

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

// maxPartitionsPerPage is the default of Kafka's max.request.partition.size.limit.
const maxPartitionsPerPage = 2000

func (s *Server) describeTopicPartitions(ctx context.Context, from client, req *kmsg.DescribeTopicPartitionsRequest) kmsg.Response {
	resp, state := kmsg.NewPtrDescribeTopicPartitionsResponse(), s.node.Metadata()
	var names []string
	for _, asked := range req.Topics {
		names = append(names, asked.Topic)
	}
	var start kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		start = *req.Cursor
		if start.Partition < 0 || len(names) > 0 && !slices.Contains(names, start.Topic) {
			for _, name := range names {
				resp.Topics = append(resp.Topics, undescribed(name, kerr.InvalidRequest))
			}
			return resp
		}
	}
	if len(names) == 0 {
		for _, t := range state.Topics() {
			if from.May(auth.Describe, auth.Topic(t.Name)) {
				names = append(names, t.Name)
			}
		}
	}
	slices.Sort(names)

	room := min(max(1, int(req.ResponsePartitionLimit)), maxPartitionsPerPage)
	for _, name := range slices.Compact(names) {
		if name < start.Topic {
			continue
		}
		if room == 0 {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		t, err := s.findTopic(ctx, from, name, false)
		if err != nil {
			if len(req.Topics) > 0 {
				missing := undescribed(name, err)
				missing.AuthorizedOperations = from.operations(auth.Topic(name))
				resp.Topics = append(resp.Topics, missing)
			}
			continue
		}
		whole := s.describeTopic(state, t)
		rest := whole.Partitions
		if name == start.Topic {
			rest = rest[min(int(start.Partition), len(rest)):]
		}
		page := rest[:min(room, len(rest))]
		room -= len(page)
		resp.Topics = append(resp.Topics, pageOf(from, whole, page))
		if len(page) < len(rest) {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: rest[len(page)].Partition}
			break
		}
	}
	return resp
}

func undescribed(name string, err error) kmsg.DescribeTopicPartitionsResponseTopic {
	out := kmsg.NewDescribeTopicPartitionsResponseTopic()
	out.Topic, out.ErrorCode = &name, errcode.Of(err)
	return out
}

func pageOf(from client, t kmsg.MetadataResponseTopic, page []kmsg.MetadataResponseTopicPartition) kmsg.DescribeTopicPartitionsResponseTopic {
	out := kmsg.NewDescribeTopicPartitionsResponseTopic()
	out.Topic, out.TopicID, out.IsInternal, out.AuthorizedOperations = t.Topic, t.TopicID, t.IsInternal, from.operations(auth.Topic(*t.Topic))
	for _, p := range page {
		out.Partitions = append(out.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			ErrorCode: p.ErrorCode, Partition: p.Partition, LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch,
			Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: p.OfflineReplicas,
			EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{},
		})
	}
	return out
}
