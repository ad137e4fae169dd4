package lake

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	minArena = 64 << 10
	maxArena = 64 << 20

	// In the arena a record follows its link: where the next of its queue is,
	// and its own size.
	linkSize = 4 + 4
	// A record starts with its partition's number, offset, timestamp, and the
	// sizes of its key and value.
	headerSize = 4 + 8 + 8 + 4 + 4
	noKey      = 1<<32 - 1
	// In the spill a block starts with the place of the one before it.
	blockHeaderSize = 8 + 4 + 4
)

// backlog keeps unconverted records in any number of queues, at a fixed cost in
// memory for each. The queues share one arena, in which each is a linked list.
// When that is full, every list becomes a block in the spill, linked to the
// queue's block before it.
type backlog struct {
	spill *spill
	limit int
	arena []byte
	// dirty holds the queues that have records in the arena.
	dirty []*queue

	// A record gives its partition as an index into partitions.
	partitions []sdk.Partition
	numbers    map[sdk.Partition]uint32
}

// queue is the records of one file. The zero value is empty.
type queue struct {
	// bytes is the size of all its values.
	bytes int64
	// count records are in the arena, from head to tail.
	count, head, tail uint32
	last              block
}

// block locates records in the spill. The zero value is no block.
type block struct {
	offset         int64
	size, checksum uint32
}

func newBacklog(spill *spill, memory int64) backlog {
	return backlog{spill: spill, limit: int(min(max(memory, minArena), maxArena)), numbers: map[sdk.Partition]uint32{}}
}

func (b *backlog) add(q *queue, value []byte, origin column.Origin) error {
	size := headerSize + len(origin.Key) + len(value)
	if len(b.arena)+linkSize+size > b.limit {
		if err := b.flush(); err != nil {
			return err
		}
	}
	if b.arena == nil {
		b.arena = make([]byte, 0, b.limit)
	}
	order, at := binary.LittleEndian, uint32(len(b.arena))
	if q.count == 0 {
		q.head, b.dirty = at, append(b.dirty, q)
	} else {
		order.PutUint32(b.arena[q.tail:], at)
	}
	q.count, q.tail, q.bytes = q.count+1, at, q.bytes+int64(len(value))

	keySize := uint32(len(origin.Key))
	if origin.Key == nil {
		keySize = noKey
	}
	out := order.AppendUint32(order.AppendUint32(b.arena, 0), uint32(size))
	out = order.AppendUint32(out, b.number(origin.Partition))
	out = order.AppendUint64(out, uint64(origin.Offset))
	out = order.AppendUint64(out, uint64(origin.Timestamp.UnixMicro()))
	out = order.AppendUint32(order.AppendUint32(out, keySize), uint32(len(value)))
	b.arena = append(append(out, origin.Key...), value...)
	return nil
}

func (b *backlog) number(p sdk.Partition) uint32 {
	n, ok := b.numbers[p]
	if !ok {
		n = uint32(len(b.partitions))
		b.numbers[p], b.partitions = n, append(b.partitions, p)
	}
	return n
}

// flush moves the arena to the spill.
func (b *backlog) flush() error {
	order, header := binary.LittleEndian, make([]byte, 0, blockHeaderSize)
	for _, q := range b.dirty {
		header = order.AppendUint32(order.AppendUint32(order.AppendUint64(header[:0], uint64(q.last.offset)), q.last.size), q.last.checksum)
		offset, err := b.spill.Append(header)
		q.last = block{offset: offset, size: blockHeaderSize, checksum: crc32.ChecksumIEEE(header)}
		for at := q.head; q.count > 0 && err == nil; at, q.count = order.Uint32(b.arena[at:]), q.count-1 {
			record := b.arena[at+linkSize:][:order.Uint32(b.arena[at+4:])]
			q.last.size += uint32(len(record))
			q.last.checksum = crc32.Update(q.last.checksum, crc32.IEEETable, record)
			_, err = b.spill.Append(record)
		}
		if err != nil {
			return fmt.Errorf("spill records: %w", err)
		}
	}
	b.arena, b.dirty = b.arena[:0], b.dirty[:0]
	return nil
}

// read visits the records of a queue in order. It borrows the arena, and so
// must follow a flush.
func (b *backlog) read(ctx context.Context, q *queue, visit func(value []byte, origin column.Origin) error) error {
	blocks, err := b.blocks(q)
	if err != nil {
		return err
	}
	for _, block := range blocks {
		if err := ctx.Err(); err != nil {
			return err
		}
		b.arena = slices.Grow(b.arena, int(block.size))
		data := b.arena[:block.size]
		if _, err := b.spill.ReadAt(data, block.offset); err != nil {
			return fmt.Errorf("read records back from the spill: %w", err)
		}
		if crc32.ChecksumIEEE(data) != block.checksum {
			return b.damaged()
		}
		for data = data[blockHeaderSize:]; len(data) > 0; {
			var value []byte
			var origin column.Origin
			value, origin, data = b.cutRecord(data)
			if err := visit(value, origin); err != nil {
				return err
			}
		}
	}
	return nil
}

// blocks returns a queue's blocks in order.
func (b *backlog) blocks(q *queue) (blocks []block, err error) {
	order, header := binary.LittleEndian, make([]byte, blockHeaderSize)
	for at := q.last; at.size > 0; {
		blocks = append(blocks, at)
		if _, err := b.spill.ReadAt(header, at.offset); err != nil {
			return nil, fmt.Errorf("read records back from the spill: %w", err)
		}
		before := block{int64(order.Uint64(header)), order.Uint32(header[8:]), order.Uint32(header[12:])}
		if before.offset < 0 || before.offset > at.offset-int64(before.size) {
			return nil, b.damaged()
		}
		at = before
	}
	slices.Reverse(blocks)
	return blocks, nil
}

func (b *backlog) cutRecord(data []byte) (value []byte, origin column.Origin, rest []byte) {
	order := binary.LittleEndian
	origin = column.Origin{
		Partition: b.partitions[order.Uint32(data)],
		Offset:    sdk.Offset(order.Uint64(data[4:])),
		Timestamp: time.UnixMicro(int64(order.Uint64(data[12:]))),
	}
	keySize, valueSize, rest := order.Uint32(data[20:]), order.Uint32(data[24:]), data[headerSize:]
	if keySize != noKey {
		origin.Key, rest = rest[:keySize], rest[keySize:]
	}
	return rest[:valueSize], origin, rest[valueSize:]
}

func (b *backlog) damaged() error {
	return fmt.Errorf("a scratch file in %s is damaged: check the disk that holds it", b.spill.dir)
}

func (b *backlog) reset() { b.arena, b.dirty = nil, nil }
