package sdktest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	topicID = "c2RrdGVzdC10b3BpYy1pZA"
	// batchRecords is few, so that a commit spans batches.
	batchRecords = 40
	noText       = -1
)

// The partitions of the suite's topic. The third is added late.
var first, second, third = sdk.Partition{Topic: "sdktest"}, sdk.Partition{Topic: "sdktest", Index: 1}, sdk.Partition{Topic: "sdktest", Index: 2}

// sinkRig stands in for the runtime and the log during one check.
type sinkRig struct {
	Destination
	connector sdk.SinkConnector
	// sink is nil when the next writer is to come from a new one.
	sink    sdk.Sink
	writers []*sinkWriter
	spill   string
	// exact is set once a writer has been exactly-once, and strict while nothing
	// has happened that would let any sink repeat a record.
	exact, strict bool

	fed             texts
	log             map[sdk.Partition]*partitionLog
	start, earliest map[sdk.Partition]sdk.Position
	// committed is where the last commit that succeeded left each partition, and
	// inDoubt where a later one would have, whose outcome is unknown.
	committed, inDoubt map[sdk.Partition]sdk.Position
	landed             int64
}

type partitionLog struct {
	records []logged
	end     sdk.Position
}

type logged struct {
	offset sdk.Offset
	value  []byte
	// number is that of its text, or noText.
	number int
}

func newSinkRig(connector sdk.SinkConnector, destination Destination) *sinkRig {
	r := &sinkRig{
		Destination: destination, connector: connector, log: map[sdk.Partition]*partitionLog{},
		start: map[sdk.Partition]sdk.Position{}, earliest: map[sdk.Partition]sdk.Position{}, committed: map[sdk.Partition]sdk.Position{},
	}
	for _, partition := range []sdk.Partition{first, second} {
		r.addPartition(partition)
		r.log[partition].end.Offset += 10
		r.start[partition], r.committed[partition] = r.log[partition].end, r.log[partition].end
	}
	return r
}

func (r *sinkRig) addPartition(partition sdk.Partition) {
	at := sdk.Position{TopicID: topicID, Offset: 100, Epoch: sdk.NoEpoch}
	r.log[partition], r.earliest[partition], r.start[partition], r.committed[partition] = &partitionLog{end: at}, at, at, at
}

func (r *sinkRig) release() {
	for _, w := range r.writers {
		_ = w.close() // The check has its verdict.
	}
	_ = os.RemoveAll(r.spill)
}

// produce adds n records to each partition.
func (r *sinkRig) produce(n int, partitions ...sdk.Partition) {
	for _, partition := range partitions {
		r.append(partition, r.fed.add(n, 0)...)
	}
}

// append adds the texts that were made last.
func (r *sinkRig) append(partition sdk.Partition, texts ...string) {
	for i, text := range texts {
		value := fmt.Appendf(nil, `{"text":%q}`, text)
		if r.Value != nil {
			value = r.Value(text)
		}
		r.appendRecord(partition, logged{value: value, number: len(r.fed) - len(texts) + i})
	}
}

func (r *sinkRig) appendRecord(partition sdk.Partition, record logged) {
	log := r.log[partition]
	if len(log.records)%7 == 3 {
		log.end.Offset += 2 // Compaction and transactions leave such holes.
	}
	record.offset = log.end.Offset
	log.records, log.end.Offset, log.end.Epoch = append(log.records, record), log.end.Offset+1, max(log.end.Epoch, 3)
}

func (r *sinkRig) doubt(positions map[sdk.Partition]sdk.Position) { r.inDoubt = maps.Clone(positions) }

// crash ends a writer, and the sink that it came from.
func (r *sinkRig) crash(w *sinkWriter) {
	if r.Kill != nil {
		r.Kill()
	}
	_ = w.close() // A crash reports nothing.
	r.sink = nil
}

// catchUp has a new writer land all that the partitions hold.
func (r *sinkRig) catchUp(ctx context.Context, partitions ...sdk.Partition) error {
	w, err := r.open(ctx, partitions...)
	if err != nil {
		return err
	}
	return errors.Join(w.land(ctx), w.close())
}

func (r *sinkRig) open(ctx context.Context, partitions ...sdk.Partition) (_ *sinkWriter, err error) {
	if r.spill == "" {
		if r.spill, err = os.MkdirTemp("", "sdktest-spill-"); err != nil {
			return nil, err
		}
	}
	if r.sink == nil {
		if r.sink, err = configure(r.connector.Spec, r.connector.New, r.Dir, r.Options); err != nil {
			return nil, err
		}
	}
	opened, err := r.sink.Open(ctx, sdk.SinkTask{
		ClusterID: "sdktest", Group: "sdktest.sink", Partitions: partitions, Start: maps.Clone(r.start), Earliest: maps.Clone(r.earliest),
		Memory: 64 << 20, SpillDir: r.spill, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, during("Open", err)
	}
	w := &sinkWriter{Writer: opened, rig: r, partitions: partitions, at: map[sdk.Partition]sdk.Position{}}
	r.writers = append(r.writers, w)
	if exact, ok := opened.(sdk.ExactlyOnceWriter); ok {
		r.exact = true
		if err := r.adopt(partitions, exact.Resume()); err != nil {
			return nil, err
		}
	}
	for _, partition := range partitions {
		w.at[partition] = r.committed[partition]
	}
	return w, nil
}

// adopt checks where an exactly-once writer resumes, which settles any doubt.
func (r *sinkRig) adopt(partitions []sdk.Partition, resume map[sdk.Partition]sdk.Position) error {
	for _, partition := range partitions {
		got, given := resume[partition]
		want := r.committed[partition]
		switch doubted, inDoubt := r.inDoubt[partition]; {
		case !given:
			return fmt.Errorf("the writer gives no position to resume %s from", partition)
		case got == want, inDoubt && got == doubted:
			r.committed[partition] = got
			delete(r.inDoubt, partition)
		case got.Offset == want.Offset:
			return fmt.Errorf("%s resumes at %+v, and should at %+v: the sink must store the whole position, "+
				"or a truncated or recreated topic goes unnoticed", partition, got, want)
		case got.Offset < want.Offset:
			return fmt.Errorf("%s resumes at offset %d, and should at %d: the sink ignores its position, "+
				"or acknowledges early, before that is stored", partition, got.Offset, want.Offset)
		default:
			return fmt.Errorf("%s resumes at offset %d, and should at %d: the sink skips records that were never committed", partition, got.Offset, want.Offset)
		}
	}
	return nil
}

// sinkWriter is a writer, and how far it has been given the log.
type sinkWriter struct {
	sdk.Writer
	rig        *sinkRig
	partitions []sdk.Partition
	at         map[sdk.Partition]sdk.Position
	lastCommit time.Duration
	dirty      bool
	closed     bool
}

// land writes the rest of the log, and commits if there was any.
func (w *sinkWriter) land(ctx context.Context) error {
	if err := w.write(ctx); err != nil || !w.dirty {
		return err
	}
	return w.commit(ctx)
}

// write takes the partitions in turn, a batch at a time.
func (w *sinkWriter) write(ctx context.Context) error {
	for more := true; more; {
		more = false
		for _, partition := range w.partitions {
			if log := w.rig.log[partition]; w.at[partition].Offset < log.end.Offset {
				if err := w.send(ctx, log.batch(partition, w.at[partition])); err != nil {
					return err
				}
				more = true
			}
		}
	}
	return nil
}

func (l *partitionLog) batch(partition sdk.Partition, from sdk.Position) sdk.SinkBatch {
	batch := sdk.SinkBatch{Partition: partition, From: from, To: l.end}
	for _, record := range l.records {
		if record.offset < from.Offset {
			continue
		} else if len(batch.Records) == batchRecords {
			batch.To.Offset = record.offset
			break
		}
		next := sdk.Record{Value: bytes.Clone(record.value), Offset: record.offset, Timestamp: time.UnixMilli(1_767_225_600_000)}
		if record.offset%2 == 0 || record.value == nil {
			next.Key, next.Headers = fmt.Appendf(nil, "key-%d", record.number), []sdk.Header{{Key: "origin", Value: []byte("suite")}}
		}
		batch.Records = append(batch.Records, next)
	}
	return batch
}

func (w *sinkWriter) send(ctx context.Context, batch sdk.SinkBatch) error {
	result, err := w.Write(ctx, batch)
	if err != nil {
		return during("Write", err)
	}
	for _, rejection := range result.Rejected {
		if rejection.Index < 0 || rejection.Index >= len(batch.Records) || rejection.Reason == "" {
			return fmt.Errorf("a batch of %d records has the rejection %+v, which needs an index within it and a reason", len(batch.Records), rejection)
		}
		for _, record := range w.rig.log[batch.Partition].records {
			if record.offset == batch.Records[rejection.Index].Offset && record.number != noText {
				return fmt.Errorf("record %d was rejected: %s", record.number, rejection.Reason)
			}
		}
	}
	for _, record := range batch.Records {
		clear(record.Value) // The runtime uses this memory again.
	}
	w.at[batch.Partition], w.dirty = batch.To, true
	return nil
}

func (w *sinkWriter) commit(ctx context.Context) error {
	began := time.Now()
	result, err := w.Commit(ctx)
	if err != nil {
		if !errors.Is(err, sdk.ErrConflict) {
			w.rig.doubt(w.at)
		}
		return during("Commit", err)
	}
	maps.Copy(w.rig.committed, w.at)
	w.rig.landed += result.Landed
	w.lastCommit, w.dirty = time.Since(began), false
	return nil
}

func (w *sinkWriter) close() error {
	if w.closed {
		return nil
	}
	w.closed = true
	return during("Close", w.Close())
}
