package log

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
)

// maxGraces bounds cleaning.Graces.
const maxGraces = 32

// cleaning is how far compaction has come.
type cleaning struct {
	// Clean is the offset below which no key occurs twice.
	Clean batch.Offset `json:"clean"`
	// Expired is the offset below which tombstones have had their time.
	Expired batch.Offset `json:"expired"`
	// Graces are the tombstones from there up to Clean, oldest first. Keeping
	// their times here leaves their batches as the producer wrote them.
	Graces []grace `json:"graces,omitempty"`
}

// A grace says that the tombstones below End were first compacted by Since.
type grace struct {
	End   batch.Offset `json:"end"`
	Since int64        `json:"since"`
}

// truncate leaves the offsets from end on to be compacted afresh.
func (c *cleaning) truncate(end batch.Offset) {
	c.Clean, c.Expired = min(c.Clean, end), min(c.Expired, end)
	for i := range c.Graces {
		c.Graces[i].End = min(c.Graces[i].End, end)
	}
}

// A keyHash stands for a key. It is cryptographic because a collision would
// delete a record, and producers choose the keys.
type keyHash [16]byte

func hashKey(key []byte) keyHash {
	sum := sha256.Sum256(key)
	return keyHash(sum[:16])
}

// A compaction is one pass over a log's sealed segments.
type compaction struct {
	log      *Log
	now      time.Time
	config   Config
	segments []*segment   // those that it may rewrite
	last     batch.Offset // of the last committed record
	cleaning cleaning     // as it will be afterwards

	needed map[batch.ProducerID]batch.Offset // see producers.needed

	aborted   map[batch.ProducerID]ended
	surviving map[batch.ProducerID]bool // transactions open where the rewriting has got to, with records left

	dirty      batch.Offset             // where the unmapped records began
	latest     map[keyHash]batch.Offset // for each key from dirty up to cleaning.Clean
	tombstones bool                     // there are some in that range, or markers
}

// Compact runs one pass of compaction if the log's settings call for one. In
// the sealed segments below committed (the high watermark) and below every open
// transaction, it keeps only each key's latest record that was not aborted, drops
// expired tombstones and markers, and merges small segments. It
// always keeps the last committed record, so that readers can reach the end
// offset even if all after it is truncated. It can take long, so call it apart
// from Maintain. Appends and reads go on, and a truncation ends the pass early.
func (l *Log) Compact(ctx context.Context, committed batch.Offset, now time.Time) error {
	if err := l.compact(ctx, committed, now); !errors.Is(err, errGaveWay) {
		return err
	}
	return l.Err()
}

// errGaveWay ends a pass for which a truncation is waiting.
var errGaveWay = errors.New("compaction gave way to a truncation")

func (l *Log) compact(ctx context.Context, committed batch.Offset, now time.Time) error {
	l.cleanMu.Lock()
	defer l.cleanMu.Unlock()
	c, err := l.planCompaction(committed, now)
	if c == nil {
		return classify(err)
	}
	if err := c.mapKeys(ctx); err != nil {
		return err
	}
	for rest := c.segments; len(rest) > 0 && rest[0].Base < c.cleaning.Clean; {
		n := c.mergeable(rest)
		if err := c.rewrite(ctx, rest[:n]); err != nil {
			return err
		}
		rest = rest[n:]
	}
	if c.tombstones {
		// Folding the last two together only keeps some tombstones longer.
		c.cleaning.Graces = c.cleaning.Graces[:min(len(c.cleaning.Graces), maxGraces-1)]
		c.cleaning.Graces = append(c.cleaning.Graces, grace{c.cleaning.Clean, now.UnixMilli()})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Cleaning = c.cleaning
	l.backlog.stale.Store(true) // If a crash loses this, the pass is only repeated.
	return nil
}

// planCompaction returns nil if no pass is due.
func (l *Log) planCompaction(committed batch.Offset, now time.Time) (*compaction, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.errLocked(); err != nil || !l.config.Compact || len(l.segments) == 0 {
		return nil, err
	}
	if l.tooOld(l.active(), now) { // A quiet log has no append to roll it.
		if err := l.roll(now); err != nil {
			return nil, err
		}
	}
	var n int
	var size, dirtySize int64
	next, stable := l.state.Cleaning, l.state.Transactions.stable(committed)
	for _, s := range l.segments[:len(l.segments)-1] {
		dirty := s.End > next.Clean
		tooNew := l.config.MinCompactionLag > 0 && !elapsed(l.config.MinCompactionLag, s.newest(), now)
		if s.End > stable || dirty && tooNew {
			break
		}
		n, size = n+1, size+s.Size
		if dirty {
			dirtySize += s.Size
		}
	}
	due := dirtySize > 0 && float64(dirtySize) >= l.config.MinDirtyRatio*float64(size)
	for len(next.Graces) > 0 && elapsed(l.config.TombstoneRetention, next.Graces[0].Since, now) {
		next.Expired, next.Graces, due = next.Graces[0].End, next.Graces[1:], true
	}
	if !due || n == 0 {
		return nil, nil
	}
	next.Graces = slices.Clone(next.Graces)
	return &compaction{
		log: l, now: now, config: l.config, segments: slices.Clone(l.segments[:n]),
		last: min(committed, l.state.End) - 1, needed: l.state.Producers.needed(committed),
		aborted: l.state.Transactions.Aborted.byProducer(), surviving: map[batch.ProducerID]bool{},
		cleaning: next, dirty: next.Clean, latest: map[keyHash]batch.Offset{},
	}, nil
}

// mapKeys notes each key's latest offset, and moves cleaning.Clean as far as
// the keys fit in memory. The next pass goes on from there.
func (c *compaction) mapKeys(ctx context.Context) error {
	for _, s := range c.segments {
		if s.End <= c.dirty {
			continue
		}
		full := false
		err := c.each(ctx, s, func(b batch.Batch) (more bool, _ error) {
			if b.LastOffset() < c.dirty {
				return true, nil
			}
			if b.Control() || c.isAborted(b) {
				c.tombstones = c.tombstones || b.Control()
				return true, nil
			}
			for r, err := range b.Records() {
				if err != nil {
					return false, err
				}
				if r.Key == nil || r.Offset < c.dirty {
					continue
				}
				key := hashKey(r.Key)
				if _, known := c.latest[key]; !known && len(c.latest) >= max(c.config.CompactionKeys, 1) {
					c.cleaning.Clean, full = r.Offset, true
					return false, nil
				}
				c.latest[key] = r.Offset
				c.tombstones = c.tombstones || r.Value == nil
			}
			return true, nil
		})
		if err != nil || full {
			return err
		}
		c.cleaning.Clean = s.End
	}
	return nil
}

// keep decides a record's fate. One without a key, from before the topic was
// compacted, has nothing to supersede it.
func (c *compaction) keep(r batch.Record) bool {
	if r.Key == nil || r.Offset >= c.cleaning.Clean || r.Offset == c.last {
		return true
	}
	if r.Value == nil && r.Offset < c.cleaning.Expired {
		return false
	}
	return c.latest[hashKey(r.Key)] <= r.Offset
}

// keepHeader decides the fate of a batch that has lost all of its records.
// Followers derive their producer state, and their end, from what they copy.
func (c *compaction) keepHeader(b batch.Batch) bool {
	from, known := c.needed[b.ProducerID()]
	return known && b.LastOffset() >= from || b.LastOffset() == c.last
}

// mergeable returns how many of the leading segments fit in one.
func (c *compaction) mergeable(segments []*segment) int {
	n, size := 1, segments[0].Size
	for _, s := range segments[1:] {
		size += s.Size
		if size > min(c.config.SegmentBytes, maxSpan) || s.End-segments[0].Base > maxSpan || s.Base >= c.cleaning.Clean {
			break
		}
		n++
	}
	return n
}

// each calls visit for every batch of a sealed segment until it returns false.
func (c *compaction) each(ctx context.Context, s *segment, visit func(batch.Batch) (more bool, _ error)) error {
	if err := s.acquire(); err != nil {
		return err
	}
	defer s.release()
	sc := s.scan(0, s.Size, scanWindow)
	defer sc.close()
	for next := batch.Offset(0); sc.more(); {
		if c.log.truncating.Load() {
			return errGaveWay
		}
		if err := cmp.Or(ctx.Err(), c.log.Err()); err != nil {
			return err
		}
		b, err := sc.batch()
		if err != nil {
			return err
		}
		if b.BaseOffset() < next || b.LastOffset() >= s.End { // No checksum covers the offset.
			return sc.damaged("a batch at offset %d is out of order", b.BaseOffset())
		}
		switch more, err := visit(b); {
		case errors.Is(err, batch.ErrInvalid), errors.Is(err, batch.ErrCodec), errors.Is(err, batch.ErrTooLarge):
			return sc.damaged("%w", err) // It was valid when it was stored.
		case !more:
			return err
		}
		next = b.LastOffset() + 1
		sc.skip(b)
	}
	return nil
}
