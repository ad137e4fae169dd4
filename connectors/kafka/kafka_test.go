package kafka

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestMirroringLogchute(t *testing.T) { mirrorFrom(t, startBroker(t)) }

// mirrorFrom runs the scenarios that any cluster can play.
func mirrorFrom(t *testing.T, address string) {
	t.Run("conforms", func(t *testing.T) { conform(t, address) })
	for name, scenario := range map[string]func(*testing.T, *upstream){
		"keeps every part of a record":      keepsRecords,
		"starts at a time":                  startsAtATime,
		"stops before a record too large":   stopsBeforeALargeRecord,
		"decompresses a ration at a time":   rationsDecompression,
		"stops where records were removed":  stopsAtRemovedRecords,
		"stops at a topic made again":       stopsAtANewTopic,
		"finds new partitions, and no more": findsPartitions,
	} {
		t.Run(name, func(t *testing.T) { scenario(t, newUpstream(t, address, 1)) })
	}
}

func keepsRecords(t *testing.T, u *upstream) {
	at := time.UnixMilli(time.Now().UnixMilli() - 60_000)
	want := []sdk.Record{
		{Key: []byte("k"), Value: []byte("\x00\xff"), Timestamp: at, Headers: []sdk.Header{{Key: "h", Value: []byte("1")}, {Key: "h"}}},
		{Key: []byte("tombstone"), Timestamp: at.Add(-time.Second)},
		{Key: []byte{}, Value: []byte{}, Timestamp: at},
		{Value: []byte("no key"), Timestamp: at},
	}
	producer := u.producer()
	for i, record := range want {
		original := &kgo.Record{Key: record.Key, Value: record.Value, Timestamp: record.Timestamp}
		for _, header := range record.Headers {
			original.Headers = append(original.Headers, kgo.RecordHeader(header))
		}
		check(t, producer.ProduceSync(t.Context(), original).FirstErr())
		want[i].Headers = append(want[i].Headers, sdk.Header{Key: "origin", Value: fmt.Appendf(nil, "%s:0:%d", u.topic, i)})
	}
	batches, err := u.mirror(settings{"origin_header": "origin"})
	if check(t, err); len(batches) != 1 || !reflect.DeepEqual(batches[0].Records, want) {
		t.Errorf("mirrored %+v; want %+v", batches, want)
	}
}

func startsAtATime(t *testing.T, u *upstream) {
	producer, now := u.producer(), time.Now().Truncate(time.Second)
	for i, value := range []string{"a", "b", "c"} {
		check(t, producer.ProduceSync(t.Context(), &kgo.Record{Value: []byte(value), Timestamp: now.Add(time.Duration(i-3) * time.Minute)}).FirstErr())
	}
	u.wantMirrored(settings{"start": now.Add(-2 * time.Minute)}, "bc", 3)
	u.position = nil
	u.wantMirrored(settings{"start": now}, "", 3)
	u.produce(producer, "d")
	u.wantMirrored(settings{"start": now.Add(time.Hour)}, "d", 4)
}

func stopsBeforeALargeRecord(t *testing.T, u *upstream) {
	// They share a batch, in the middle of which the position must fall.
	u.produce(u.producer(kgo.ProducerLinger(200*time.Millisecond)), "a", "b", strings.Repeat("x", topicTakes+1), "c")
	for _, want := range []string{"ab", ""} {
		batches, err := u.mirror(nil)
		tooLarge, ok := errors.AsType[*sdk.RecordTooLargeError](err)
		if !ok || !strings.HasPrefix(tooLarge.Where, "offset 2 of") || joined(batches) != want || u.offset(u.position) != 2 {
			t.Errorf("mirrored %q up to %s, and then %v; want %q, and a stop at offset 2", joined(batches), u.position, err, want)
		}
	}
}

func rationsDecompression(t *testing.T, u *upstream) {
	const records, size = 40, 512 << 10
	u.produce(u.producer(kgo.ProducerBatchCompression(kgo.ZstdCompression())), slices.Repeat([]string{strings.Repeat("x", size)}, records)...)
	batches, err := u.mirror(nil)
	check(t, err)
	var read int64
	for _, batch := range batches {
		if read += int64(len(batch.Records)); len(batch.Records)*size > decodedBytes+size || u.offset(batch.Position) != read {
			t.Errorf("a batch of %d records, which makes %d, ends at %s", len(batch.Records), read, batch.Position)
		}
	}
	if read != records {
		t.Errorf("mirrored %d records; want %d", read, records)
	}
}

func (u *upstream) wantGap(want string) {
	u.t.Helper()
	if _, err := u.mirror(nil); !sdk.IsPermanent(err) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "on_gap") {
		u.t.Errorf("the mirror ended with %v; want a stop that says %q", err, want)
	}
}

func stopsAtRemovedRecords(t *testing.T, u *upstream) {
	producer := u.producer()
	u.produce(producer, "a")
	u.wantMirrored(nil, "a", 1)
	u.produce(producer, "b", "c", "d")
	removed, err := u.admin.DeleteRecords(t.Context(), kadm.OffsetsList{{Topic: u.topic, At: 3}}.Offsets())
	check(t, errors.Join(err, removed.Error()))
	u.wantGap("offsets 1 to 2 were removed")
	u.wantMirrored(settings{"on_gap": "skip"}, "d", 4)
}

func stopsAtANewTopic(t *testing.T, u *upstream) {
	u.produce(u.producer(), "a")
	u.wantMirrored(nil, "a", 1)
	_, err := u.admin.DeleteTopic(t.Context(), u.topic)
	check(t, err)
	u.eventually(func() error {
		if _, err := u.mirror(nil); err == nil || sdk.IsPermanent(err) || !strings.Contains(err.Error(), "no such topic") {
			return fmt.Errorf("with no topic, the mirror ended with %w", err)
		}
		return nil
	})
	u.create(1)
	u.produce(u.producer(), "b", "c")
	u.wantGap("deleted and made again")
	u.wantMirrored(settings{"on_gap": "skip"}, "bc", 2)
}

func findsPartitions(t *testing.T, u *upstream) {
	missing := u.topic + "-missing"
	source := u.source(settings{"topics": []string{missing, u.topic}})
	await := func(ids ...string) {
		u.eventually(func() error {
			splits, err := source.Splits(t.Context())
			if err == nil && !slices.EqualFunc(splits, ids, func(split sdk.Split, id string) bool { return split.ID == id }) {
				err = fmt.Errorf("the splits are %v; want %q", splits, ids)
			}
			return err
		})
	}
	await(missing+"/0", u.topic+"/0")
	_, err := u.admin.UpdatePartitions(t.Context(), 2, u.topic)
	check(t, err)
	await(missing+"/0", u.topic+"/0", u.topic+"/1")
	topics, err := u.admin.ListTopics(t.Context())
	if check(t, err); topics.Has(missing) {
		t.Error("asking about a topic created it")
	}
}

func TestALogThatWentBackIsAGap(t *testing.T) {
	stored := position{TopicID: "t", Offset: 50, Epoch: 3}
	for _, test := range []struct {
		log  extent
		from int64
		gap  string
	}{
		{extent{position{TopicID: "t", Offset: 90, Epoch: 5}, 50, 50}, 50, ""},
		{extent{position{Offset: 50, Epoch: -1}, 0, -1}, 50, ""},
		{extent{position{TopicID: "t", Offset: 90, Epoch: 5}, 0, 40}, 40, "truncated to 40"},
		{extent{position{TopicID: "t", Offset: 45, Epoch: 3}, 0, -1}, 45, "now ends at 45"},
		{extent{position{TopicID: "t", Offset: 90, Epoch: 2}, 0, -1}, 50, "from a backup"},
	} {
		if from, gap := test.log.resume(stored); from != test.from || !strings.Contains(gap, test.gap) || test.gap == "" && gap != "" {
			t.Errorf("%+v goes on from %d, with the gap %q; want %d and %q", test.log, from, gap, test.from, test.gap)
		}
	}
}

func FuzzDecodePosition(f *testing.F) {
	for _, seed := range []string{`{"version":1,"topic_id":"t","offset":5,"epoch":-1}`, `{"version":2,"offset":"5"}`, `{"version":1,"offset":-1}`, `{}`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		p, err := decodePosition(stored)
		if err != nil {
			return
		}
		if again, err := decodePosition(p.encode()); err != nil || again != p || p.Version != positionVersion || p.Offset < 0 {
			t.Fatalf("took %+v, which comes back as %+v, %v", p, again, err)
		}
	})
}
