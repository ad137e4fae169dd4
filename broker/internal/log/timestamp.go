package log

import "github.com/logchute/logchute/broker/internal/batch"

// TimedOffset is a record found by its time.
type TimedOffset struct {
	Offset      batch.Offset
	Timestamp   int64
	LeaderEpoch batch.LeaderEpoch
}

// notFound is how ListOffsets says that no record qualifies.
func notFound() TimedOffset {
	return TimedOffset{batch.NoOffset, batch.NoTimestamp, batch.NoLeaderEpoch}
}

// OffsetForTime returns the first record below upTo with a timestamp at or
// after the given one. If there is none, every field is -1.
func (l *Log) OffsetForTime(timestamp int64, upTo batch.Offset) (TimedOffset, error) {
	found := notFound()
	err := l.search(upTo, &timestamp, func(match TimedOffset) bool {
		found = match
		return false
	})
	return found, err
}

// MaxTimestamp returns the first record below upTo with the greatest
// timestamp. If no record has one, every field is -1.
func (l *Log) MaxTimestamp(upTo batch.Offset) (TimedOffset, error) {
	// Segments that lie wholly in range give a timestamp to start from, and the
	// search then has only to look for better in the others.
	var since int64
	l.mu.Lock()
	for _, s := range l.segments {
		if s.Base >= l.state.Start && s.End <= upTo {
			since = max(since, s.MaxTimestamp)
		}
	}
	l.mu.Unlock()
	for found := notFound(); ; since = 0 {
		bound := since
		err := l.search(upTo, &bound, func(match TimedOffset) bool {
			if match.Timestamp > found.Timestamp {
				found, bound = match, match.Timestamp
			}
			return true
		})
		// Retention or compaction may have just removed that timestamp.
		if err != nil || found.Offset != batch.NoOffset || since == 0 {
			return found, err
		}
	}
}

// search calls visit for each record below upTo whose timestamp is at least
// *since, until it returns false. It may raise *since as it goes.
func (l *Log) search(upTo batch.Offset, since *int64, visit func(TimedOffset) bool) error {
	for from := batch.Offset(0); ; {
		l.mu.Lock()
		from = max(from, l.state.Start)
		v, err := l.viewLocked(from, upTo, *since)
		l.mu.Unlock()
		if v.segment == nil {
			return err
		}
		more, err := v.search(from, upTo, since, visit)
		v.close()
		if !more {
			return err
		}
		from = v.End
	}
}

func (v view) search(from, upTo batch.Offset, since *int64, visit func(TimedOffset) bool) (more bool, _ error) {
	floor, err := v.timeFloor(*since)
	if err != nil {
		return false, err
	}
	sc, err := v.seek(max(from, floor), seekWindow)
	if err != nil {
		return false, err
	}
	defer sc.close()
	for sc.more() {
		b, err := sc.header()
		if err != nil || b.BaseOffset() >= upTo {
			return false, err
		}
		if b.MaxTimestamp() >= *since && b.LastOffset() >= from {
			if b, err = sc.batch(); err != nil {
				return false, err
			}
			for r, err := range b.Records() {
				if err != nil {
					return false, sc.damaged("%w", err)
				}
				if r.Timestamp >= *since && r.Offset >= from && r.Offset < upTo &&
					!visit(TimedOffset{r.Offset, r.Timestamp, b.LeaderEpoch()}) {
					return false, nil
				}
			}
		}
		sc.skip(b)
	}
	return true, nil
}
