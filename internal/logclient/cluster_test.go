package logclient

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestEveryCallOutlastsAPassingError(t *testing.T) {
	for _, code := range []*kerr.Error{
		kerr.NotLeaderForPartition, kerr.LeaderNotAvailable, kerr.OffsetNotAvailable, kerr.FencedLeaderEpoch, kerr.UnknownLeaderEpoch,
		kerr.UnknownTopicOrPartition, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.RequestTimedOut, kerr.KafkaStorageError,
	} {
		t.Run(code.Message, func(t *testing.T) {
			f, ctx := newFake(t, nil), t.Context()
			through := func(key kmsg.Key, call func() error) {
				t.Helper()
				const times = 7 // More than franz-go allows an unknown topic.
				fault := f.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Topic: "t", Err: code, Count: times})
				if err := call(); err != nil || fault.Hits() != times {
					t.Fatalf("%s: after %d faults, got %v", key.Name(), fault.Hits(), err)
				}
			}
			through(kmsg.Produce, func() error { return produce(t, f.producer(), 0, 10) })
			log, read, scanned := f.snapshot(), 0, 0
			through(kmsg.ListOffsets, func() error { log = f.snapshot(); return nil })
			through(kmsg.ListOffsets, func() error { _, err := f.client.AtTime(ctx, log, time.Now()); return err })
			through(kmsg.OffsetForLeaderEpoch, func() error { _, err := f.client.EpochEnd(ctx, only, 0); return err })
			through(kmsg.Fetch, func() error { return f.client.ReadRange(ctx, log.Earliest(), log.Latest(), inOrder(&read)) })
			through(kmsg.Fetch, func() error { return f.client.Scanner(1).Scan(ctx, only, log.Earliest()[only], 10, inOrder(&scanned)) })
			if end := log.Partitions[only].End; end != 10 || read != 10 || scanned != 10 {
				t.Errorf("the log ends at %d, with %d records read and %d scanned; want 10", end, read, scanned)
			}
		})
	}
}

func TestASeedThatIsDownIsPassedOver(t *testing.T) {
	for name, fail := range map[string]func(*node){"killed": (*node).kill, "frozen": (*node).freeze} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, nil)
			seeds := f.ListenAddrs()[:2]
			fail(f.nodes[0])
			check(t, f.RemoveNode(0))
			f.client = f.dial(seeds...)
			check(t, produce(t, f.producer(), 0, 10))
			if end := f.snapshot().Partitions[only].End; end != 10 {
				t.Errorf("the log ends at %d; want 10", end)
			}
		})
	}
}

func TestProducersAndReadersLeaveALeaderThatIsLost(t *testing.T) {
	for name, fail := range map[string]func(*node){"killed": (*node).kill, "frozen": (*node).freeze} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, nil)
			// With this much patience, only hanging up gets a request away from a frozen broker.
			producer, err := f.client.Producer(t.Context(), "t", kgo.RequestTimeoutOverhead(15*time.Minute))
			check(t, err)
			defer producer.Close()
			check(t, produce(t, producer, 0, 10))

			var work errgroup.Group
			read, log, reading := 0, f.snapshot(), make(chan struct{}, 2)
			work.Go(func() error {
				return f.client.ReadRange(t.Context(), log.Earliest(), map[sdk.Partition]sdk.Position{only: {Offset: 20}}, func(batch sdk.SinkBatch) error {
					reading <- struct{}{}
					return inOrder(&read)(batch)
				})
			})
			<-reading
			fail(f.nodes[0])
			var acknowledged time.Time
			work.Go(func() error {
				defer func() { acknowledged = time.Now() }()
				return produce(t, producer, 10, 20)
			})
			<-time.After(1500 * time.Millisecond) // The cluster takes a while to notice, and the pauses grow meanwhile.
			check(t, f.RemoveNode(0))
			elected := time.Now()
			check(t, work.Wait())
			t.Logf("after the election, acknowledged in %s and read in %s", acknowledged.Sub(elected), time.Since(elected))
			if read != 20 {
				t.Errorf("read %d records; want 20", read)
			}
		})
	}
}

// answerWith has a node answer every request for metadata as the cluster does now.
func (f *fake) answerWith(node int32, topics ...string) {
	answer, err := metadataRequest(topics).RequestWith(f.t.Context(), f.client.Broker(int(node)))
	check(f.t, err)
	f.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		stale := *answer
		stale.Version = request.GetVersion()
		stale.Topics = slices.DeleteFunc(slices.Clone(stale.Topics), func(topic kmsg.MetadataResponseTopic) bool {
			return !slices.ContainsFunc(request.(*kmsg.MetadataRequest).Topics, func(asked kmsg.MetadataRequestTopic) bool {
				return asked.Topic != nil && *asked.Topic == *topic.Topic
			})
		})
		return &stale, nil, f.CurrentNode() == node
	})
}

func TestABrokerThatIsBehindIsNotBelieved(t *testing.T) {
	f, ctx := newFake(t, nil), t.Context()
	f.answerWith(0, "t", "new")
	check(t, f.MoveTopicPartition("t", 0, 1))
	check(t, f.client.GrowTopic(ctx, "t", 2))
	check(t, f.client.CreateTopic(ctx, "new", Topic{}))
	for range 20 {
		log, err := f.client.Snapshot(ctx, "t", "new")
		if want := f.PartitionInfo("t", 0).Epoch; err != nil || len(log.Partitions) < 3 || log.Partitions[only].Epoch != sdk.LeaderEpoch(want) {
			t.Fatalf("got %+v, %v; want the new partitions, and epoch %d", log, err, want)
		}
	}
	if _, err := f.client.Snapshot(ctx, "missing"); !errors.Is(err, ErrNoTopic) {
		t.Errorf("of a topic that no broker knows, got %v", err)
	}
}

func TestRivalsMakeAndGrowOneTopic(t *testing.T) {
	f, ctx := newFake(t, nil), t.Context()
	f.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.RequestTimedOut, Count: 2})
	f.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreatePartitions}, Err: kerr.RequestTimedOut, Count: 2})
	f.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.UnknownTopicOrPartition, Count: 3})
	var rivals errgroup.Group
	for range 5 {
		client := f.dial(f.ListenAddrs()...)
		rivals.Go(func() error {
			_, err := client.EnsureTopic(ctx, "new", Topic{Partitions: 2})
			err = errors.Join(err, client.EnsurePartitions(ctx, "new", 4))
			_, failure := client.TopicConfig(ctx, "new")
			return errors.Join(err, failure)
		})
	}
	check(t, rivals.Wait())
	if partitions, _, err := f.client.TopicShape(ctx, "new"); partitions != 4 {
		t.Errorf("got %d partitions, %v; want 4", partitions, err)
	}
}

func TestATruncationIsNoticedBeforeTheFirstRecord(t *testing.T) {
	f := newFake(t, nil)
	producer := f.producer()
	check(t, produce(t, producer, 0, 5))
	first := f.snapshot().Partitions[only]
	check(t, f.MoveTopicPartition("t", 0, 1))
	check(t, produce(t, producer, 5, 20))

	// It read up to 10 in an epoch that the log now leaves at 5.
	from := map[sdk.Partition]sdk.Position{only: {TopicID: first.TopicID, Offset: 10, Epoch: first.Epoch}}
	err := f.client.ReadRange(t.Context(), from, f.snapshot().Latest(), func(sdk.SinkBatch) error { return errors.New("it read on") })
	if _, noticed := errors.AsType[*kgo.ErrDataLoss](err); !noticed {
		t.Errorf("got %v", err)
	}
}

// hideFrom has fetches at or past an offset return nothing, though the log goes on to end.
func (f *fake) hideFrom(offset, end int64) (hidden *atomic.Int64) {
	hidden = new(atomic.Int64)
	f.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		fetch := request.(*kmsg.FetchRequest)
		if len(fetch.Topics) > 0 && fetch.Topics[0].Partitions[0].FetchOffset < offset {
			return nil, nil, false
		}
		time.Sleep(20 * time.Millisecond) // SleepControl can deadlock a fake that is closing.
		response := fetch.ResponseKind().(*kmsg.FetchResponse)
		for _, topic := range fetch.Topics {
			empty := kmsg.NewFetchResponseTopicPartition()
			empty.HighWatermark, empty.LastStableOffset, empty.LogStartOffset = end, end, 0
			response.Topics = append(response.Topics, kmsg.FetchResponseTopic{TopicID: topic.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{empty}})
		}
		if fetch.MaxWaitMillis != int32(longPoll.Milliseconds()) { // A look, and not the consumer's own fetch.
			hidden.Add(1)
		}
		return response, nil, true
	})
	return hidden
}

func TestAnEndWithNoBatchesIsAHoleOnlyInACompactedTopic(t *testing.T) {
	for policy, want := range map[string]sdk.Offset{"compact": 20, "delete": 10} {
		t.Run(policy, func(t *testing.T) {
			f := newFake(t, map[string]string{"cleanup.policy": policy})
			check(t, produce(t, f.producer(), 0, 20))
			log, looks := f.snapshot(), f.hideFrom(10, 20)
			at := log.Partitions[only].At(10)
			reader, err := f.client.Read(map[sdk.Partition]sdk.Position{only: at}, DefaultFetchBytes)
			check(t, err)
			defer reader.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			for at.Offset == 10 && looks.Load() < 2 {
				check(t, ctx.Err())
				check(t, reader.Poll(ctx, func(batch sdk.SinkBatch) error { at = batch.To; return nil }))
			}
			if at.Offset != want {
				t.Errorf("the reader is at %d; want %d", at.Offset, want)
			}
		})
	}
}
