package logclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/plugins/sdk"
)

// scanned is a broker with a topic t, and a client that counts its fetches.
type scanned struct {
	t              *testing.T
	config         broker.Config
	broker         *broker.Broker
	client         *Client
	fetches, bytes atomic.Int64
}

func newScanned(t *testing.T, topic Topic) *scanned {
	s := &scanned{t: t, config: broker.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", NoFsync: true,
		Settings: map[string]string{"log.retention.check.interval.ms": "20"},
	}}
	s.start()
	t.Cleanup(func() { check(t, s.broker.Close()) })
	s.config.Listen = s.broker.Addr()
	var err error
	s.client, err = newClient([]string{s.broker.Addr()}, newLinks(Access{}), kgo.WithHooks(s), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(t, err)
	t.Cleanup(s.client.Close)
	check(t, s.client.CreateTopic(t.Context(), "t", topic))
	return s
}

func (s *scanned) start() {
	var err error
	s.broker, err = broker.Start(s.t.Context(), s.config)
	check(s.t, err)
}

func (s *scanned) OnBrokerRead(_ kgo.BrokerMetadata, key int16, bytes int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		s.fetches.Add(1)
		s.bytes.Add(int64(bytes))
	}
}

const valueBytes = 500

func valueAt(partition int32, offset sdk.Offset) string {
	return fmt.Sprintf("%d:%0*d", partition, valueBytes, offset)
}

// fill writes count records to an empty partition, in batches of ten.
func (s *scanned) fill(partition int32, count sdk.Offset, key func(sdk.Offset) string) {
	var records []*kgo.Record
	for offset := range count {
		records = append(records, &kgo.Record{Topic: "t", Partition: partition, Key: []byte(key(offset)), Value: []byte(valueAt(partition, offset))})
	}
	for batch := range slices.Chunk(records, 10) {
		check(s.t, s.client.ProduceSync(s.t.Context(), batch...).FirstErr())
	}
}

func distinct(offset sdk.Offset) string { return fmt.Sprint(offset) }

func (s *scanned) topicID() sdk.TopicID {
	snapshot, err := s.client.Snapshot(s.t.Context(), "t")
	check(s.t, err)
	return snapshot.Partitions[sdk.Partition{Topic: "t"}].TopicID
}

// scan returns the offsets of the records in a range, and holds its batches to
// what Scan promises.
func (s *scanned) scan(scanner *Scanner, id sdk.TopicID, partition int32, from, to sdk.Offset) (offsets []sdk.Offset, err error) {
	at := sdk.Position{TopicID: id, Offset: from, Epoch: sdk.NoEpoch}
	err = scanner.Scan(s.t.Context(), sdk.Partition{Topic: "t", Index: partition}, at, to, func(batch sdk.SinkBatch) error {
		if batch.From != at || batch.To.Offset <= at.Offset {
			return fmt.Errorf("after %v came a batch from %v to %v", at, batch.From, batch.To)
		}
		for _, record := range batch.Records {
			if record.Offset < at.Offset || record.Offset >= batch.To.Offset || string(record.Value) != valueAt(partition, record.Offset) {
				return fmt.Errorf("the batch from %v to %v has %.12q at offset %d", at, batch.To, record.Value, record.Offset)
			}
			offsets = append(offsets, record.Offset)
		}
		at = batch.To
		return nil
	})
	if err == nil && (at.Offset != to || (at.Epoch == sdk.NoEpoch) != (len(offsets) == 0)) {
		err = fmt.Errorf("a scan of %d records up to %d ended at %v", len(offsets), to, at)
	}
	return offsets, err
}

func sequence(from, to sdk.Offset) (offsets []sdk.Offset) {
	for offset := from; offset < to; offset++ {
		offsets = append(offsets, offset)
	}
	return offsets
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnyRangesInAnyOrderAreScannedExactlyWithinTheBudget(t *testing.T) {
	s := newScanned(t, Topic{Partitions: 6})
	for partition := range int32(6) {
		s.fill(partition, 300, distinct)
	}
	id := s.topicID()
	rapid.Check(t, func(t *rapid.T) {
		fetchBytes := rapid.Int32Range(1, 100_000).Draw(t, "fetch bytes")
		scanner := s.client.Scanner(fetchBytes)
		for range 12 {
			partition, from := rapid.Int32Range(0, 5).Draw(t, "partition"), rapid.Int64Range(0, 300).Draw(t, "from")
			to := sdk.Offset(rapid.Int64Range(from, 300).Draw(t, "to"))
			got, err := s.scan(scanner, id, partition, sdk.Offset(from), to)
			if err != nil || !slices.Equal(got, sequence(sdk.Offset(from), to)) {
				t.Fatalf("got %v, %v", got, err)
			}
			var kept int64
			for _, held := range scanner.ahead {
				kept += int64(len(held.records)) * valueBytes
			}
			if kept > keptFetches*int64(fetchBytes) {
				t.Fatalf("the scanner keeps %d bytes", kept)
			}
		}
	})
}

func TestSmallRangesShareFetchesAndHolesAreNotFetched(t *testing.T) {
	const records = 4000
	s := newScanned(t, Topic{Partitions: 2})
	s.fill(0, records, distinct)
	s.fill(1, records, distinct)
	id := s.topicID()
	scanEvery := func(stride sdk.Offset) (fetches, bytes int64) {
		scanner := s.client.Scanner(DefaultFetchBytes)
		for from := sdk.Offset(0); from < records; from += stride {
			for partition := range int32(2) {
				_, err := s.scan(scanner, id, partition, from, from+2)
				check(t, err)
			}
		}
		return s.fetches.Swap(0), s.bytes.Swap(0)
	}
	const logBytes = 2 * records * valueBytes
	if fetches, bytes := scanEvery(2); fetches > 20 || bytes > logBytes*11/10 {
		t.Errorf("%d adjacent ranges of a log of %d bytes took %d fetches and %d bytes", records, logBytes, fetches, bytes)
	}
	if fetches, bytes := scanEvery(500); bytes > logBytes/10 {
		t.Errorf("16 distant ranges of a log of %d bytes took %d fetches and %d bytes", logBytes, fetches, bytes)
	}
}

func TestARangeThatCompactionEmptiedIsScannedAsEmpty(t *testing.T) {
	s := newScanned(t, Topic{Config: map[string]string{"cleanup.policy": "compact", "segment.bytes": "1024", "min.cleanable.dirty.ratio": "0"}})
	s.fill(0, 100, func(offset sdk.Offset) string {
		if offset >= 10 && offset < 60 {
			return "repeated"
		}
		return distinct(offset)
	})
	id, want := s.topicID(), append(sequence(0, 10), sequence(59, 100)...)
	for poll, giveUp := time.Tick(10*time.Millisecond), time.After(time.Minute); ; {
		got, err := s.scan(s.client.Scanner(DefaultFetchBytes), id, 0, 0, 100)
		if check(t, err); slices.Equal(got, want) {
			break
		}
		select {
		case <-poll:
		case <-giveUp:
			t.Fatalf("the log still holds %v", got)
		}
	}
	for _, scanner := range []*Scanner{s.client.Scanner(1), s.client.Scanner(DefaultFetchBytes)} {
		for r, want := range map[[2]sdk.Offset][]sdk.Offset{{5, 20}: sequence(5, 10), {20, 40}: nil, {40, 62}: sequence(59, 62)} {
			if got, err := s.scan(scanner, id, 0, r[0], r[1]); err != nil || !slices.Equal(got, want) {
				t.Errorf("range %v: got %v, %v; want %v", r, got, err, want)
			}
		}
	}
}

func TestAScanFailsWhereTheRecordsAreGone(t *testing.T) {
	s := newScanned(t, Topic{})
	s.fill(0, 100, distinct)
	id, scanner := s.topicID(), s.client.Scanner(1)
	_, err := s.scan(scanner, id, 0, 0, 1)
	check(t, err)

	_, err = s.client.Admin.DeleteRecords(t.Context(), kadm.Offsets{"t": {0: {Topic: "t", At: 55}}})
	check(t, err)
	if _, err := s.scan(scanner, id, 0, 52, 60); err == nil || !strings.Contains(err.Error(), "no longer has offset 52") {
		t.Errorf("past retention, got %v", err)
	}

	_, err = s.client.Admin.DeleteTopic(t.Context(), "t")
	check(t, err)
	check(t, s.client.CreateTopic(t.Context(), "t", Topic{}))
	if _, err := s.scan(scanner, id, 0, 60, 70); !errors.Is(err, errRecreated) {
		t.Errorf("in a new topic, got %v", err)
	}
}

func TestAScanOutlastsABrokersRestartAndEndsWithItsContext(t *testing.T) {
	s := newScanned(t, Topic{})
	s.fill(0, 100, distinct)
	id, scanner := s.topicID(), s.client.Scanner(1)
	_, err := s.scan(scanner, id, 0, 0, 10)
	check(t, err)
	check(t, s.broker.Close())

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := scanner.Scan(ctx, sdk.Partition{Topic: "t"}, sdk.Position{TopicID: id, Offset: 90}, 100, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with no broker, got %v", err)
	}

	outcome := make(chan error)
	go func() {
		_, err := s.scan(scanner, id, 0, 50, 100)
		outcome <- err
	}()
	s.start()
	check(t, <-outcome)
}
