package column

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"unsafe"

	"github.com/logchute/logchute/connectors/internal/parquetfile"
)

// rowGroup describes encoded rows. Its data has a part for each node that had a
// value: a leaf's pages, or a container's levels. From the latter come the
// chunks of the leaves that had none, even those that are yet to appear.
type rowGroup struct {
	rows  uint32
	parts []part
	// Where the data is in the spill, once it is sealed.
	offset   int64
	size     int
	checksum uint32
}

type part struct {
	id         int
	start, end int // in the row group's data
	// kind is what a leaf was when it was encoded.
	kind  Kind
	chunk parquetfile.Chunk
}

// scratch is the working space that a converter's builders share.
type scratch struct {
	encoder *parquetfile.Encoder
	output  *bufio.Writer
	group   []byte // a row group's data
	pages   []byte // a chunk that is made while a file is written
	levels  [maxColumnDepth + 1]parquetfile.Levels
	// ratio is encoded size over buffered size, in the last sizable row group.
	ratio float64
}

func newScratch(codec parquetfile.Codec) scratch {
	return scratch{encoder: parquetfile.NewEncoder(codec), ratio: 0.5}
}

// seal moves the buffered rows to the spill, and keeps the buffers for more.
func (b *Builder) seal() error {
	if b.rows == 0 {
		return nil
	}
	group, data, err := b.encode()
	if err != nil {
		return err
	}
	if group.offset, err = b.spill.Append(data); err != nil {
		return fmt.Errorf("spill a row group: %w", err)
	}
	group.size, group.checksum = len(data), crc32.ChecksumIEEE(data)
	b.sealed = append(b.sealed, group)
	b.sealedRows += int64(b.rows)
	b.sealedMemory += int64(unsafe.Sizeof(group))
	for _, p := range group.parts {
		const bounds, footerEntry = 32, 80 // typical sizes
		b.sealedMemory += int64(unsafe.Sizeof(p)) + bounds
		if !p.kind.nested() {
			b.sealedSize += int64(p.end-p.start) + footerEntry
		}
	}
	for id, buf := range b.buffers {
		if buf == nil {
			continue
		}
		// Memory is kept only for the columns that are still using it.
		if buf.memory() > 8*buf.size()+4096 {
			b.buffers[id] = nil
		} else {
			buf.reset()
		}
	}
	b.rows, b.input = 0, 0
	b.measure()
	return nil
}

// unseal reads a sealed row group's data into scratch space.
func (b *Builder) unseal(group rowGroup) ([]byte, error) {
	s := &b.converter.scratch
	if cap(s.group) < group.size {
		s.group = make([]byte, group.size)
	}
	data := s.group[:group.size]
	if n, err := b.spill.ReadAt(data, group.offset); n < len(data) {
		return nil, fmt.Errorf("read a row group back from the spill: %w", err)
	}
	if crc32.ChecksumIEEE(data) != group.checksum {
		return nil, fmt.Errorf("the row group at byte %d of the spill is damaged: check the disk that holds it", group.offset)
	}
	return data, nil
}

// encode encodes the buffered rows into scratch space, and leaves them buffered.
func (b *Builder) encode() (rowGroup, []byte, error) {
	s := &b.converter.scratch
	s.group = s.group[:0]
	group := rowGroup{rows: b.rows, parts: make([]part, 0, min(len(b.buffers), 32))}
	if err := b.encodeChildren(&group, b.converter.root, parquetfile.Levels{{Count: b.rows}}); err != nil {
		return rowGroup{}, nil, err
	}
	if b.measure(); b.size >= 64<<10 {
		s.ratio = float64(len(s.group)) / float64(b.size)
	}
	return group, s.group, nil
}

func (b *Builder) encodeChildren(group *rowGroup, parent *node, levels parquetfile.Levels) error {
	if keys := parent.keys; keys != nil {
		// Every entry has a key, so keys have the levels of the map itself.
		if err := b.encodeLeaf(group, keys, levels); err != nil {
			return err
		}
	}
	children := parent.members
	if parent.element != nil {
		children = []*node{parent.element}
	}
	s := &b.converter.scratch
	for _, n := range children {
		buf := b.existing(n)
		if buf == nil || buf.filled == 0 {
			continue
		}
		own := buf.appendLevels(s.levels[n.depth][:0], n, levels)
		s.levels[n.depth] = own
		encode := b.encodeLeaf
		if n.kind.nested() {
			encode = b.encodeContainer
		}
		if err := encode(group, n, own); err != nil {
			return err
		}
	}
	return nil
}

func (b *Builder) encodeContainer(group *rowGroup, n *node, levels parquetfile.Levels) error {
	s := &b.converter.scratch
	start := len(s.group)
	s.group = levels.Pack(s.group)
	group.parts = append(group.parts, part{id: n.id, start: start, end: len(s.group), kind: n.kind})
	return b.encodeChildren(group, n, levels)
}

func (b *Builder) encodeLeaf(group *rowGroup, n *node, levels parquetfile.Levels) error {
	s, buf := &b.converter.scratch, b.buffer(n)
	if n.kind == Double {
		buf.widen()
	}
	data, chunk, err := s.encoder.Encode(s.group, n.column(), levels, &buf.values)
	group.parts = append(group.parts, part{id: n.id, start: len(s.group), end: len(data), kind: n.kind, chunk: chunk})
	s.group = data
	return err
}
