package column

import (
	"errors"
	"io"
	"time"
	"unsafe"

	"github.com/logchute/logchute/connectors/internal/jsonscan"
	"github.com/logchute/logchute/connectors/internal/parquetfile"
	"github.com/logchute/logchute/plugins/sdk"
)

// A builder seals a row group by itself when it reaches any of these.
const (
	maxGroupRows = 1 << 17
	maxGroupSize = 32 << 20 // in buffers
	// maxGroupInput, in bytes of JSON, bounds what readers have to decode when
	// long values repeat or lists are full of nulls.
	maxGroupInput = 256 << 20
)

// Spill is append-only scratch space for sealed row groups, which any number of
// builders may share. It has to last until their files are written.
type Spill interface {
	io.ReaderAt
	// Append adds data, which it must not keep, and returns where it starts.
	Append(data []byte) (offset int64, err error)
}

// Origin is where a record was in the log. It fills the metadata columns.
type Origin struct {
	Partition sdk.Partition
	Offset    sdk.Offset
	Timestamp time.Time
	Key       []byte // nil if the record has none
}

// Builder collects the rows of one Parquet file. It starts with no memory and
// needs no closing: make one for each file, and drop it afterwards.
type Builder struct {
	converter *Converter
	spill     Spill

	sealed       []rowGroup
	sealedRows   int64
	sealedSize   int64
	sealedMemory int64

	buffers []*buffer // by node id; nil where a node has had no value
	rows    uint32
	input   int // bytes of JSON in the buffered rows

	// Adding the buffers up takes time in proportion to the columns, so it is
	// done only once in a proportional amount of input.
	size, memory int
	unmeasured   int
}

// NewBuilder returns an empty builder that seals row groups into spill.
func (c *Converter) NewBuilder(spill Spill) *Builder {
	return &Builder{converter: c, spill: spill}
}

// Append adds a parsed record as a row, and reports whether the row has
// anything in _rescued. It keeps no reference to its arguments. If the spill
// fails, the row has not been added.
func (b *Builder) Append(record *Record, from Origin) (rescued bool, err error) {
	if len(record.Tokens) == 0 {
		return false, errors.New("the record has not been parsed")
	}
	if b.rows == maxGroupRows || b.size >= maxGroupSize || b.input >= maxGroupInput {
		if err := b.seal(); err != nil {
			return false, err
		}
	}
	c := b.converter
	c.row.start(record)
	if c.config.Metadata {
		b.appendMetadata(&from, b.rows)
		b.unmeasured += len(from.Key) + 32
	}
	if record.Tokens[0].Kind == jsonscan.Object {
		b.appendObject(c.root, 0, b.rows)
	} else {
		c.rescue(0, NotAnObject, nil)
	}
	if rescued = len(c.row.rescued) > 0; rescued {
		c.row.rescued = append(c.row.rescued, '}')
		b.take(c.rescued, b.rows).AddBytes(c.row.rescued)
	}
	c.row.record = nil
	b.rows++
	b.input += len(record.Text)
	if b.unmeasured += len(record.Text) + len(c.row.rescued); b.unmeasured >= 256*len(b.buffers) {
		b.measure()
	}
	return rescued, nil
}

// Rows returns the number of rows appended.
func (b *Builder) Rows() int64 { return b.sealedRows + int64(b.rows) }

// Memory returns about how many bytes the builder holds, in constant time.
func (b *Builder) Memory() int64 {
	return b.sealedMemory + int64(int(unsafe.Sizeof(*b))+8*cap(b.buffers)+b.memory+b.unmeasured)
}

// Size estimates the size of the file, in constant time.
func (b *Builder) Size() int64 {
	return b.sealedSize + int64(float64(b.size+b.unmeasured/2)*b.converter.scratch.ratio)
}

// Seal moves the buffered rows, if any, to the spill as a row group, and frees
// their memory. More rows may follow. After an error the rows are still held.
func (b *Builder) Seal() error {
	if err := b.seal(); err != nil {
		return err
	}
	b.buffers, b.memory = nil, 0
	return nil
}

// existing returns the buffer of n, or nil. Unlike buffer, it is inlined.
func (b *Builder) existing(n *node) *buffer {
	if uint(n.id) < uint(len(b.buffers)) {
		return b.buffers[n.id]
	}
	return nil
}

func (b *Builder) buffer(n *node) *buffer {
	if buf := b.existing(n); buf != nil {
		return buf
	}
	if n.id >= len(b.buffers) {
		b.buffers = append(b.buffers, make([]*buffer, b.converter.ids+1-len(b.buffers))...)
	}
	b.converter.place(n)
	buf := new(buffer)
	b.buffers[n.id] = buf
	b.memory += buf.memory()
	return buf
}

// take marks a slot of a leaf as having a value, which the caller then adds.
func (b *Builder) take(n *node, slot uint32) *parquetfile.Values {
	buf := b.buffer(n)
	buf.take(slot)
	return &buf.values
}

func (b *Builder) measure() {
	b.size, b.memory, b.unmeasured = 0, 0, 0
	for _, buf := range b.buffers {
		if buf != nil {
			b.size += buf.size()
			b.memory += buf.memory()
		}
	}
}
