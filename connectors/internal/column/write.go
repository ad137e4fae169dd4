package column

import (
	"bufio"
	"io"

	"github.com/logchute/logchute/connectors/internal/parquetfile"
)

// WriteTo writes all the rows as one Parquet file with the converter's present
// schema. It leaves the builder as it is, so a failed write can be repeated.
//
// It also fixes the types of that schema, since a file now depends on them: an
// Int64 no longer widens, and rescues a fraction. So append all of a commit's
// records, sealing builders to save memory, before writing any of its files.
func (b *Builder) WriteTo(out io.Writer) (int64, error) {
	c := b.converter
	if c.scratch.output == nil {
		c.scratch.output = bufio.NewWriterSize(nil, 64<<10)
	}
	output := c.scratch.output
	output.Reset(out)
	defer output.Reset(nil)

	w := fileWriter{
		file:    parquetfile.NewWriter(output, c.Schema().parquet(), c.config.Codec),
		scratch: &c.scratch,
		leaves:  c.root.appendLeaves(nil),
		parts:   map[int]*part{},
	}
	for _, leaf := range w.leaves {
		leaf.frozen = true
	}
	err := b.writeGroups(&w)
	if err == nil {
		err = w.file.Close()
	}
	if err == nil {
		err = output.Flush()
	}
	return w.file.Written() - int64(output.Buffered()), err
}

func (b *Builder) writeGroups(w *fileWriter) error {
	for _, group := range b.sealed {
		data, err := b.unseal(group)
		if err != nil {
			return err
		}
		if err := w.writeGroup(group, data); err != nil {
			return err
		}
	}
	if b.rows == 0 {
		return nil
	}
	group, data, err := b.encode()
	if err != nil {
		return err
	}
	return w.writeGroup(group, data)
}

func (n *node) appendLeaves(leaves []*node) []*node {
	if !n.kind.nested() {
		return append(leaves, n)
	}
	for _, child := range n.children() {
		leaves = child.appendLeaves(leaves)
	}
	return leaves
}

// fileWriter brings row groups up to the final schema as it writes them.
type fileWriter struct {
	file    *parquetfile.Writer
	scratch *scratch
	leaves  []*node

	// The row group being written.
	rows  uint32
	data  []byte
	parts map[int]*part
}

func (w *fileWriter) writeGroup(group rowGroup, data []byte) error {
	w.rows, w.data = group.rows, data
	clear(w.parts)
	for i := range group.parts {
		w.parts[group.parts[i].id] = &group.parts[i]
	}
	w.file.StartRowGroup(int(group.rows))
	for _, leaf := range w.leaves {
		pages, chunk, err := w.chunk(leaf)
		if err != nil {
			return err
		}
		if err := w.file.WriteChunk(chunk, pages); err != nil {
			return err
		}
	}
	return nil
}

func (w *fileWriter) chunk(leaf *node) (pages []byte, chunk parquetfile.Chunk, err error) {
	s := w.scratch
	switch p := w.parts[leaf.id]; {
	case p == nil:
		var levels parquetfile.Levels
		if levels, err = w.nullLevels(leaf); err == nil {
			s.pages, chunk, err = s.encoder.Encode(s.pages[:0], leaf.column(), levels, new(parquetfile.Values))
		}
	case p.kind != leaf.kind:
		s.pages, chunk, err = s.encoder.Widen(s.pages[:0], leaf.column(), p.chunk, w.data[p.start:p.end])
	default:
		return w.data[p.start:p.end], p.chunk, nil
	}
	return s.pages, chunk, err
}

// nullLevels returns the levels of a leaf with no values in the row group: they
// are those of its nearest ancestor that has any.
func (w *fileWriter) nullLevels(leaf *node) (levels parquetfile.Levels, err error) {
	levels = w.scratch.levels[0][:0]
	defer func() { w.scratch.levels[0] = levels }()
	for n := leaf.parent; n != nil; n = n.parent {
		if p := w.parts[n.id]; p != nil {
			return levels.Unpack(w.data[p.start:p.end])
		}
	}
	return levels.Append(0, 0, w.rows), nil
}
