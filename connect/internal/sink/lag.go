package sink

import (
	"context"
	"errors"
	"time"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// Offsets overstate a backlog, since transaction markers, aborted records and the
// holes of compaction have them too. So a meter reads what no task has, within bounds.
const (
	countedOffsets = 10_000
	countedBytes   = 1 << 20
	countingTime   = time.Second
)

// Backlog is what a sink's topics hold that has not landed.
type Backlog struct {
	Records int64
	// Oldest is the earliest timestamp among the first such record of each partition.
	Oldest time.Time
}

// tally counts the records in a stretch of a partition.
type tally struct {
	topicID  sdk.TopicID
	from, to sdk.Offset
	records  int64
	// first is the timestamp of the first record, if there is one.
	first time.Time
}

func tallyAt(at sdk.Position) tally {
	return tally{topicID: at.TopicID, from: at.Offset, to: at.Offset}
}

func (t tally) startsAt(at sdk.Position) bool { return t.topicID == at.TopicID && t.from == at.Offset }

// plus takes in the batch that follows the stretch.
func (t tally) plus(batch sdk.SinkBatch) tally {
	if t.records == 0 && len(batch.Records) > 0 {
		if t.first = batch.Records[0].Timestamp; t.first.UnixMilli() <= 0 {
			t.first = time.Now() // Its producer gave it none.
		}
	}
	t.to, t.records = batch.To.Offset, t.records+int64(len(batch.Records))
	return t
}

// Meter measures a sink's backlog, whether or not the sink is running, and whichever
// workers hold its partitions. It serves one goroutine.
type Meter struct {
	sink    *Sink
	tallies map[sdk.Partition]tally
}

// NewMeter returns a meter of the sink.
func (s *Sink) NewMeter() *Meter { return &Meter{sink: s} }

// Measure is exact for a backlog that is small or grows slowly. Past that, it
// counts offsets.
func (m *Meter) Measure(ctx context.Context) (backlog Backlog, _ error) {
	landed, log, err := m.sink.landed(ctx)
	if err != nil {
		return backlog, err
	}
	counter := counter{scanner: m.sink.client.Scanner(countedBytes / 4), room: countedBytes, until: time.Now().Add(countingTime)}
	tallies := make(map[sdk.Partition]tally, len(landed))
	for partition, at := range landed {
		t := tallyAt(at)
		for _, known := range []tally{m.tallies[partition], m.sink.progress.tally(partition)} {
			if known.startsAt(at) && known.to > t.to {
				t = known
			}
		}
		end := log.Partitions[partition].End
		t = counter.extend(ctx, partition, t, end)
		tallies[partition] = t
		backlog.Records += t.records + max(int64(end-t.to), 0)
		if t.records > 0 && (backlog.Oldest.IsZero() || t.first.Before(backlog.Oldest)) {
			backlog.Oldest = t.first
		}
	}
	m.tallies = tallies
	return backlog, nil
}

// landed returns where the sink would resume in each partition.
func (s *Sink) landed(ctx context.Context) (map[sdk.Partition]sdk.Position, logclient.Snapshot, error) {
	committed, err := s.cfg.Group.Offsets(ctx)
	if err != nil {
		return nil, logclient.Snapshot{}, err
	}
	log, err := s.client.Snapshot(ctx, s.cfg.Topics...)
	positions := log.Earliest()
	for partition, bounds := range log.Partitions {
		offset := bounds.Start
		if group, ok := committed[partition]; ok && (!group.Moved || s.cfg.Delivery != sdk.ExactlyOnce) {
			offset = group.Offset
		} else if own := s.progress.position(partition); own.TopicID == bounds.TopicID {
			offset = own.Offset
		} else if start := s.start[partition]; start.TopicID == bounds.TopicID {
			offset = start.Offset
		}
		positions[partition] = bounds.At(min(max(offset, bounds.Start), bounds.End))
	}
	return positions, log, err
}

// counter reads records for one measurement.
type counter struct {
	scanner *logclient.Scanner
	room    int
	until   time.Time
}

var errCountedEnough = errors.New("counted enough")

// extend moves a tally toward end. However far that is, it looks for the first record.
func (c *counter) extend(ctx context.Context, partition sdk.Partition, t tally, end sdk.Offset) tally {
	enough := func() bool {
		return time.Now().After(c.until) || t.records > 0 && (c.room <= 0 || end-t.to > countedOffsets)
	}
	if enough() {
		return t
	}
	// What cannot be read is the tasks' to report, and is counted by its offsets.
	_ = c.scanner.Scan(ctx, partition, sdk.Position{TopicID: t.topicID, Offset: t.to, Epoch: sdk.NoEpoch}, end, func(batch sdk.SinkBatch) error {
		t = t.plus(batch)
		for _, record := range batch.Records {
			c.room -= len(record.Key) + len(record.Value)
		}
		if enough() {
			return errCountedEnough
		}
		return nil
	})
	return t
}
