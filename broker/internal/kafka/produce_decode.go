package kafka

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/settings"
)

// decodeProduce stands in for kmsg's decoder, which sizes its slices by the
// counts that a request claims. At the size that a produce request may have,
// one such claim could take gigabytes.
func decodeProduce(r *kbin.Reader, req *kmsg.ProduceRequest) error {
	count, name, nullableName, records, endStruct := r.ArrayLen, r.String, r.NullableString, r.NullableBytes, func() {}
	if req.IsFlexible() {
		count, name, nullableName, records = r.CompactArrayLen, r.CompactString, r.CompactNullableString, r.CompactNullableBytes
		endStruct = func() { kmsg.SkipTags(r) }
	}

	if req.Version >= 3 {
		req.TransactionID = nullableName()
	}
	req.Acks, req.TimeoutMillis = r.Int16(), r.Int32()
	claimed := 0
	for topics := count(); topics > 0 && r.Ok(); topics-- {
		t := kmsg.ProduceRequestTopic{Topic: name()}
		partitions := count()
		if claimed += max(1, int(partitions)); claimed > settings.MaxPartitions {
			return fmt.Errorf("it names more than %d partitions", settings.MaxPartitions)
		}
		for ; partitions > 0 && r.Ok(); partitions-- {
			t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: r.Int32(), Records: records()})
			endStruct()
		}
		endStruct()
		req.Topics = append(req.Topics, t)
	}
	endStruct()
	return r.Complete()
}
