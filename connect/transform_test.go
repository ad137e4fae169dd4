package connect_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/plugins/sdk"
)

// keepAndSet is a filter, and then a set of the field "out".
func keepAndSet(t *testing.T, condition, value string) spec.Transforms {
	compile := func(text string) *transform.Expression {
		return must[*transform.Expression](t)(transform.Compile(text, error.Error))
	}
	return spec.Transforms(transform.NewChain(
		transform.Filter{Condition: compile(condition)}, transform.Set{{Field: sdk.FieldPath{"out"}, Value: compile(value)}}))
}

func headerOf(record sdk.Record, key string) string {
	for _, header := range record.Headers {
		if header.Key == key {
			return string(header.Value)
		}
	}
	return ""
}

// tallyingSink adds up what its batches say that transforms took out, and rejects
// the records whose "out" is 13. It serves one task.
type tallyingSink struct {
	memorySink
	sdk.Writer
	filtered, dead int64
}

func (s *tallyingSink) Open(ctx context.Context, task sdk.SinkTask) (_ sdk.Writer, err error) {
	s.Writer, err = s.memorySink.Open(ctx, task)
	return s, err
}

func (s *tallyingSink) Write(ctx context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error) {
	s.filtered, s.dead = s.filtered+batch.Filtered, s.dead+batch.Dead
	batch.Records = slices.Clone(batch.Records)
	for i, record := range batch.Records {
		if strings.HasSuffix(string(record.Value), `"out":13}`) {
			batch.Records[i].Value = []byte("bad")
		}
	}
	return s.Writer.Write(ctx, batch)
}

func TestASinksDeadLettersHoldTheRecordsAsTheLogHasThem(t *testing.T) {
	c, sink := newCluster(t), &tallyingSink{}
	c.createTopic(1, nil)
	c.produce(`{"n":0}`, `{"n":1}`, `{"n": 12}`, `{"n":`, `{"n":-1}`, `{"n":"x"}`, `{"n":2}`)
	c.produceRecords(&kgo.Record{Key: []byte("tombstone")})
	got := c.mustOnce(sinkPipeline(sink, func(s *spec.Sink) { s.Transforms = keepAndSet(t, "n > 0", "n + 1") })).Sinks[0]
	if got.Read != 8 || got.Landed != 3 || got.Filtered != 2 || got.Dead != 3 || sink.filtered != 2 || sink.dead != 2 {
		t.Errorf("status %+v, and the writer heard of %d filtered and %d dead", got, sink.filtered, sink.dead)
	}
	wantEach(t, sink.landed(), []string{`{"n":1,"out":2}`, `{"n":2,"out":3}`, ""})

	var letters []string
	for _, letter := range c.records("p.out.dead")[0] {
		letters = append(letters, fmt.Sprintf("%s %s %s", headerOf(letter, "logchute.offset"), letter.Value, headerOf(letter, "logchute.reason")))
	}
	if want := []string{
		`2 {"n": 12} it is bad`,
		`3 {"n": not valid JSON: it ends early, after 5 bytes`,
		`5 {"n":"x"} transform 1: filter: cannot compare a string with an integer`,
	}; !slices.Equal(letters, want) {
		t.Errorf("the dead letters are %q; want %q", letters, want)
	}
}

func TestASinkCommitsRecordsThatWereAllFiltered(t *testing.T) {
	c, sink := newCluster(t), &memorySink{}
	c.createTopic(1, nil)
	c.produce("{}", "{}")
	pipeline := sinkPipeline(sink, func(s *spec.Sink) { s.Transforms = keepAndSet(t, "false", "1") })
	if got := c.mustOnce(pipeline).Sinks[0]; got.Filtered != 2 || sink.positions[sdk.Partition{Topic: "t"}].Offset != 2 {
		t.Fatalf("status %+v at %v", got, sink.positions)
	}
	if got := c.mustOnce(pipeline).Sinks[0]; got.Read != 0 {
		t.Fatalf("the next run: %+v", got)
	}
}

func TestASourceTakesItsKeysFromTransformedRecords(t *testing.T) {
	c, source := newCluster(t), &memorySource{}
	var want []string
	for n := range 5000 {
		source.add("a", fmt.Sprintf(`{"n":%d}`, n))
		if n%100 < 55 {
			want = append(want, fmt.Sprintf(`%d {"n":%d,"out":%[1]d}`, 2*n, n))
		}
	}
	pipeline := sourcePipeline(source, true)
	pipeline.Sources[0].Transforms, pipeline.Sources[0].Key = keepAndSet(t, "n % 100 < 55", "n * 2"), sdk.FieldPath{"out"}
	if got := c.mustOnce(pipeline).Sources[0]; got.Read != 5000 || got.Filtered != 2250 || got.Dead != 0 {
		t.Errorf("status: %+v", got)
	}
	if got := c.mustOnce(pipeline).Sources[0]; got.Read != 0 {
		t.Errorf("the position did not pass the last, filtered, batches: %+v", got)
	}
	var got []string
	for _, record := range c.records("t")[0] {
		got = append(got, fmt.Sprintf("%s %s", record.Key, record.Value))
	}
	wantEach(t, got, want)
}

func TestASourcesDeadLettersAreDurableBeforeItsPositionPassesThem(t *testing.T) {
	c, source := newCluster(t), (&memorySource{}).add("a", slices.Repeat([]string{`{"n":1}`, `{"n": "x"}`}, 50)...)
	source.onAck = func(_ string, at int) {
		if end := c.bounds("p.in.dead").End; int(end) < at/2 {
			t.Errorf("acknowledged %d records with %d dead letters in the log", at, end)
		}
	}
	pipeline := sourcePipeline(source, true)
	pipeline.Sources[0].Transforms = keepAndSet(t, "true", "n * 2")
	if got := c.mustOnce(pipeline).Sources[0]; got.Read != 100 || got.Dead != 50 || got.DeadTopic != "p.in.dead" {
		t.Errorf("status: %+v", got)
	}
	wantEach(t, c.values("t"), slices.Repeat([]string{`{"n":1,"out":2}`}, 50))
	wantEach(t, c.values("p.in.dead"), slices.Repeat([]string{`{"n": "x"}`}, 50))
	if letter := c.records("p.in.dead")[0][0]; headerOf(letter, "logchute.split") != "a" || !strings.HasPrefix(headerOf(letter, "logchute.reason"), "transform 2: set out: ") {
		t.Errorf("the headers are %q", letter.Headers)
	}
}

// rejectingSource has its reader add the same rejections to every batch.
type rejectingSource struct {
	*memorySource
	sdk.Reader
	rejected []sdk.Rejection
}

func (s rejectingSource) Open(ctx context.Context, task sdk.SourceTask) (_ sdk.Reader, err error) {
	s.Reader, err = s.memorySource.Open(ctx, task)
	return s, err
}

func (s rejectingSource) Read(ctx context.Context) (sdk.SourceBatch, error) {
	batch, err := s.Reader.Read(ctx)
	batch.Rejected = s.rejected
	return batch, err
}

func TestWhatASourceRejectsIsDeadLetteredAsItCame(t *testing.T) {
	large := strings.Repeat("x", 2<<20)
	for name, want := range map[string][]string{"plain": {`{"n":1}`, `{"n":3}`}, "transformed": {`{"n":1,"out":2}`, `{"n":3,"out":6}`}} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			pipeline := sourcePipeline(rejectingSource{
				memorySource: (&memorySource{}).add("a", `{"n":0}`, `{"n":1}`, large, `{"n":3}`),
				rejected:     []sdk.Rejection{{Index: 2, Reason: "line 3"}, {Index: 0, Reason: "line 1"}, {Index: 2, Reason: "again"}},
			}, true)
			if name == "transformed" {
				pipeline.Sources[0].Transforms = keepAndSet(t, "n > 0", "n * 2")
			}
			if got := c.mustOnce(pipeline).Sources[0]; got.Read != 4 || got.Dead != 2 || got.Filtered != 0 {
				t.Errorf("status: %+v", got)
			}
			wantEach(t, c.values("t"), want)
			var letters []string
			for _, letter := range c.records("p.in.dead")[0] {
				letters = append(letters, headerOf(letter, "logchute.reason")+" "+string(letter.Value))
			}
			wantEach(t, letters, []string{`line 1 {"n":0}`, "line 3 " + large})
		})
	}
}

func TestARejectionOfNoRecordStopsTheSplit(t *testing.T) {
	source := rejectingSource{memorySource: (&memorySource{}).add("a", "1"), rejected: []sdk.Rejection{{Index: 1}}}
	_, err := newCluster(t).once(sourcePipeline(source, true))
	wantError(t, err, "a: the connector rejected record 1 of a batch of 1")
}

func TestASourceHoldsItsPlaceWhileItsDeadLettersAreRefused(t *testing.T) {
	c, source := newCluster(t), (&memorySource{}).add("a", "{}", strings.Repeat("x", 5000))
	pipeline := sourcePipeline(source, true)
	pipeline.Sources[0].Transforms = keepAndSet(t, "true", "1")
	pipeline.Topics = map[string]spec.Topic{"p.in.dead": {Config: map[string]string{"cleanup.policy": "compact"}}}
	runtime := c.start(c.connectConfig(pipeline))
	eventually(t, "it has tried twice", func() bool { return strings.Count(c.logs.String(), "send dead letters from a") >= 2 })
	check(t, runtime.Close())
	if records, positions := c.values("t"), c.values("p.in.positions"); len(records)+len(positions) > 0 {
		t.Fatalf("the topic holds %q, and the positions are %q", records, positions)
	}
}

func TestARecordThatATransformMakesTooLargeWaitsForAHigherLimit(t *testing.T) {
	c := newCluster(t)
	large := `{"s":"` + strings.Repeat("x", 700<<10) + `"}`
	pipeline := sourcePipeline((&memorySource{}).add("a", "not JSON", large), true)
	pipeline.Sources[0].Transforms = keepAndSet(t, "true", "s")
	_, err := c.once(pipeline)
	wantError(t, err, "after any transforms", "max.message.bytes: 3145728")

	pipeline.Topics = map[string]spec.Topic{"t": {Config: map[string]string{"max.message.bytes": "3145728"}}}
	c.mustOnce(pipeline)
	if values := c.values("t"); len(values) != 1 || len(values[0]) < 1400<<10 {
		t.Errorf("the topic holds %.20q", values)
	}
	wantEach(t, c.values("p.in.dead"), []string{"not JSON"})
}
