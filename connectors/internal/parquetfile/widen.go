package parquetfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/xitongsys/parquet-go/compress"
	"github.com/xitongsys/parquet-go/parquet"
)

// Widen appends to dst the Double form of an Int64 chunk, whose pages must be
// as an encoder with the same codec made them. Both types take eight bytes, so
// levels and dictionary indices stay as they are.
func (e *Encoder) Widen(dst []byte, column Column, chunk Chunk, pages []byte) ([]byte, Chunk, error) {
	e.out = dst
	e.chunk = Chunk{entries: chunk.entries, nulls: chunk.nulls}
	if b := chunk.bounds; b.min != nil {
		e.chunk.bounds = doubleBounds([]uint64{widen(binary.LittleEndian.Uint64(b.min)), widen(binary.LittleEndian.Uint64(b.max))})
	}
	in := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(pages)}
	protocol := thrift.NewTCompactProtocolConf(in, nil)
	for in.Len() > 0 && e.err == nil {
		var header parquet.PageHeader
		if err := header.Read(context.Background(), protocol); err != nil {
			e.err = fmt.Errorf("read a page header back: %w", err)
			break
		}
		body, err := compress.Uncompress(in.Next(int(header.CompressedPageSize)), e.codec.thrift())
		if err != nil {
			e.err = fmt.Errorf("read a page back: %w", err)
			break
		}
		e.body = append(e.body[:0], body...) // Without a codec, body is the caller's.
		for values := plainValues(&header, e.body, column); len(values) > 0; values = values[8:] {
			binary.LittleEndian.PutUint64(values, widen(binary.LittleEndian.Uint64(values)))
		}
		e.writePage(&header, e.body)
	}
	return e.finish()
}

// plainValues returns the part of a page's body that holds PLAIN values.
func plainValues(header *parquet.PageHeader, body []byte, column Column) []byte {
	if header.Type == parquet.PageType_DICTIONARY_PAGE {
		return body
	}
	if header.DataPageHeader.Encoding != parquet.Encoding_PLAIN {
		return nil
	}
	for _, maxLevel := range [...]uint8{column.MaxRep, column.MaxDef} {
		if maxLevel > 0 {
			body = body[4+len(firstArray(body)):]
		}
	}
	return body
}
