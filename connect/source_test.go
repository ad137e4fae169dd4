package connect_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestASourceResumesFromItsPositionsAndKeepsSplitsInOrder(t *testing.T) {
	c := newCluster(t)
	source := (&memorySource{}).add("a", numbered(0, 95)...).add("b \xff", numbered(95, 200)...)
	if got := c.mustOnce(sourcePipeline(source, true)).Sources[0]; got.Read != 200 || got.Progress != 200 || got.Size != 200 {
		t.Fatalf("the first run: %+v", got)
	}
	source.add("a", numbered(200, 205)...)
	c.mustOnce(sourcePipeline(source, true))
	if got := c.values("t"); !slices.Equal(got, numbered(0, 205)) {
		t.Fatalf("the topic holds %q", got)
	}
	if source.open != 0 {
		t.Fatalf("%d readers were left open", source.open)
	}
}

func TestASourceFollowsSplitsThatGrowOrAppear(t *testing.T) {
	c, source := newCluster(t), (&memorySource{}).add("a", "1")
	runtime := c.startWorker(sourcePipeline(source, true))
	eventually(t, "the first is read", func() bool { return runtime.Status().Sources[0].Read == 1 })
	source.add("a", "2").add("b", "3")
	eventually(t, "the rest are read", func() bool { return runtime.Status().Sources[0].Read >= 3 })
	wantEach(t, c.values("t"), []string{"1", "2", "3"})
}

func TestACleanStopRepeatsNothing(t *testing.T) {
	c, source := newCluster(t), (&memorySource{}).add("a", numbered(0, 30_000)...)
	pipeline := sourcePipeline(source, true)
	pipeline.Topics = map[string]spec.Topic{"t": {Partitions: 3}}
	for range 4 {
		runtime := c.start(c.connectConfig(pipeline))
		eventually(t, "some are read", func() bool {
			got := runtime.Status().Sources[0]
			return got.Read > 0 || got.Size > 0 && got.Progress == got.Size
		})
		check(t, runtime.Close())
	}
	c.mustOnce(pipeline)
	wantEach(t, c.values("t"), numbered(0, 30_000))
}

func TestAnAckFollowsTheRecordsAndThePosition(t *testing.T) {
	c, source := newCluster(t), (&memorySource{}).add("a", numbered(0, 100)...)
	acked := 0
	source.onAck = func(_ string, at int) {
		positions := c.values("p.in.positions")
		if end := len(c.values("t")); end < at || !slices.Contains(positions, fmt.Sprint(at)) || at <= acked {
			t.Errorf("acknowledged %d after %d, with %d records and the positions %q in the log", at, acked, end, positions)
		}
		acked = at
	}
	c.mustOnce(sourcePipeline(source, true))
	if acked != 100 {
		t.Fatalf("the last ack was %d; want 100", acked)
	}
}

func TestAFailingSplitHoldsUpNoOtherAndRepeatsNothing(t *testing.T) {
	c := newCluster(t)
	source := (&memorySource{}).add("broken", numbered(0, 30)...).add("flaky", numbered(100, 130)...).
		add("panics", "never").add("sound", numbered(200, 230)...)
	var flakes atomic.Int32
	source.onRead = func(split string, at int) error {
		switch {
		case split == "broken" && at == 20:
			return sdk.Permanent(errors.New("broken is unreadable"))
		case split == "flaky" && at == 10 && flakes.Add(1) <= 2:
			return fmt.Errorf("the connection was cut: %w", io.EOF) // That is not the split's end.
		case split == "panics":
			panic("a bug")
		}
		return nil
	}
	_, err := c.once(sourcePipeline(source, true))
	wantError(t, err, "source p.in: broken is unreadable", "panic: a bug")
	wantEach(t, c.values("t"), slices.Concat(numbered(0, 20), numbered(100, 130), numbered(200, 230)))
}

func TestAnOversizedRecordWaitsForTheLimitThatTheErrorNames(t *testing.T) {
	c := newCluster(t)
	values := append(numbered(0, 10), strings.Repeat("x", 2<<20), "after")
	pipeline := sourcePipeline((&memorySource{}).add("a", values...), true)
	_, err := c.once(pipeline)
	wantError(t, err, "2097152 bytes", "topics: {t: {config: {max.message.bytes: 4194304}}}")
	wantEach(t, c.values("t"), values[:10])

	pipeline.Topics = map[string]spec.Topic{"t": {Config: map[string]string{"max.message.bytes": "4194304"}}}
	c.mustOnce(pipeline)
	wantEach(t, c.values("t"), values)
}

func TestKeysHashAsInKafkasJavaClient(t *testing.T) {
	// The hashes are those that org.apache.kafka.common.utils.Utils.murmur2 gives.
	hashes := map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107, "a-little-bit-long-string": -985981536}
	c := newCluster(t)
	pipeline := sourcePipeline((&memorySource{}).add("a",
		`{"user": {"id": 21 }}`, `{"id":1,"user":{"tags":[{}],"id":"foobar"}}`, `{"user":{"id":"\u0061bc"}}`,
		`{"user":{"id":"a-little-bit-long-string"}}`, `{"user":{"id":null}}`, `{"user":7}`, `{"user":`), true)
	pipeline.Sources[0].Key = sdk.FieldPath{"user", "id"}
	pipeline.Topics = map[string]spec.Topic{"t": {Partitions: 13}}
	c.mustOnce(pipeline)

	var keys []string
	for partition, records := range c.records("t") {
		for _, record := range records {
			if keys = append(keys, string(record.Key)); record.Key != nil && hashes[string(record.Key)]&0x7fffffff%13 != partition {
				t.Errorf("key %s is in partition %d", record.Key, partition)
			}
		}
	}
	wantEach(t, keys, []string{"21", "foobar", "abc", "a-little-bit-long-string", "", "", ""})
}

func TestEachWorkerReadsALocalSourceForItself(t *testing.T) {
	c := newCluster(t)
	for _, value := range []string{"here", "there"} {
		c.dataDir = t.TempDir()
		c.mustOnce(sourcePipeline((&memorySource{}).add("app.log", value), true))
	}
	wantEach(t, c.values("t"), []string{"here", "there"})
}

func TestWorkersShareSplitsAndHandThemOverWithoutRepeats(t *testing.T) {
	c, source := newCluster(t), &memorySource{endless: true}
	added := 0
	addUntil := func(what string, holds func() bool) {
		eventually(t, what, func() bool {
			for split := range 20 {
				source.add(fmt.Sprint("split-", split), numbered(added, added+1)...)
				added++
			}
			return holds()
		})
	}
	reads := func(r *connect.Runtime) func() bool { return func() bool { return r.Status().Sources[0].Read > 0 } }

	first := c.startWorker(sourcePipeline(source, false))
	addUntil("the first worker reads", reads(first))
	second := c.startWorker(sourcePipeline(source, false))
	addUntil("the second worker reads", reads(second))
	check(t, first.Close())
	addUntil("more are added", func() bool { return true })
	eventually(t, "all are in the log", func() bool { return len(c.values("t")) >= added })
	check(t, second.Close())
	wantEach(t, c.values("t"), numbered(0, added))
}

func TestASourceWaitsOutABrokerRestartAndRepeatsNothing(t *testing.T) {
	c, source := newCluster(t), (&memorySource{endless: true}).add("a", numbered(0, 50)...)
	runtime := c.startWorker(sourcePipeline(source, true))
	eventually(t, "the first half is read", func() bool { return runtime.Status().Sources[0].Read == 50 })
	check(t, c.broker.Close())
	source.add("a", numbered(50, 100)...)
	eventually(t, "the outage is logged", func() bool { return strings.Contains(c.logs.String(), "no broker answers") })
	c.startBroker()
	eventually(t, "the second half is read", func() bool { return runtime.Status().Sources[0].Read >= 100 })
	wantEach(t, c.values("t"), numbered(0, 100))
}

func TestARecordThatTheTopicRefusesRepeatsNoOther(t *testing.T) {
	var keyed []string
	for i := range 20 {
		keyed = append(keyed, fmt.Sprintf(`{"id":%d}`, i))
	}
	c := newCluster(t)
	pipeline := sourcePipeline((&memorySource{}).add("a", slices.Concat(keyed, []string{`{"id":null}`}, keyed)...), true)
	pipeline.Sources[0].Key = sdk.FieldPath{"id"}
	pipeline.Topics = map[string]spec.Topic{"t": {Partitions: 3, Config: map[string]string{"cleanup.policy": "compact"}}}
	_, err := c.once(pipeline)
	wantError(t, err, "has no key", "topic t is compacted")
	wantEach(t, c.values("t"), keyed)
}
