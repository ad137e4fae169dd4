package partition

import (
	"context"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/log"
)

// scanBytes is how much [Partition.Scan] reads at a time.
const scanBytes = 1 << 20

// Isolation says how far a reader may read. The values are the protocol's.
type Isolation int8

const (
	// ReadUncommitted reads up to the high watermark.
	ReadUncommitted Isolation = iota
	// ReadCommitted reads up to the last stable offset.
	ReadCommitted
)

func (i Isolation) limit(highWatermark, stable batch.Offset) batch.Offset {
	if i == ReadUncommitted {
		return highWatermark
	}
	return stable
}

// Fetch asks for committed batches, from the one that holds Offset.
type Fetch struct {
	// LeaderEpoch is what the client believes current, or [batch.NoLeaderEpoch].
	LeaderEpoch batch.LeaderEpoch
	Offset      batch.Offset
	MaxBytes    int
	// AtLeastOne returns the first batch even if it is larger than MaxBytes.
	AtLeastOne bool
	Isolation  Isolation
}

// Fetched is the answer to a [Fetch]. The offsets are [batch.NoOffset] if unknown.
type Fetched struct {
	// Records must be closed.
	Records                      log.Span
	Start, Stable, HighWatermark batch.Offset
	// Aborted are the transactions among Records that ReadCommitted has to skip.
	Aborted []log.Transaction
	// More is set if readable records follow those returned.
	More bool
}

// readable admits a reader that believes in a leader epoch, and returns the true
// one and the offset below which it may read. unsettled says why that offset may
// be lower than one that an earlier leader gave out.
func (p *Partition) readable(believed batch.LeaderEpoch) (_ batch.LeaderEpoch, highWatermark batch.Offset, unsettled, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	leader, err := p.leading(believed)
	if err != nil {
		return batch.NoLeaderEpoch, batch.NoOffset, nil, err
	}
	return leader.Epoch(), leader.HighWatermark(), leader.CheckSettled(), nil
}

// StartOffset is the first offset that retention has left.
func (p *Partition) StartOffset() batch.Offset { return p.log.StartOffset() }

// Fetch finds batches without reading them.
func (p *Partition) Fetch(f Fetch) (Fetched, error) {
	epoch, highWatermark, _, err := p.readable(f.LeaderEpoch)
	if err != nil {
		return Fetched{Start: batch.NoOffset, Stable: batch.NoOffset, HighWatermark: batch.NoOffset}, err
	}
	got := Fetched{HighWatermark: highWatermark}
	got.Start, got.Stable = p.log.Readable(highWatermark)
	limit := f.Isolation.limit(highWatermark, got.Stable)
	if f.Offset == limit {
		return got, nil
	}
	records, err := p.log.Read(f.Offset, limit, f.MaxBytes, f.AtLeastOne)
	if err != nil {
		// A log that has been truncated since has no say on which offsets exist.
		if _, _, _, deposed := p.readable(epoch); deposed != nil {
			return got, deposed
		}
		return got, p.storageError(err)
	}
	got.Records, got.More = records, records.Next() < limit
	if f.Isolation != ReadUncommitted {
		got.Aborted = records.Aborted(f.Offset)
	}
	return got, nil
}

// Scan waits until all that has been appended is committed in the given leader
// epoch, then passes every batch to fn in order. A batch is valid only during the call.
func (p *Partition) Scan(ctx context.Context, epoch batch.LeaderEpoch, fn func(batch.Batch) error) error {
	end := batch.NoOffset
	err := p.until(ctx, func() (bool, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		leader, err := p.leading(epoch)
		if err == nil && end == batch.NoOffset {
			end = p.log.EndOffset()
		}
		return err != nil || leader.HighWatermark() >= end, err
	})
	if err != nil {
		return err
	}
	var buf []byte
	for next := p.log.StartOffset(); next < end && ctx.Err() == nil; {
		records, err := p.log.Read(next, end, scanBytes, true)
		if err != nil {
			return p.storageError(err)
		}
		buf, err = records.AppendTo(buf[:0])
		records.Close()
		if err != nil {
			return p.storageError(err)
		}
		if len(buf) == 0 {
			break // compaction has removed the rest
		}
		for b, err := range batch.All(buf) {
			if err != nil {
				p.takeOffline(&log.CorruptionError{Path: p.set.folders.path(p.name), Cause: err})
				return p.Err()
			}
			if err := fn(b); err != nil {
				return err
			}
			next = b.LastOffset() + 1
		}
	}
	return ctx.Err()
}

// The timestamps that [Partition.Locate] gives a special meaning, as the protocol does.
const (
	Latest       = -1
	Earliest     = -2
	MaxTimestamp = -3
)

// Locate finds the first committed record at or after a timestamp.
// Each field of the result is -1 where it has no value.
func (p *Partition) Locate(believed batch.LeaderEpoch, timestamp int64) (log.TimedOffset, error) {
	return p.LocateUnder(ReadUncommitted, believed, timestamp)
}

// LocateUnder is [Partition.Locate] among the records that an isolation may read.
func (p *Partition) LocateUnder(isolation Isolation, believed batch.LeaderEpoch, timestamp int64) (log.TimedOffset, error) {
	epoch, highWatermark, unsettled, err := p.readable(believed)
	if err != nil {
		return log.TimedOffset{}, err
	}
	start, stable := p.log.Readable(highWatermark)
	limit := isolation.limit(highWatermark, stable)
	found := log.TimedOffset{Timestamp: batch.NoTimestamp}
	switch timestamp {
	case Latest:
		found.Offset, found.LeaderEpoch = limit, epoch
	case Earliest:
		found.Offset, found.LeaderEpoch = start, p.log.EpochAt(start)
		if start == p.log.EndOffset() {
			found.LeaderEpoch = epoch // that of the record to come
		}
	case MaxTimestamp:
		found, err = p.log.MaxTimestamp(limit)
	default:
		found, err = p.log.OffsetForTime(timestamp, limit)
	}
	if err != nil {
		return log.TimedOffset{}, p.storageError(err)
	}
	// A record that was found stays the answer, whatever is committed after it.
	if final := timestamp == Earliest || timestamp >= 0 && found.Offset != batch.NoOffset; !final && unsettled != nil {
		return log.TimedOffset{}, unsettled
	}
	return found, nil
}

// EndOfEpoch returns the greatest leader epoch that is not above asked, and the
// offset after its last record. Both are -1 for an epoch that has not begun.
func (p *Partition) EndOfEpoch(believed, asked batch.LeaderEpoch) (batch.LeaderEpoch, batch.Offset, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	leader, err := p.leading(believed)
	switch {
	case err != nil || asked < 0 || asked > leader.Epoch():
		return batch.NoLeaderEpoch, batch.NoOffset, err
	case asked == leader.Epoch():
		return asked, p.log.EndOffset(), nil
	}
	epoch, end := p.log.EndOfEpoch(asked)
	return epoch, end, nil
}
