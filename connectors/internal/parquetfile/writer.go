package parquetfile

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/xitongsys/parquet-go/parquet"
)

const (
	magic = "PAR1"
	// createdBy has the form that parquet-java parses. It ignores the string
	// statistics of a file whose writer it cannot name.
	createdBy = "logchute version 1"
)

// Writer assembles encoded chunks into one file.
type Writer struct {
	out     io.Writer
	written int64
	codec   Codec
	leaves  []leaf
	footer  parquet.FileMetaData
	group   *parquet.RowGroup // the one being written, if any
}

// NewWriter starts a file with the given top-level fields.
func NewWriter(out io.Writer, fields []Field, codec Codec) *Writer {
	schema := flatten(fields)
	w := &Writer{out: out, codec: codec, leaves: schema.leaves}
	w.footer = parquet.FileMetaData{Version: 1, Schema: schema.elements, CreatedBy: new(createdBy)}
	// Without column orders, readers must ignore min_value and max_value.
	order := &parquet.ColumnOrder{TYPE_ORDER: &parquet.TypeDefinedOrder{}}
	for range schema.leaves {
		w.footer.ColumnOrders = append(w.footer.ColumnOrders, order)
	}
	return w
}

// StartRowGroup begins a row group. A call of WriteChunk must follow for each
// leaf of the schema, depth first.
func (w *Writer) StartRowGroup(rows int) {
	w.group = &parquet.RowGroup{NumRows: int64(rows), FileOffset: new(w.offset()), TotalCompressedSize: new(int64)}
	w.footer.RowGroups = append(w.footer.RowGroups, w.group)
	w.footer.NumRows += int64(rows)
}

// WriteChunk writes the next leaf's chunk, given with its pages.
func (w *Writer) WriteChunk(chunk Chunk, pages []byte) error {
	if w.group == nil || len(w.group.Columns) == len(w.leaves) {
		return fmt.Errorf("a chunk is outside any row group of %d columns", len(w.leaves))
	}
	leaf, start := w.leaves[len(w.group.Columns)], w.offset()
	meta := &parquet.ColumnMetaData{
		Type:                  leaf.physical,
		Encodings:             []parquet.Encoding{parquet.Encoding_PLAIN, parquet.Encoding_RLE},
		PathInSchema:          leaf.path,
		Codec:                 w.codec.thrift(),
		NumValues:             int64(chunk.entries),
		TotalUncompressedSize: int64(chunk.uncompressedSize),
		TotalCompressedSize:   int64(chunk.size),
		DataPageOffset:        start + int64(chunk.dictionarySize),
		Statistics:            &parquet.Statistics{NullCount: new(int64(chunk.nulls)), MinValue: chunk.bounds.min, MaxValue: chunk.bounds.max},
	}
	if chunk.dictionarySize > 0 {
		meta.DictionaryPageOffset = &start
		meta.Encodings = append(meta.Encodings, parquet.Encoding_RLE_DICTIONARY)
	}
	w.group.Columns = append(w.group.Columns, &parquet.ColumnChunk{FileOffset: start, MetaData: meta})
	w.group.TotalByteSize += meta.TotalUncompressedSize
	*w.group.TotalCompressedSize += meta.TotalCompressedSize
	return w.write(pages)
}

// Close writes the footer. It does not close the underlying writer.
func (w *Writer) Close() error {
	for i, group := range w.footer.RowGroups {
		if len(group.Columns) != len(w.leaves) {
			return fmt.Errorf("row group %d has %d of %d columns", i, len(group.Columns), len(w.leaves))
		}
	}
	footer := thrift.NewTMemoryBuffer()
	if err := w.footer.Write(context.Background(), thrift.NewTCompactProtocolConf(footer, nil)); err != nil {
		return fmt.Errorf("encode the footer: %w", err)
	}
	return w.write(append(binary.LittleEndian.AppendUint32(footer.Bytes(), uint32(footer.Len())), magic...))
}

// Written returns the bytes written so far.
func (w *Writer) Written() int64 { return w.written }

// offset returns where the next write lands, allowing for the leading magic.
func (w *Writer) offset() int64 { return max(w.written, int64(len(magic))) }

func (w *Writer) write(data []byte) error {
	if w.written == 0 {
		n, err := io.WriteString(w.out, magic)
		if w.written += int64(n); err != nil {
			return err
		}
	}
	n, err := w.out.Write(data)
	w.written += int64(n)
	return err
}
