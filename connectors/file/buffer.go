package file

import (
	"bytes"
	"slices"
	"sync"

	"github.com/logchute/logchute/connectors/file/internal/format"
)

// buffer is the memory of one batch. Its records may be slices of its data.
type buffer struct {
	format.Batch
	data     []byte
	position []byte
}

// resize makes data n bytes long, and keeps none of its content.
func (b *buffer) resize(n int) {
	if cap(b.data) < n {
		// The slack fits the overlap that only later batches of a file have.
		b.data = make([]byte, n+fingerprintBytes)
	}
	b.data = b.data[:n]
}

// bufferPool holds idle buffers, which pass from one file's reader to the next.
// It has room for all that one Ack is likely to cover.
type bufferPool chan *buffer

func newBufferPool() bufferPool { return make(bufferPool, 32) }

func (p bufferPool) get() *buffer {
	select {
	case b := <-p:
		b.Reset()
		return b
	default:
		return new(buffer)
	}
}

func (p bufferPool) put(b *buffer) {
	select {
	case p <- b:
	default:
	}
}

// loans are the buffers that the runtime holds, oldest first. One that is never
// acknowledged is never reused, because the runtime may still be sending it.
type loans struct {
	mu      sync.Mutex
	buffers []*buffer
}

func (l *loans) add(b *buffer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.buffers = append(l.buffers, b)
}

// settle gives the pool every buffer up to the one that ends at position.
func (l *loans) settle(position []byte, pool bufferPool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 1 + slices.IndexFunc(l.buffers, func(b *buffer) bool { return bytes.Equal(b.position, position) })
	for _, b := range l.buffers[:n] {
		pool.put(b)
	}
	l.buffers = slices.Delete(l.buffers, 0, n)
}
