package kafka

// ElectLeaders, versions 0 to 2.
//
// Gives partitions to their preferred leaders or, in an unclean election, gives
// any replica to those that have no leader. With no topics named it covers every
// partition, and leaves out of the response those that needed nothing.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

const uncleanElection = 1

func (s *Server) electLeaders(ctx context.Context, from client, req *kmsg.ElectLeadersRequest) kmsg.Response {
	if err := from.need(auth.Alter, auth.Cluster()); err != nil {
		return refuseElection(req, err)
	}
	resp := kmsg.NewPtrElectLeadersResponse()
	if req.ElectionType < 0 || req.ElectionType > uncleanElection {
		resp.ErrorCode = kerr.InvalidRequest.Code
		return resp
	}
	election, before := controller.Election{Unclean: req.ElectionType == uncleanElection}, s.node.Metadata()
	needed := func(p meta.Partition) bool {
		return p.Leader == meta.NoLeader || !election.Unclean && p.Leader != p.Replicas[0]
	}
	if req.Topics == nil {
		for _, t := range before.Topics() {
			asked := kmsg.ElectLeadersRequestTopic{Topic: t.Name}
			for i, p := range t.Partitions {
				if needed(p) {
					asked.Partitions = append(asked.Partitions, int32(i))
				}
			}
			if len(asked.Partitions) > 0 {
				req.Topics = append(req.Topics, asked)
			}
		}
	}
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			election.Partitions = append(election.Partitions, partitionID(before, t.Topic, index))
		}
	}
	failure := s.node.Change(ctx, controller.Request{Elect: &election}, false)

	after := s.node.Metadata()
	for _, t := range req.Topics {
		topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			was, _ := before.Partition(partitionID(before, t.Topic, index))
			now, exists := after.Partition(partitionID(before, t.Topic, index))
			var err error
			switch {
			case !exists:
				err = errcode.Errorf(kerr.UnknownTopicOrPartition, "%s/%d does not exist", t.Topic, index)
			case !needed(was):
				err = errcode.Errorf(kerr.ElectionNotNeeded, "broker %d leads it already", was.Leader)
			case failure != nil || !needed(now):
				err = failure
			case election.Unclean:
				err = errcode.Errorf(kerr.EligibleLeadersNotAvailable, "none of its replicas is in service")
			default:
				err = errcode.Errorf(kerr.PreferredLeaderNotAvailable, "broker %d is not in sync", now.Replicas[0])
			}
			topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{
				Partition: index, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// refuseElection repeats the error for each partition, where alone version 0 can carry it.
func refuseElection(req *kmsg.ElectLeadersRequest, err error) kmsg.Response {
	resp := &kmsg.ElectLeadersResponse{ErrorCode: errcode.Of(err)}
	for _, t := range req.Topics {
		topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: resp.ErrorCode})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// partitionID names no partition if there is no such topic.
func partitionID(state *meta.State, topic string, index int32) meta.PartitionID {
	id := meta.PartitionID{Index: index}
	if t := state.Topic(topic); t != nil {
		id.Topic = t.ID
	}
	return id
}
