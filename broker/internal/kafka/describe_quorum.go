package kafka

// DescribeQuorum, versions 0 and 1.
//
// Names the controller, and the nodes that vote on the metadata and that only
// receive it. Nodes' positions in the metadata log are not tracked, and are -1.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// metadataTopic is what Kafka's tools call the metadata log.
const metadataTopic = "__cluster_metadata"

func (s *Server) describeQuorum(_ context.Context, from client, req *kmsg.DescribeQuorumRequest) kmsg.Response {
	if err := from.need(auth.Describe, auth.Cluster()); err != nil {
		return &kmsg.DescribeQuorumResponse{ErrorCode: errcode.Of(err)}
	}
	resp := kmsg.NewPtrDescribeQuorumResponse()
	for _, t := range req.Topics {
		topic := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			out := kmsg.DescribeQuorumResponseTopicPartition{Partition: asked.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code}
			if t.Topic == metadataTopic && asked.Partition == 0 {
				out = s.quorum()
			}
			topic.Partitions = append(topic.Partitions, out)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *Server) quorum() kmsg.DescribeQuorumResponseTopicPartition {
	c := s.node.Cluster()
	state, seats := c.State(), c.Seats()
	leader, _ := c.Leader()
	out := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: int32(meta.NoLeader), LeaderEpoch: int32(c.Term()), HighWatermark: int64(state.Version())}
	for _, b := range state.Brokers() {
		member := kmsg.NewDescribeQuorumResponseTopicPartitionReplicaState()
		member.ReplicaID, member.LogEndOffset = int32(b.ID), -1
		if b.Directory == leader {
			out.LeaderID, member.LogEndOffset = member.ReplicaID, out.HighWatermark
		}
		if controller.Votes(seats, b.Directory) {
			out.CurrentVoters = append(out.CurrentVoters, member)
		} else {
			out.Observers = append(out.Observers, member)
		}
	}
	return out
}
