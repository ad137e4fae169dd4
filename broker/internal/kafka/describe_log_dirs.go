package kafka

// DescribeLogDirs, versions 0 to 4.
//
// Describes the one data directory, with the size of each replica that is online
// in it: of the partitions named, or of all. From version 4 it gives the size of
// the file system too.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

func (s *Server) describeLogDirs(_ context.Context, from client, req *kmsg.DescribeLogDirsRequest) kmsg.Response {
	if err := from.need(auth.Describe, auth.Cluster()); err != nil {
		return &kmsg.DescribeLogDirsResponse{ErrorCode: errcode.Of(err)}
	}
	disk, err := s.node.Disk()
	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir = disk.Dir
	if err != nil {
		// The response has no room for a message.
		s.logger.Warn("cannot describe the data directory", "error", err)
		dir.ErrorCode = kerr.KafkaStorageError.Code
	} else {
		dir.TotalBytes, dir.UsableBytes, dir.Topics = disk.Total, disk.Usable, s.replicaSizes(req.Topics)
	}
	return &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{dir}}
}

func (s *Server) replicaSizes(topics []kmsg.DescribeLogDirsRequestTopic) (sizes []kmsg.DescribeLogDirsResponseDirTopic) {
	state, asked := s.node.Metadata(), map[meta.PartitionID]bool{}
	for _, t := range topics {
		for _, index := range t.Partitions {
			asked[partitionID(state, t.Topic, index)] = true
		}
	}
	for _, t := range state.Topics() {
		topic := kmsg.DescribeLogDirsResponseDirTopic{Topic: t.Name}
		for index := range int32(len(t.Partitions)) {
			if topics != nil && !asked[meta.PartitionID{Topic: t.ID, Index: index}] {
				continue
			}
			if replica, err := s.node.PartitionByID(t.ID, index); err == nil {
				topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: index, Size: replica.Size()})
			}
		}
		if len(topic.Partitions) > 0 {
			sizes = append(sizes, topic)
		}
	}
	return sizes
}
