package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (r *rig) describe(topic string) kmsg.MetadataResponseTopic {
	r.t.Helper()
	return r.call(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).(*kmsg.MetadataResponse).Topics[0]
}

func TestTopicsAreCreatedGrownAndDeletedDurably(t *testing.T) {
	r := newRig(t)
	admin := r.admin()
	created, err := admin.CreateTopic(r.ctx, 2, -1, nil, "t")
	r.ok(err)
	grown, err := admin.UpdatePartitions(r.ctx, 3, "t")
	r.ok(errors.Join(err, grown.Error()))
	before, err := admin.BrokerMetadata(r.ctx)
	r.ok(err)

	r.restart()
	admin = r.admin()
	after, err := admin.Metadata(r.ctx)
	r.ok(err)
	r.equal("cluster id", after.Cluster, before.Cluster)
	r.equal("topic id", after.Topics["t"].ID, created.ID)
	r.equal("partitions", len(after.Topics["t"].Partitions), 3)

	folder := filepath.Join(r.cfg.DataDir, "t-2")
	_, err = os.Stat(folder)
	r.ok(err)
	_, err = admin.DeleteTopic(r.ctx, "t")
	r.ok(err)
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("after deletion: %v", err)
	}
	r.restart()
	r.code("metadata", r.describe("t").ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestValidatingChangesNothing(t *testing.T) {
	r := newRig(t)
	checked, err := r.admin().ValidateCreateTopics(r.ctx, 2, 1, nil, "t")
	r.ok(errors.Join(err, checked.Error()))
	r.code("metadata", r.describe("t").ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestAdminErrorsSayWhatToDo(t *testing.T) {
	r := newRig(t)
	created, _ := r.admin().CreateTopic(r.ctx, 1, 3, nil, "t")
	if !errors.Is(created.Err, kerr.InvalidReplicationFactor) || !strings.Contains(created.ErrMessage, "ask for fewer replicas") {
		t.Fatalf("%+v", created)
	}
	misspelt := r.tryCreateTopic("t", 1, "retension.ms=1")
	r.code("a misspelt config", misspelt.ErrorCode, kerr.InvalidConfig)
	r.equal("message", *misspelt.ErrorMessage, `topic t: unknown topic config "retension.ms"; did you mean retention.ms?`)
	r.code("a path for a name", r.tryCreateTopic("../t", 1).ErrorCode, kerr.InvalidTopicException)

	altered, err := r.admin().AlterBrokerConfigs(r.ctx, []kadm.AlterConfig{{Name: "num.partitions", Value: new("2")}}, 1)
	r.ok(err)
	if !strings.Contains(altered[0].ErrMessage, "--config") {
		t.Fatalf("%+v", altered)
	}
}

func TestConfigsApplyAtOnceAndSayWhereTheyComeFrom(t *testing.T) {
	r := newRig(t, "log.retention.hours=1")
	r.createTopic("t", 1, "segment.bytes=2048")
	described := func(name string) string {
		resources, err := r.admin().DescribeTopicConfigs(r.ctx, "t")
		r.ok(err)
		for _, c := range resources[0].Configs {
			if c.Key == name {
				return fmt.Sprint(c.MaybeValue(), " ", c.Source)
			}
		}
		return "absent"
	}
	r.equal("from the broker", described("retention.ms"), "3600000 STATIC_BROKER_CONFIG")
	r.equal("by default", described("cleanup.policy"), "delete DEFAULT_CONFIG")

	limit := []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("10")}}
	altered, err := r.admin().AlterTopicConfigs(r.ctx, limit, "t")
	r.ok(errors.Join(err, altered[0].Err))
	r.code("produce", r.produce("t", batchOf(nil, "v")).ErrorCode, kerr.MessageTooLarge)

	r.restart()
	r.equal("altered", described("max.message.bytes"), "10 DYNAMIC_TOPIC_CONFIG")
	r.equal("left alone", described("segment.bytes"), "2048 DYNAMIC_TOPIC_CONFIG")

	altered, err = r.admin().AlterTopicConfigsState(r.ctx, limit, "t")
	r.ok(errors.Join(err, altered[0].Err))
	r.equal("left out of a replacement", described("segment.bytes"), "1073741824 DEFAULT_CONFIG")
}

func TestDeletedRecordsStayDeleted(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.createTopic("keyed", 1, "cleanup.policy=compact")
	r.write("t", "a", "b", "c")
	deleteBelow := func(topic string, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
		return r.call(&kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{{
			Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}},
		}}}).(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0]
	}
	r.code("past the end", deleteBelow("t", 4).ErrorCode, kerr.OffsetOutOfRange)
	r.code("compacted", deleteBelow("keyed", 0).ErrorCode, kerr.PolicyViolation)
	r.equal("start", deleteBelow("t", 2).LowWatermark, 2)
	r.restart()
	r.equal("records", r.values("t"), "[c]")
	r.equal("start after deleting all", deleteBelow("t", -1).LowWatermark, 3)
}
