package connect_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

func delivering(delivery sdk.Delivery, source sdk.Source, local bool) *spec.Pipeline {
	pipeline := sourcePipeline(source, local)
	pipeline.Sources[0].Delivery = delivery
	return pipeline
}

// leaveOpen writes records in a transaction, and returns the means to end it. It
// does not time out while a test can run.
func (c *cluster) leaveOpen(id string, records ...*kgo.Record) (end func(kgo.TransactionEndTry) error) {
	producer := must[*logclient.Producer](c.t)(c.client.Producer(c.t.Context(), "t", kgo.TransactionalID(id), kgo.TransactionTimeout(15*time.Minute)))
	c.t.Cleanup(producer.Close)
	check(c.t, producer.BeginTransaction())
	check(c.t, producer.ProduceSync(c.t.Context(), records...).FirstErr())
	return func(try kgo.TransactionEndTry) error { return producer.EndTransaction(c.t.Context(), try) }
}

// onlyPosition returns the key of the one split's position, and its transactional id.
func (c *cluster) onlyPosition() (key []byte, id string) {
	for partition, records := range c.records("p.in.positions") {
		if len(records) > 0 {
			key, id = records[0].Key, fmt.Sprint("p.in.", partition)
		}
	}
	if worker := strings.Fields(string(key))[1]; worker != "*" {
		id = "p.in." + worker
	}
	return key, id
}

func TestWhatAFailureBetweenRecordsAndPositionCosts(t *testing.T) {
	all := numbered(0, 10)
	for _, test := range []struct {
		delivery sdk.Delivery
		refused  string
		want     []string
	}{
		{sdk.ExactlyOnce, "p.in.positions", all},
		{sdk.ExactlyOnce, "t", all},
		{sdk.AtLeastOnce, "p.in.positions", slices.Concat(all, all)},
		{sdk.AtLeastOnce, "t", all},
		{sdk.AtMostOnce, "p.in.positions", all},
		{sdk.AtMostOnce, "t", nil},
	} {
		t.Run(fmt.Sprint(test.delivery, " ", test.refused), func(t *testing.T) {
			c, fake := newFakeCluster(t)
			pipeline := delivering(test.delivery, (&memorySource{}).add("a", all...), true)
			fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: test.refused, Err: kerr.TopicAuthorizationFailed, Count: 1})
			c.mustOnce(pipeline)
			wantEach(t, c.values("t"), test.want)
		})
	}
}

func TestDeadLettersCommitWithThePosition(t *testing.T) {
	c, fake := newFakeCluster(t)
	pipeline := delivering(sdk.ExactlyOnce, (&memorySource{endless: true}).add("a", `{"id":1}`, `{}`), true)
	pipeline.Sources[0].Key = sdk.FieldPath{"id"}
	pipeline.Topics = map[string]spec.Topic{"t": {Config: map[string]string{"cleanup.policy": "compact"}}}
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "p.in.positions", Err: kerr.TopicAuthorizationFailed, Count: 1})
	c.mustOnce(pipeline)
	wantEach(t, c.values("t"), []string{`{"id":1}`})
	wantEach(t, c.values("p.in.dead"), []string{`{}`})
	if end := c.bounds("p.in.dead").End; end < 4 {
		t.Errorf("the dead letters end at %d; want an aborted letter, a committed one and their markers", end)
	}
}

func TestDeletingASourcesDeadLettersCostsNoRecord(t *testing.T) {
	for _, delivery := range []sdk.Delivery{sdk.ExactlyOnce, sdk.AtLeastOnce, sdk.AtMostOnce} {
		t.Run(fmt.Sprint(delivery), func(t *testing.T) {
			c, source := newCluster(t), (&memorySource{endless: true}).add("a", `{"id":1}`, `{"old":1}`)
			pipeline := delivering(delivery, source, true)
			pipeline.Sources[0].Key = sdk.FieldPath{"id"}
			pipeline.Topics = map[string]spec.Topic{"t": {Config: map[string]string{"cleanup.policy": "compact"}}}
			runtime := c.startWorker(pipeline)
			eventually(t, "the first are read", func() bool { return runtime.Status().Sources[0].Read == 2 })
			_, err := c.client.Admin.DeleteTopic(t.Context(), "p.in.dead")
			check(t, err)

			source.add("a", `{"id":2}`, `{"new":1}`)
			eventually(t, "the rest are read", func() bool { return len(c.values("t")) >= 2 })
			check(t, runtime.Close())
			wantEach(t, c.values("t"), []string{`{"id":1}`, `{"id":2}`})
			wantEach(t, c.values("p.in.dead"), []string{`{"new":1}`})
		})
	}
}

func TestANewOwnerFencesTheOldAndAbortsWhatItLeftOpen(t *testing.T) {
	for name, local := range map[string]bool{"local": true, "shared": false} {
		t.Run(name, func(t *testing.T) {
			c, source := newCluster(t), (&memorySource{}).add("a", numbered(0, 10)...)
			pipeline := delivering(sdk.ExactlyOnce, source, local)
			c.mustOnce(pipeline)
			key, id := c.onlyPosition()
			source.add("a", numbered(10, 20)...)
			end := c.leaveOpen(id, &kgo.Record{Value: []byte("v000010")}, &kgo.Record{Topic: "p.in.positions", Key: key, Value: []byte("11")})

			c.mustOnce(pipeline)
			if end(kgo.TryCommit) == nil {
				t.Error("the old owner could commit")
			}
			wantEach(t, c.values("t"), numbered(0, 20))
		})
	}
}

func TestAnOwnerThatIsFencedStartsOverFromItsRivalsPosition(t *testing.T) {
	c, source := newCluster(t), (&memorySource{endless: true}).add("a", numbered(0, 10)...)
	runtime := c.startWorker(delivering(sdk.ExactlyOnce, source, false))
	eventually(t, "the first are read", func() bool { return runtime.Status().Sources[0].Read == 10 })
	key, id := c.onlyPosition()
	end := c.leaveOpen(id, &kgo.Record{Value: []byte("v000010")}, &kgo.Record{Topic: "p.in.positions", Key: key, Value: []byte("11")})
	check(t, end(kgo.TryCommit))

	source.add("a", numbered(10, 20)...)
	eventually(t, "the rest are read", func() bool { return len(c.values("t")) >= 20 })
	check(t, runtime.Close())
	wantEach(t, c.values("t"), numbered(0, 20))
}

func TestAPositionBehindAnotherWorkersOpenTransactionIsNotMissed(t *testing.T) {
	c, source := newCluster(t), (&memorySource{endless: true}).add("a", numbered(0, 10)...)
	pipeline := delivering(sdk.ExactlyOnce, source, true)
	first := c.start(c.connectConfig(pipeline))
	eventually(t, "the first are read", func() bool { return first.Status().Sources[0].Read == 10 })
	end := c.leaveOpen("p.in.other", &kgo.Record{Topic: "p.in.positions", Key: []byte("1 other a"), Value: []byte("1")})
	source.add("a", numbered(10, 20)...)
	eventually(t, "the rest are read", func() bool { return first.Status().Sources[0].Read == 20 })
	check(t, first.Close())

	cfg := c.connectConfig(pipeline)
	cfg.Once = true
	second := c.start(cfg)
	select { // A run that took the stable offset for the end would be done by now.
	case <-second.Done():
	case <-time.After(time.Second):
	}
	check(t, end(kgo.TryAbort))
	must[connect.Status](t)(c.finish(second))
	wantEach(t, c.values("t"), numbered(0, 20))
}

func TestOnceLandsItsRecordsFromBehindAnOpenTransaction(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.createTopic(1, nil)
	end := c.leaveOpen("other", &kgo.Record{Value: []byte("aborted")})
	pipeline := delivering(sdk.ExactlyOnce, (&memorySource{}).add("a", numbered(0, 10)...), true)
	pipeline.Sinks = sinkPipeline(sink).Sinks
	cfg := c.connectConfig(pipeline)
	cfg.Once = true
	runtime := c.start(cfg)
	eventually(t, "all are read", func() bool { return runtime.Status().Sources[0].Read == 10 })
	select {
	case <-runtime.Done():
	case <-time.After(time.Second):
	}
	check(t, end(kgo.TryAbort))
	must[connect.Status](t)(c.finish(runtime))
	wantEach(t, sink.landed(), numbered(0, 10))
}

func TestPositionsResumeWhicheverDeliveryStoredThem(t *testing.T) {
	c, source := newCluster(t), &memorySource{}
	for i, delivery := range []sdk.Delivery{sdk.AtLeastOnce, sdk.ExactlyOnce, sdk.AtMostOnce, sdk.ExactlyOnce, sdk.AtLeastOnce} {
		c.mustOnce(delivering(delivery, source.add("a", numbered(i*25, i*25+25)...), false))
	}
	wantEach(t, c.values("t"), numbered(0, 125))
}

func TestAClusterThatRefusesTransactionsIsNamed(t *testing.T) {
	c, fake := newFakeCluster(t)
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1})
	_, err := c.once(delivering(sdk.ExactlyOnce, (&memorySource{}).add("a", "1"), true))
	wantError(t, err, "source p.in", "refuses transactions", "delivery: at-least-once")
}

// eagerSink's writes take effect at once, and its first commit fails.
type eagerSink struct {
	failed atomic.Bool
	mu     sync.Mutex
	values []string
}

func (s *eagerSink) Open(context.Context, sdk.SinkTask) (sdk.Writer, error) { return s, nil }
func (s *eagerSink) Close() error                                           { return nil }

func (s *eagerSink) Write(_ context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range batch.Records {
		s.values = append(s.values, string(record.Value))
	}
	return sdk.WriteResult{}, nil
}

func (s *eagerSink) Commit(context.Context) (sdk.CommitResult, error) {
	if !s.failed.Swap(true) {
		return sdk.CommitResult{}, errors.New("the reply was lost")
	}
	return sdk.CommitResult{}, nil
}

func TestWhatAFailedCommitCostsAPlainSink(t *testing.T) {
	for delivery, want := range map[sdk.Delivery][]string{sdk.AtLeastOnce: {"1", "1"}, sdk.AtMostOnce: {"1"}} {
		t.Run(string(delivery), func(t *testing.T) {
			c, sink := newCluster(t), &eagerSink{}
			c.createTopic(1, nil)
			c.produce("1")
			c.mustOnce(sinkPipeline(sink, func(s *spec.Sink) { s.Delivery = delivery }))
			wantEach(t, sink.values, want)
		})
	}
}

func TestASinkThatCannotKeepItsPromiseStops(t *testing.T) {
	c := newCluster(t)
	_, err := c.once(sinkPipeline(&memorySink{plain: true}, func(s *spec.Sink) { s.Delivery = sdk.ExactlyOnce }))
	wantError(t, err, "sink p.out", "promises exactly-once", "keeps no positions")
}

// endsSink notes where it is told that partition 0 ends, as a table does to mark periods.
type endsSink struct {
	eagerSink
	end atomic.Int64
}

func (s *endsSink) Open(context.Context, sdk.SinkTask) (sdk.Writer, error) { return s, nil }

func (s *endsSink) Complete(_ context.Context, ends func() (map[sdk.Partition]sdk.Position, error)) error {
	positions, err := ends()
	s.end.Store(int64(positions[sdk.Partition{Topic: "t"}].Offset))
	return err
}

func TestAPartitionIsNotIdleBehindAnOpenTransaction(t *testing.T) {
	c, sink := newCluster(t), &endsSink{}
	c.createTopic(1, nil)
	c.leaveOpen("other", &kgo.Record{Value: []byte("hidden")})
	c.mustOnce(sinkPipeline(sink))
	if end := sink.end.Load(); end != 1 || len(sink.values) != 0 {
		t.Errorf("the sink has %q, and was told that the partition ends at %d; want nothing, and 1", sink.values, end)
	}
}
