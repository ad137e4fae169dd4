package kafka

// WriteTxnMarkers, version 1.
//
// Aborts a hanging transaction for an administrator. Coordinators send their markers
// over the port between nodes, so a commit gets CLUSTER_AUTHORIZATION_FAILED.
// So does any marker for an internal topic.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/txn"
)

func (s *Server) writeTxnMarkers(ctx context.Context, from client, req *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	allowed := from.May(auth.ClusterAction, auth.Cluster()) || from.need(auth.Alter, auth.Cluster()) == nil
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, asked := range req.Markers {
		marker := batch.Marker{
			ProducerID: batch.ProducerID(asked.ProducerID), ProducerEpoch: batch.ProducerEpoch(asked.ProducerEpoch),
			CoordinatorEpoch: batch.LeaderEpoch(asked.CoordinatorEpoch),
		}
		out := kmsg.WriteTxnMarkersResponseMarker{ProducerID: asked.ProducerID}
		for _, t := range asked.Topics {
			topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				var err error = kerr.ClusterAuthorizationFailed
				if allowed && !asked.Committed && !controller.IsInternal(t.Topic) {
					err = s.groups.AbortHanging(ctx, txn.Partition{Topic: t.Topic, Index: index}, marker)
				}
				topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: errcode.Of(err)})
			}
			out.Topics = append(out.Topics, topic)
		}
		resp.Markers = append(resp.Markers, out)
	}
	return resp
}
