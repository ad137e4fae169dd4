package kafka

// Fetch, versions 4 to 13.
//
// Returns stored batches below the high watermark, from the one that holds the
// offset. The first batch of a response is whole, whatever the limits. Short of
// MinBytes the request parks until a high watermark rises or MaxWait passes,
// which counts for no more than connections.max.idle.ms.
//
// Version 13 names topics by id, so a topic that was deleted and made again
// gives UNKNOWN_TOPIC_ID. There are no sessions: session id 0 tells a client to
// send every partition each time.
//
// With read_committed it stops at the last stable offset, and lists the aborted
// transactions among the batches, which the client skips.
//
// A replica id makes no difference: followers copy over the port between nodes.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/partition"
)

const firstWithTopicIDs = 13

func (s *Server) fetch(ctx context.Context, from client, req *kmsg.FetchRequest) kmsg.Response {
	if req.SessionEpoch > 0 {
		return &kmsg.FetchResponse{ErrorCode: kerr.FetchSessionIDNotFound.Code}
	}
	resp := s.readFetch(from, req, nil)
	if resp.satisfies(req) || req.MaxWaitMillis <= 0 {
		return resp
	}

	watcher := partition.NewWatcher()
	defer watcher.Stop()
	timeout := time.NewTimer(min(time.Duration(req.MaxWaitMillis)*time.Millisecond, s.node.Settings().Limits.Idle))
	defer timeout.Stop()
	for {
		// Each partition is watched before it is read, so no rise is missed.
		resp.release()
		if resp = s.readFetch(from, req, watcher); resp.satisfies(req) {
			return resp
		}
		select {
		case <-watcher.Changed():
		case <-timeout.C:
			return resp
		case <-ctx.Done():
			return resp
		}
	}
}

func (r *fetchResponse) satisfies(req *kmsg.FetchRequest) bool {
	return r.urgent || r.size >= int(req.MinBytes)
}

// readFetch answers req from the logs, and under the ACLs, as they are now.
func (s *Server) readFetch(from client, req *kmsg.FetchRequest, watcher *partition.Watcher) *fetchResponse {
	resp := &fetchResponse{}
	resp.Topics = make([]kmsg.FetchResponseTopic, len(req.Topics))
	budget := min(int(req.MaxBytes), s.node.Settings().MaxFetchBytes)
	for i, t := range req.Topics {
		outs := make([]kmsg.FetchResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: outs}
		resp.records = slices.Grow(resp.records, len(outs))
		for j, asked := range t.Partitions {
			var got partition.Fetched
			replica, err := s.fetchSource(from, req.Version, &t, asked.Partition)
			if err == nil {
				if watcher != nil {
					watcher.Watch(replica)
				}
				got, err = replica.Fetch(partition.Fetch{
					LeaderEpoch: batch.LeaderEpoch(asked.CurrentLeaderEpoch),
					Offset:      batch.Offset(asked.FetchOffset),
					MaxBytes:    max(0, min(int(asked.PartitionMaxBytes), budget-resp.size)),
					AtLeastOne:  resp.size == 0,
					Isolation:   partition.Isolation(req.IsolationLevel),
				})
			}
			if err != nil {
				got = partition.Fetched{Start: batch.NoOffset, Stable: batch.NoOffset, HighWatermark: batch.NoOffset}
			}
			if req.Version >= firstWithTopicIDs && errors.Is(err, partition.ErrTopicDeleted) {
				err = kerr.UnknownTopicID
			}
			outs[j] = kmsg.FetchResponseTopicPartition{
				Partition:        asked.Partition,
				ErrorCode:        errcode.Of(err),
				HighWatermark:    int64(got.HighWatermark),
				LastStableOffset: int64(got.Stable),
				LogStartOffset:   int64(got.Start),
			}
			for _, aborted := range got.Aborted {
				outs[j].AbortedTransactions = append(outs[j].AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{
					ProducerID: int64(aborted.Producer), FirstOffset: int64(aborted.First),
				})
			}
			resp.records = append(resp.records, records{got.Records, replica, batch.Offset(asked.FetchOffset)})
			resp.size += got.Records.Len()
			resp.urgent = resp.urgent || err != nil || got.More
		}
	}
	return resp
}

func (s *Server) fetchSource(from client, version int16, t *kmsg.FetchRequestTopic, index int32) (*partition.Partition, error) {
	if version < firstWithTopicIDs {
		return s.partitionFor(from, auth.Read, t.Topic, index)
	}
	topic, err := controller.TopicByID(s.node.Metadata(), t.TopicID)
	if err == nil {
		err = from.need(auth.Read, auth.Topic(topic.Name))
	}
	if err != nil {
		return nil, err
	}
	return s.node.PartitionByID(t.TopicID, index)
}
