package broker

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

// recordAt builds a batch of one record. An empty value is a tombstone.
func recordAt(timestamp int64, key, value string) batch.Batch {
	var w batch.Builder
	w.Add(timestamp, []byte(key), append([]byte(nil), value...))
	return w.Build()
}

func TestLongPollWaitsForMinBytes(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	req := fetchRequest("t", 0, 0)
	req.MinBytes = 500
	w := r.park(req)
	r.write("t", "small", strings.Repeat("x", 500))
	r.equal("records", len(r.decode(fetchedFrom(w.receive(req)).RecordBatches)), 2)

	req = fetchRequest("t", 0, time.Millisecond)
	req.MinBytes = 1 << 20
	r.equal("records once the wait is over", len(r.decode(fetchedFrom(r.call(req)).RecordBatches)), 2)
}

func TestFetchKeepsToItsLimitsButAlwaysMakesProgress(t *testing.T) {
	r := newRig(t)
	r.createTopic("a", 1)
	r.createTopic("b", 1)
	value := strings.Repeat("x", 1000)
	r.write("a", value, value, value)
	r.write("b", value, value, value)
	size := int32(len(batchOf(nil, value)))

	for _, c := range []struct {
		total, each int32
		want        string
	}{{1, 1, "[1 0]"}, {10 * size, 2 * size, "[2 2]"}, {4 * size, 10 * size, "[3 1]"}, {-1, -1, "[1 0]"}} {
		req := fetchRequest("a", 0, 0)
		req.Topics = append(req.Topics, fetchRequest("b", 0, 0).Topics...)
		req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes, req.Topics[1].Partitions[0].PartitionMaxBytes = c.total, c.each, c.each
		var got []int
		for _, topic := range r.call(req).(*kmsg.FetchResponse).Topics {
			got = append(got, len(topic.Partitions[0].RecordBatches)/int(size))
		}
		r.equal(fmt.Sprint("batches under ", c), got, c.want)
	}
}

func TestMinBytesIsMetByRecordsInLaterSegments(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1, "segment.bytes=1024")
	value := strings.Repeat("x", 900)
	r.write("t", value, value, value)
	req := fetchRequest("t", 0, time.Hour)
	req.MinBytes = 2000
	r.code("fetch", fetchedFrom(r.call(req)).ErrorCode, nil)
}

func TestFetchOutsideTheLogIsAnsweredAtOnce(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.write("t", "v")
	for _, offset := range []int64{-1, 2} {
		r.code("fetch", fetchedFrom(r.call(fetchRequest("t", offset, time.Hour))).ErrorCode, kerr.OffsetOutOfRange)
	}
	session := fetchRequest("t", 0, time.Hour)
	session.SessionID, session.SessionEpoch = 7, 1
	r.code("a session", r.call(session).(*kmsg.FetchResponse).ErrorCode, kerr.FetchSessionIDNotFound)
}

func TestRecreatedTopicIsEmptyAndHasANewID(t *testing.T) {
	r := newRig(t)
	byID := fetchRequest("", 1, 0)
	byID.Version, byID.Topics[0].TopicID = 13, r.createTopic("t", 1)
	r.write("t", "old")
	w := r.park(byID)

	r.deleteTopic("t")
	r.code("the parked fetch", fetchedFrom(w.receive(byID)).ErrorCode, kerr.UnknownTopicID)
	r.createTopic("t", 1)
	r.code("the old id", fetchedFrom(r.call(byID)).ErrorCode, kerr.UnknownTopicID)
	r.write("t", "new")
	r.restart()
	r.equal("records", r.values("t"), "[new]")
}

func TestEachStartBeginsALeaderEpoch(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.write("t", "a", "b")
	r.restart()
	r.restart()
	r.write("t", "c")
	r.restart()

	for epoch, want := range map[int32]error{2: kerr.FencedLeaderEpoch, 3: nil, 4: kerr.UnknownLeaderEpoch} {
		fetch, list := fetchRequest("t", 0, 0), listOffsetsRequest("t", -1)
		fetch.Topics[0].Partitions[0].CurrentLeaderEpoch, list.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch, epoch
		r.code("fetch", fetchedFrom(r.call(fetch)).ErrorCode, want)
		r.code("list", r.call(list).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0].ErrorCode, want)
	}
	for epoch, want := range map[int32]int64{-1: -1, 0: 2, 1: 2, 2: 3, 3: 3, 4: -1} {
		got := r.call(&kmsg.OffsetForLeaderEpochRequest{Version: 4, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
			Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: 3, LeaderEpoch: epoch}},
		}}}).(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0]
		r.equal(fmt.Sprint("end of epoch ", epoch), got.EndOffset, want)
	}
	r.equal("epochs of earliest and latest", []int32{r.listOffset("t", -2).LeaderEpoch, r.listOffset("t", -1).LeaderEpoch}, "[0 3]")
}

func TestOffsetsAreFoundByTime(t *testing.T) {
	r := newRig(t, "log.retention.ms=-1")
	r.createTopic("t", 1, "segment.bytes=1024")
	r.equal("greatest timestamp of nothing", r.listOffset("t", -3).Offset, -1)
	for _, timestamp := range []int64{100, 300, 200, 900, 400} {
		r.produce("t", recordAt(timestamp, "k", strings.Repeat("x", 400)))
	}
	for asked, want := range map[int64]string{
		-2: "0 -1", -1: "5 -1", -3: "3 900", 0: "0 100", 101: "1 300", 300: "1 300", 400: "3 900", 901: "-1 -1",
	} {
		got := r.listOffset("t", asked)
		r.code("ListOffsets", got.ErrorCode, nil)
		r.equal(fmt.Sprint("offset and timestamp for ", asked), fmt.Sprint(got.Offset, got.Timestamp), want)
	}
	after, err := r.admin().ListOffsetsAfterMilli(r.ctx, 101, "t")
	r.ok(err)
	r.equal("through kadm", after["t"][0].Offset, 1)
}

func TestRetentionRemovesOldRecordsButNotTheirProducer(t *testing.T) {
	r := newRig(t, "log.retention.check.interval.ms=5")
	r.createTopic("t", 1, "retention.ms=1")
	producer := r.newProducer()
	first := batchOf(producer, "a", "b")
	r.produce("t", first)
	r.eventually("the records expire", func() bool { return r.listOffset("t", -2).Offset == 2 })
	r.code("fetch", r.fetch("t", 0).ErrorCode, kerr.OffsetOutOfRange)

	r.restart()
	r.equal("offset of a retry", r.produce("t", first).BaseOffset, 0)
	r.equal("offset of the next", r.produce("t", batchOf(producer, "c")).BaseOffset, 2)
}

func TestRetentionBySizeKeepsTheNewest(t *testing.T) {
	r := newRig(t, "log.retention.check.interval.ms=5", "log.segment.bytes=1024", "log.retention.bytes=2500")
	r.createTopic("t", 1)
	r.write("t", slices.Repeat([]string{strings.Repeat("x", 900)}, 10)...)
	r.eventually("the log is cut down", func() bool { return r.listOffset("t", -2).Offset == 7 })
	r.equal("records left", len(r.values("t")), 3)
}

func TestCompactionKeepsTheLastValueOfEachKey(t *testing.T) {
	r := newRig(t, "log.retention.check.interval.ms=5")
	r.createTopic("t", 1, "cleanup.policy=compact", "segment.bytes=1024", "min.cleanable.dirty.ratio=0", "retention.ms=1")
	now := time.Now().UnixMilli()
	for i := range 30 {
		r.produce("t", recordAt(now, fmt.Sprint(i%3), fmt.Sprint(i)))
	}
	filler := strings.Repeat("x", 1000) // closes the segment before it
	r.produce("t", recordAt(now, "filler", filler))

	want := []string{"27", "28", "29", filler}
	r.eventually("the log is compacted", func() bool { return slices.Equal(r.values("t"), want) })
	r.restart()
	r.equal("offset of the first record left", r.consume("t", 4)[0].Offset, 27)
}

func TestBackfilledRecordsAreKeptFromWhenTheyArrive(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.produce("t", recordAt(time.Now().AddDate(0, 0, -8).UnixMilli(), "k", "old"))
	r.restart()
	r.equal("records", r.values("t"), []string{"old"})
}

func TestAStopAppliesRetentionUnlessAllIsKept(t *testing.T) {
	r := newRig(t, "log.retention.ms=-1")
	r.createTopic("t", 1)
	r.write("t", "v")
	r.stop()

	r.cfg.KeepAll, r.cfg.Settings = true, pairs([]string{"log.retention.ms=0", "log.retention.check.interval.ms=1"})
	r.start()
	r.restart()
	r.equal("records with KeepAll", r.values("t"), []string{"v"})

	r.cfg.KeepAll, r.cfg.Settings = false, pairs([]string{"log.retention.ms=0"})
	r.restart()
	r.equal("records before the first cleaning", r.values("t"), []string{"v"})
	r.restart()
	r.equal("the start after a stop", r.listOffset("t", -2).Offset, 1)
}
