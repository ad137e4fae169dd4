package log

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"sort"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Span is a run of whole, stored batches. It stays readable until Close,
// whatever happens to the log. The zero Span is empty. A Span is a value only
// to save an allocation: close one copy of it, and use none after that.
type Span struct {
	segment   *segment
	pos, size int64
	next      batch.Offset
	aborted   ended
}

// Len returns the number of bytes.
func (s *Span) Len() int { return int(s.size) }

// Next returns the offset at which to go on reading.
func (s *Span) Next() batch.Offset { return s.next }

// WriteTo sends the bytes to w, with sendfile if w is a bare socket.
func (s *Span) WriteTo(w io.Writer) (int64, error) {
	if s.size == 0 {
		return 0, nil
	}
	return s.segment.file.SendTo(w, s.pos, s.size)
}

// AppendTo appends the bytes to dst. batch.All takes them apart.
func (s *Span) AppendTo(dst []byte) ([]byte, error) {
	if s.size == 0 {
		return dst, nil
	}
	all := slices.Grow(dst, s.Len())[:len(dst)+s.Len()]
	if n, err := s.segment.file.ReadAt(all[len(dst):], s.pos); errors.Is(err, io.EOF) && n < s.Len() {
		return dst, corruption(s.segment.path(), s.pos+int64(n), "the file was cut short")
	} else if n < s.Len() {
		return dst, err
	}
	return all, nil
}

// Close releases the file and empties the Span. A second call does nothing.
func (s *Span) Close() {
	if s.segment != nil {
		s.segment.release()
	}
	*s = Span{next: s.next}
}

// Read returns batches from the first that ends at or after from, so it may
// start with earlier records. They lie wholly below upTo, in one segment, and
// fit in maxBytes, except that atLeastOne allows a first batch of any size.
// The Span is empty only if no batch qualifies. An offset below the start or
// past the end gives [ErrOffsetOutOfRange].
func (l *Log) Read(from, upTo batch.Offset, maxBytes int, atLeastOne bool) (Span, error) {
	l.mu.Lock()
	if start, end := l.state.Start, l.state.End; l.errLocked() == nil && (from < start || from > end) {
		l.mu.Unlock()
		return Span{}, fmt.Errorf("%w: %d is not between %d and %d", ErrOffsetOutOfRange, from, start, end)
	}
	for {
		v, err := l.viewLocked(from, upTo, math.MinInt64)
		l.mu.Unlock()
		if v.segment == nil {
			return Span{next: from}, err
		}
		span, exhausted, err := v.read(from, upTo, int64(maxBytes), atLeastOne)
		if span.size > 0 {
			return span, nil // The Span takes over the view's use of the file.
		}
		v.close()
		if !exhausted {
			return Span{next: from}, err
		}
		from = v.End // Compaction left nothing in the rest of this segment.
		l.mu.Lock()
	}
}

// A view is a segment as it was at one moment, open and usable without Log.mu.
type view struct {
	segmentInfo
	segment       *segment
	log           *Log
	indexInterval int64
	// aborted goes with the segment: compaction changes both at once.
	aborted ended
}

// viewLocked returns the first segment that may hold an offset in [from, upTo)
// and a timestamp of at least since. If there is none, its segment is nil.
func (l *Log) viewLocked(from, upTo batch.Offset, since int64) (view, error) {
	if err := l.errLocked(); err != nil || from >= upTo {
		return view{}, err
	}
	first := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].End > from })
	for _, s := range l.segments[first:] {
		if s.Base >= upTo {
			break
		}
		if s.Size == 0 || s.MaxTimestamp < since {
			continue
		}
		if err := s.acquire(); errors.Is(err, fs.ErrNotExist) {
			return view{}, corruption(s.path(), 0, "the file is missing")
		} else if err != nil {
			return view{}, err
		}
		return view{s.segmentInfo, s, l, l.config.IndexIntervalBytes, l.state.Transactions.Aborted}, nil
	}
	return view{}, nil
}

func (v view) close() { v.segment.release() }

// seek returns a scanner at or shortly before the batch that holds offset.
func (v view) seek(offset batch.Offset, window int) (*scanner, error) {
	var pos int64
	if offset > v.Base {
		var err error
		if pos, err = v.floor(offset, v.Size); err != nil {
			return nil, err
		}
	}
	return v.segment.scan(pos, v.Size, window), nil
}

// read is Read within one segment. It reads only the headers near each end of
// the span, and reports whether the segment holds nothing from that offset on.
func (v view) read(from, upTo batch.Offset, maxBytes int64, atLeastOne bool) (_ Span, exhausted bool, _ error) {
	sc, err := v.seek(from, seekWindow)
	if err != nil {
		return Span{}, false, err
	}
	defer sc.close()
	for {
		if !sc.more() {
			return Span{}, true, nil
		}
		b, err := sc.header()
		if err != nil {
			return Span{}, false, err
		}
		if b.LastOffset() >= from {
			if atLeastOne {
				maxBytes = max(maxBytes, int64(b.Size()))
			}
			break
		}
		sc.skip(b)
	}

	span := Span{segment: v.segment, pos: sc.pos, size: v.Size - sc.pos, next: v.End, aborted: v.aborted}
	if span.size <= maxBytes && v.End <= upTo {
		return span, false, nil
	}
	limit := span.pos + min(maxBytes, span.size)
	near, err := v.floor(upTo-1, limit)
	if err != nil {
		return Span{}, false, err
	}
	for sc.pos = max(sc.pos, near); sc.more(); {
		b, err := sc.header()
		if err != nil {
			return Span{}, false, err
		}
		if b.LastOffset() >= upTo || sc.pos+int64(b.Size()) > limit {
			span.next = b.BaseOffset()
			break
		}
		sc.skip(b)
	}
	span.size, span.next = sc.pos-span.pos, min(span.next, upTo)
	return span, false, nil
}
