package kafka

// ListOffsets, versions 1 to 7.
//
// Finds a partition's earliest offset, its high watermark, the first record at
// or after a time, or (from version 7) the record with the greatest timestamp.
// Only committed records count, and with read_committed only those below the last
// stable offset. Where no record matches, the offset is -1.
// A new leader answers OFFSET_NOT_AVAILABLE until its answer cannot be lower than
// its predecessor's.

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/partition"
)

const (
	firstWithOffsetNotAvailable = 5
	firstWithMaxTimestamp       = 7
)

func (s *Server) listOffsets(ctx context.Context, from client, req *kmsg.ListOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrListOffsetsResponse()
	for _, t := range req.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			out := kmsg.NewListOffsetsResponseTopicPartition()
			found, err := s.listOffset(ctx, from, req, t.Topic, asked)
			out.Partition, out.ErrorCode = asked.Partition, errcode.Of(err)
			if err == nil {
				out.Offset, out.Timestamp, out.LeaderEpoch = int64(found.Offset), found.Timestamp, int32(found.LeaderEpoch)
			}
			topic.Partitions = append(topic.Partitions, out)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *Server) listOffset(ctx context.Context, from client, req *kmsg.ListOffsetsRequest, topic string, asked kmsg.ListOffsetsRequestTopicPartition) (log.TimedOffset, error) {
	if err := ctx.Err(); err != nil {
		return log.TimedOffset{}, err
	}
	if asked.Timestamp < partition.MaxTimestamp || asked.Timestamp == partition.MaxTimestamp && req.Version < firstWithMaxTimestamp {
		return log.TimedOffset{}, kerr.UnsupportedVersion
	}
	replica, err := s.partitionFor(from, auth.Describe, topic, asked.Partition)
	if err != nil {
		return log.TimedOffset{}, err
	}
	found, err := replica.LocateUnder(partition.Isolation(req.IsolationLevel), batch.LeaderEpoch(asked.CurrentLeaderEpoch), asked.Timestamp)
	if errors.Is(err, kerr.OffsetNotAvailable) && req.Version < firstWithOffsetNotAvailable {
		err = kerr.LeaderNotAvailable
	}
	return found, err
}
