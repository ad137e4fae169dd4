package log

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/logchute/logchute/broker/internal/batch"
)

// How much a scanner reads at a time.
const (
	seekWindow = 4096 + 2*batch.HeaderSize // every header between two index entries, by default
	scanWindow = 256 << 10
)

// scanners only saves allocating a buffer for each read.
var scanners = sync.Pool{New: func() any { return new(scanner) }}

// A scanner walks the batches in part of a segment that its caller has
// acquired. Bytes that are not a batch give a *CorruptionError; any other
// error is the disk's, and says nothing about the data.
type scanner struct {
	segment  *segment
	pos, end int64 // of the next batch, and of the part
	window   int

	buf    []byte
	bufPos int64
}

func (s *segment) scan(pos, end int64, window int) *scanner {
	sc := scanners.Get().(*scanner)
	*sc = scanner{segment: s, pos: pos, end: end, window: window, buf: sc.buf[:0]}
	return sc
}

func (sc *scanner) close() {
	sc.segment = nil
	scanners.Put(sc)
}

func (sc *scanner) more() bool { return sc.pos < sc.end }

// skip moves past the batch that header or batch has just returned.
func (sc *scanner) skip(b batch.Batch) { sc.pos += int64(b.Size()) }

// header returns the next batch's header, valid until the next read.
func (sc *scanner) header() (batch.Batch, error) {
	data, err := sc.peek(batch.HeaderSize)
	if err != nil {
		return nil, err
	}
	b, err := batch.Header(data)
	switch base := sc.segment.Base; {
	case err != nil:
		return nil, sc.damaged("%w", err)
	case int64(b.Size()) > sc.end-sc.pos:
		return nil, sc.damaged("a batch of %d bytes runs past the end", b.Size())
	// A follower's first batch may begin before the log does.
	case b.BaseOffset() < base && sc.pos > 0 || b.LastOffset() < max(base, b.BaseOffset()) || b.LastOffset()-base > maxSpan:
		return nil, sc.damaged("offsets %d to %d do not belong in this segment", b.BaseOffset(), b.LastOffset())
	}
	return b, nil
}

// batch returns the whole next batch with its checksum verified, valid until
// the next read.
func (sc *scanner) batch() (batch.Batch, error) {
	b, err := sc.header()
	if err != nil {
		return nil, err
	}
	data, err := sc.peek(b.Size())
	if err != nil {
		return nil, err
	}
	if b, _, err = batch.Next(data); err != nil {
		return nil, sc.damaged("%w", err)
	}
	return b, nil
}

func (sc *scanner) peek(n int) ([]byte, error) {
	if sc.pos < sc.bufPos || sc.pos+int64(n) > sc.bufPos+int64(len(sc.buf)) {
		want := int(min(int64(max(n, sc.window)), sc.end-sc.pos))
		buf := slices.Grow(sc.buf[:0], want)[:want]
		got, err := sc.segment.file.ReadAt(buf, sc.pos)
		sc.buf, sc.bufPos = buf[:got], sc.pos
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if got < n {
			return nil, sc.damaged("the file ends %d bytes into a batch", got)
		}
	}
	return sc.buf[sc.pos-sc.bufPos:][:n], nil
}

func (sc *scanner) damaged(format string, args ...any) error {
	return corruption(sc.segment.path(), sc.pos, format, args...)
}
