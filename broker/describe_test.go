package broker

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestPagesOfAnySizeListEachPartitionOnce(t *testing.T) {
	r := newRig(t)
	r.createTopic("b", 1)
	r.createTopic("c", 2)
	r.createTopic("a", 3)
	for limit := int32(1); limit <= 7; limit++ {
		var listed []string
		for req := (&kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit}); ; {
			resp, before := r.call(req).(*kmsg.DescribeTopicPartitionsResponse), len(listed)
			for _, topic := range resp.Topics {
				for _, p := range topic.Partitions {
					listed = append(listed, fmt.Sprint(*topic.Topic, p.Partition))
				}
			}
			if resp.NextCursor == nil {
				break
			}
			r.equal("size of a page", len(listed)-before, limit)
			req.Cursor = (*kmsg.DescribeTopicPartitionsRequestCursor)(resp.NextCursor)
		}
		r.equal("partitions", listed, "[a0 a1 a2 b0 c0 c1]")
	}
}

func TestLogDirsGiveEachReplicasSize(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 2)
	records := batchOf(nil, "v")
	r.produce("t", records)
	r.restart()

	dir := r.call(&kmsg.DescribeLogDirsRequest{Version: 4}).(*kmsg.DescribeLogDirsResponse).Dirs[0]
	r.equal("directory", dir.Dir, r.cfg.DataDir)
	r.equal("has room", 0 < dir.UsableBytes && dir.UsableBytes <= dir.TotalBytes, true)
	sizes := map[int32]int64{}
	for _, p := range dir.Topics[0].Partitions {
		sizes[p.Partition] = p.Size
	}
	r.equal("sizes", sizes, map[int]int{0: len(records), 1: 0})
}
