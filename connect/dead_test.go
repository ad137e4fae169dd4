package connect_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

func (c *cluster) retryConfig(pipeline *spec.Pipeline, connector string) connect.RetryConfig {
	return connect.RetryConfig{Pipeline: pipeline, Connector: connector, Brokers: []string{c.config.Listen}}
}

func (c *cluster) retryDead(pipeline *spec.Pipeline, connector string) connect.RetryResult {
	c.t.Helper()
	return must[connect.RetryResult](c.t)(connect.RetryDead(c.t.Context(), c.retryConfig(pipeline, connector)))
}

// wantStates checks the states of all of a connector's letters, oldest first.
func (c *cluster) wantStates(pipeline *spec.Pipeline, connector, want string) {
	c.t.Helper()
	list := must[connect.DeadList](c.t)(connect.ListDead(c.t.Context(), connect.DeadConfig{
		Pipeline: pipeline, Connector: connector, Brokers: []string{c.config.Listen}, All: true, Limit: 100,
	}))
	var states []string
	for _, letter := range list.Letters {
		states = append(states, letter.State)
	}
	if got := strings.Join(states, " "); got != want {
		c.t.Fatalf("got the states %q; want %q", got, want)
	}
}

// killAtSource has a source's transform fail some records, and returns the pipeline
// without the transform.
func (c *cluster) killAtSource(count int) (mended *spec.Pipeline, values []string) {
	for i := range count {
		values = append(values, fmt.Sprintf(`{"n":"%d"}`, i))
	}
	broken := sourcePipeline(new(memorySource).add("a", values...), false)
	broken.Sources[0].Transforms = keepAndSet(c.t, "n > 0", "1")
	c.mustOnce(broken)
	return sourcePipeline(new(memorySource), false), values
}

// settledValues returns those of topic t, once no transaction can hide any.
func (c *cluster) settledValues() []string {
	for partition, bounds := range must[logclient.Snapshot](c.t)(c.client.Written(c.t.Context(), "t")).Partitions {
		check(c.t, c.client.AwaitStable(c.t.Context(), partition, bounds.End))
	}
	return c.values("t")
}

// fuse is a context that ends when it has been looked at some number of times.
type fuse struct {
	context.Context
	blow  context.CancelFunc
	looks atomic.Int64
}

func (f *fuse) Done() <-chan struct{} {
	if f.looks.Add(-1) == 0 {
		f.blow()
	}
	return f.Context.Done()
}

func TestASourcesLettersGoThroughOnceWhereverRetriesAreCutShort(t *testing.T) {
	c := newCluster(t)
	mended, values := c.killAtSource(5000) // They take two transactions.
	for looks := int64(1); ; looks++ {
		ctx := new(fuse)
		ctx.Context, ctx.blow = context.WithCancel(t.Context())
		ctx.looks.Store(looks)
		_, err := connect.RetryDead(ctx, c.retryConfig(mended, "in"))
		if err != nil && ctx.Err() == nil {
			t.Fatal(err)
		} else if ctx.blow(); err == nil {
			break
		}
	}
	if result := c.retryDead(mended, "in"); result.Written+result.Failing != 0 {
		t.Errorf("one more retry gave %+v", result)
	}
	wantEach(t, c.settledValues(), values)
}

func TestRetriesOfASourceAtOnceDoubleNothing(t *testing.T) {
	c := newCluster(t)
	mended, values := c.killAtSource(200)
	var retries sync.WaitGroup
	for range 4 {
		retries.Go(func() { _, _ = connect.RetryDead(t.Context(), c.retryConfig(mended, "in")) }) // Any may be fenced.
	}
	retries.Wait()
	c.retryDead(mended, "in")
	wantEach(t, c.settledValues(), values)
}

// listener is an endless source of one batch.
type listener struct {
	*memorySource
	batch sdk.SourceBatch
}

func (l listener) Open(ctx context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	reader, err := l.memorySource.Open(ctx, task)
	return listenerReader{reader, l.batch}, err
}

type listenerReader struct {
	sdk.Reader
	batch sdk.SourceBatch
}

func (r listenerReader) Read(ctx context.Context) (sdk.SourceBatch, error) {
	batch, err := r.Reader.Read(ctx)
	batch.Records, batch.Rejected = r.batch.Records, r.batch.Rejected
	return batch, err
}

func TestASourceRetriesWhatTheRuntimeRefusedAndNeverRawInput(t *testing.T) {
	c := newCluster(t)
	c.createTopic(1, map[string]string{"cleanup.policy": "compact", "max.message.bytes": "8192"})
	key, stamp := []byte("k"), time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	source := listener{(&memorySource{endless: true}).add("a", "one batch"), sdk.SourceBatch{
		Records: []sdk.Record{
			{Key: key, Value: []byte("1,2,3")},
			{Key: key, Value: []byte(`{"n":"1"}`), Timestamp: stamp, Headers: []sdk.Header{{Key: "logchute.reason", Value: []byte("its own")}}},
			{Key: key, Value: []byte(`{"n":`)},
			{Key: key, Value: []byte(`{"n":?}`)},
			{Key: key, Value: []byte(strings.Repeat("[", 2000))},
			{Key: key, Value: fmt.Appendf(nil, `{"n":1,"pad":"%09000d"}`, 0)},
			{Value: []byte(`{"n":2}`)},
		},
		Rejected: []sdk.Rejection{{Index: 0, Reason: "a.csv line 2: it has too many cells"}},
	}}
	broken, mended := sourcePipeline(source, true), sourcePipeline(source, true)
	broken.Sources[0].Transforms = keepAndSet(t, "n > 0", "1")
	c.mustOnce(broken)
	c.wantStates(broken, "in", "unparsed dead dead dead dead dead dead")

	if result := c.retryDead(mended, "in"); result.Written != 4 || result.Failing != 2 || !maps.Equal(result.Left, map[string]int64{"unparsed": 1}) {
		t.Fatalf("got %+v", result)
	}
	c.settledValues()
	if got := c.records("t")[0][0]; string(got.Key) != "k" || !got.Timestamp.Equal(stamp) || len(got.Headers) != 1 || headerOf(got, "logchute.reason") != "its own" {
		t.Errorf("the record came back as %+v", got)
	}
	check(t, c.client.AlterTopic(t.Context(), "t", map[string]string{"cleanup.policy": "delete", "max.message.bytes": "65536"}, nil))
	c.retryDead(mended, "in")
	c.wantStates(mended, "in", "unparsed settled settled settled settled settled settled")
}

func TestWhatOthersWroteToASourcesTopicsIsNotTakenOnTrust(t *testing.T) {
	c := newCluster(t)
	mended, values := c.killAtSource(1)
	write := func(topic, value string) {
		check(t, c.client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
	}
	write("p.in.dead", `{"n":7}`)
	c.retryDead(mended, "in")
	c.wantStates(mended, "in", "settled foreign")
	wantEach(t, c.settledValues(), values)

	write("p.in.retried", `{"version":2}`)
	_, err := connect.RetryDead(t.Context(), c.retryConfig(mended, "in"))
	wantError(t, err, "p.in.retried/0 offset", "format version 2", "upgrade")
}

func TestASinkWithNoTableLeavesItsLettersToAReplay(t *testing.T) {
	c, sink := newCluster(t), &memorySink{plain: true}
	c.createTopic(1, nil)
	c.produce("good", "bad 1", "bad 2")
	pipeline := sinkPipeline(sink)
	c.mustOnce(pipeline)
	if result := c.retryDead(pipeline, "out"); result.Left["dead"] != 2 || result.ReplayFrom != "t:0:1" || len(sink.landed()) != 1 {
		t.Fatalf("got %+v", result)
	}
	cfg := c.replayConfig(sink)
	cfg.From.Offsets = map[sdk.Partition]sdk.Offset{{}: 2}
	must[connect.ReplayResult](t)(connect.Replay(t.Context(), cfg))
	c.wantStates(pipeline, "out", "dead uncommitted")
	c.mustOnce(pipeline)
	c.wantStates(pipeline, "out", "dead dead")
}
