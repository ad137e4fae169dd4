package kafka

import (
	"context"
	"errors"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"
)

const (
	// readBuffer is what each connection has to itself. A request that fits takes
	// no shared memory, so heartbeats get through however many records are waiting.
	readBuffer = 4 << 10
	// Buffers are reused in sizes that are powers of two, up to this one.
	keptBits      = 23
	maxKeptBuffer = 1 << keptBits
)

// memory is queued.max.request.bytes, in three shares. Neither a huge produce
// request nor a parked fetch can then hold up the usual producer.
type memory struct {
	produce, hugeProduce, other share
}

func newMemory(bytes int64) *memory {
	of := func(size int64) share { return share{size: size, free: semaphore.NewWeighted(size)} }
	return &memory{produce: of(bytes / 4), hugeProduce: of(bytes / 2), other: of(bytes / 4)}
}

// share is memory that requests get in the order in which they ask.
type share struct {
	size    int64
	free    *semaphore.Weighted
	waiting atomic.Int32
}

// lease is memory that a request holds. The zero value is none.
type lease struct {
	share *share
	bytes int64
}

// take waits for the memory of a whole request, since two that each held a part
// could wait for each other. One that is larger than its share takes all of it.
func (m *memory) take(ctx context.Context, f *frame, patience time.Duration) (lease, error) {
	s := &m.other
	switch {
	case f.size <= readBuffer:
		return lease{}, nil
	case f.api.key == kmsg.Produce && f.size > largeRequest:
		s = &m.hugeProduce
	case f.api.key == kmsg.Produce:
		s = &m.produce
	}
	l := lease{s, min(int64(f.capacity()), s.size)}
	if s.free.TryAcquire(l.bytes) {
		return l, nil
	}
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch err := s.free.Acquire(ctx, l.bytes); {
	case errors.Is(err, context.DeadlineExceeded):
		return lease{}, requestMemory.errorf("a %s request of %d bytes found no memory in %v; raise queued.max.request.bytes",
			f.api.key.Name(), f.size, patience)
	case err != nil:
		return lease{}, err
	}
	return l, nil
}

// wanted reports whether another request is waiting for this memory.
func (l lease) wanted() bool { return l.share != nil && l.share.waiting.Load() > 0 }

func (l lease) release() {
	if l.share != nil {
		l.share.free.Release(l.bytes)
	}
}

// buffers keeps those of produce requests for reuse, by the logarithm of their size.
type buffers [keptBits + 1]sync.Pool

// capacity is the size of the buffer that the frame ends up in.
func (f *frame) capacity() int {
	if f.api.key != kmsg.Produce || f.size > maxKeptBuffer {
		return f.size
	}
	return max(readBuffer, 1<<bits.Len(uint(f.size-1)))
}

// get returns a buffer of that capacity, or an empty one if it would have to allocate.
func (b *buffers) get(capacity int) *[]byte {
	if capacity <= maxKeptBuffer {
		if buf, ok := b[bits.Len(uint(capacity))-1].Get().(*[]byte); ok {
			return buf
		}
	}
	return new([]byte)
}

func (b *buffers) put(buf *[]byte) {
	if size := uint(cap(*buf)); size <= maxKeptBuffer && bits.OnesCount(size) == 1 {
		b[bits.Len(size)-1].Put(buf)
	}
}
