package parquetfile

import (
	"context"
	"fmt"
	"hash/crc32"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/xitongsys/parquet-go/compress"
	"github.com/xitongsys/parquet-go/parquet"
)

// pageSize is the size aimed at for a data page before compression. It is
// small enough to stay in cache between being encoded and being compressed.
const pageSize = 256 << 10

// Chunk describes the encoded pages of one column in one row group.
type Chunk struct {
	size             int
	uncompressedSize int
	dictionarySize   int // of the dictionary page, which is first; or zero
	entries, nulls   int
	bounds           bounds
}

// Encoder encodes chunks, and keeps its scratch space between them. It is not
// safe for concurrent use.
type Encoder struct {
	codec      Codec
	body       []byte
	page       Levels
	levels     levelEncoder
	dictionary wordDictionary
	header     *thrift.TMemoryBuffer
	protocol   thrift.TProtocol

	// The chunk being encoded, and the first error in it.
	out   []byte
	chunk Chunk
	err   error
}

// NewEncoder returns an encoder that compresses with codec.
func NewEncoder(codec Codec) *Encoder {
	header := thrift.NewTMemoryBuffer()
	return &Encoder{codec: codec, header: header, protocol: thrift.NewTCompactProtocolConf(header, nil)}
}

// Encode appends a chunk's pages to dst. There must be one value for each entry
// of levels at the column's highest definition level.
func (e *Encoder) Encode(dst []byte, column Column, levels Levels, values *Values) ([]byte, Chunk, error) {
	e.out = dst
	words := values.words
	switch physical := column.physical(); {
	case len(words) == 0 && values.arrays.count == 0:
		e.dataPages(column, levels, parquet.Encoding_PLAIN, 1, func(body []byte, _, _ int) []byte { return body })
	case physical == parquet.Type_BYTE_ARRAY:
		e.encodeArrays(column, levels, &values.arrays)
	case physical == parquet.Type_BOOLEAN:
		e.chunk.bounds = intBounds(words, 1)
		e.dataPages(column, levels, parquet.Encoding_PLAIN, 1, func(body []byte, from, to int) []byte {
			return appendBools(body, words[from:to])
		})
	case physical == parquet.Type_FIXED_LEN_BYTE_ARRAY:
		e.chunk.bounds = wideDecimalBounds(words)
		e.dataPages(column, levels, parquet.Encoding_PLAIN, wideDecimalSize, func(body []byte, from, to int) []byte {
			return appendWords(body, words[2*from:2*to], 8)
		})
	case physical == parquet.Type_INT32:
		e.encodeWords(column, levels, words, 4)
	default:
		e.encodeWords(column, levels, words, 8)
	}
	return e.finish()
}

func (e *Encoder) finish() ([]byte, Chunk, error) {
	out, chunk, err := e.out, e.chunk, e.err
	e.out, e.chunk, e.err = nil, Chunk{}, nil
	return out, chunk, err
}

func (e *Encoder) encodeWords(column Column, levels Levels, words []uint64, size int) {
	if d := &e.dictionary; d.build(words, size) {
		words = d.words
		e.body = appendWords(e.body[:0], words, size)
		e.dictionaryPages(column, levels, e.body, len(words), d.indices)
	} else {
		e.dataPages(column, levels, parquet.Encoding_PLAIN, size, func(body []byte, from, to int) []byte {
			return appendWords(body, words[from:to], size)
		})
	}
	if column.Kind == Double {
		e.chunk.bounds = doubleBounds(words)
	} else {
		e.chunk.bounds = intBounds(words, size)
	}
}

func (e *Encoder) encodeArrays(column Column, levels Levels, a *byteArrays) {
	a.settle()
	e.chunk.bounds = arrayBounds(a.data, column.Kind)
	if !a.plain {
		if pays(len(a.data), a.distinct, a.count, a.plainBytes) {
			e.dictionaryPages(column, levels, a.data, a.distinct, a.indices)
			return
		}
		a.makePlain()
	}
	end := 0
	e.dataPages(column, levels, parquet.Encoding_PLAIN, len(a.data)/a.count, func(body []byte, from, to int) []byte {
		start := end
		for range to - from {
			end += 4 + len(firstArray(a.data[end:]))
		}
		return append(body, a.data[start:end]...)
	})
}

func (e *Encoder) dictionaryPages(column Column, levels Levels, dictionary []byte, distinct int, indices []uint32) {
	e.writePage(&parquet.PageHeader{
		Type:                 parquet.PageType_DICTIONARY_PAGE,
		DictionaryPageHeader: &parquet.DictionaryPageHeader{NumValues: int32(distinct), Encoding: parquet.Encoding_PLAIN},
	}, dictionary)
	e.dataPages(column, levels, parquet.Encoding_RLE_DICTIONARY, 4, func(body []byte, from, to int) []byte {
		return appendIndices(body, indices[from:to], distinct)
	})
}

// dataPages writes all of a chunk's data pages. It calls appendValues for
// consecutive ranges of the values, each of which takes about valueSize bytes.
func (e *Encoder) dataPages(column Column, levels Levels, encoding parquet.Encoding, valueSize int,
	appendValues func(body []byte, from, to int) []byte,
) {
	pages := pager{rest: levels, maxDef: column.MaxDef}
	for done := 0; len(pages.rest) > 0; {
		page, entries, values := pages.next(e.page[:0], max(1, pageSize/valueSize))
		body := e.levels.append(e.body[:0], page, entries, column.MaxRep, func(r Run) uint8 { return r.Rep })
		body = e.levels.append(body, page, entries, column.MaxDef, func(r Run) uint8 { return r.Def })
		e.page, e.body = page, appendValues(body, done, done+values)
		e.writePage(&parquet.PageHeader{
			Type: parquet.PageType_DATA_PAGE,
			DataPageHeader: &parquet.DataPageHeader{
				NumValues:               int32(entries),
				Encoding:                encoding,
				DefinitionLevelEncoding: parquet.Encoding_RLE,
				RepetitionLevelEncoding: parquet.Encoding_RLE,
			},
		}, e.body)
		done += values
		e.chunk.entries += entries
		e.chunk.nulls += entries - values
	}
}

// writePage compresses body, completes header and adds both to the chunk.
func (e *Encoder) writePage(header *parquet.PageHeader, body []byte) {
	compressed := compress.Compress(body, e.codec.thrift())
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(compressed))
	header.Crc = new(int32(crc32.ChecksumIEEE(compressed)))
	e.header.Reset()
	if err := header.Write(context.Background(), e.protocol); err != nil && e.err == nil {
		e.err = fmt.Errorf("encode a page header: %w", err)
	}
	size := e.header.Len() + len(compressed)
	if cap(e.out)-len(e.out) < size {
		e.out = grow(e.out, size)
	}
	e.out = append(append(e.out, e.header.Bytes()...), compressed...)
	e.chunk.size += size
	e.chunk.uncompressedSize += e.header.Len() + len(body)
	if header.Type == parquet.PageType_DICTIONARY_PAGE {
		e.chunk.dictionarySize = size
	}
}
