package batch

import (
	"errors"
	"runtime"
	"sync"
)

const (
	// MaxDecompressedBytes bounds the records of any compressed batch.
	MaxDecompressedBytes = 128 << 20
	// usualBytes is what nearly every batch fits in, and all that a pooled
	// decompressor holds.
	usualBytes = 8 << 20
)

// Memory and cores belong to the process, and so do these.
var (
	decompressors = sync.Pool{New: func() any { return &decompressor{limit: usualBytes} }}
	// However many producers there are, their batches are expanded one for each
	// core, and those beyond usualBytes one at a time.
	usualTurns, largeTurn = make(turns, runtime.GOMAXPROCS(0)), make(turns, 1)
)

// turns bounds how many goroutines do something at once. Nil bounds nothing.
type turns chan struct{}

func (t turns) take(work func() error) error {
	if t != nil {
		t <- struct{}{}
		defer func() { <-t }()
	}
	return work()
}

// expand passes the batch's encoded records to use, which must not keep them. A
// caller that gives turns must not block in use, since others wait for it.
func (b Batch) expand(limit int, usual, large turns, use func(records []byte) error) error {
	if b.Codec() == None {
		return use(b[HeaderSize:])
	}
	with := func(d *decompressor) error {
		records, err := d.decompress(b.Codec(), b[HeaderSize:])
		if err != nil {
			return err
		}
		return use(records)
	}
	err := usual.take(func() error {
		d := decompressors.Get().(*decompressor)
		defer decompressors.Put(d)
		return with(d)
	})
	if limit > usualBytes && errors.Is(err, ErrExpands) {
		return large.take(func() error { return with(&decompressor{limit: limit}) })
	}
	return err
}
