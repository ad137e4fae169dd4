package parquetrows

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The most that a page may have. Writers aim at a few hundredths of either.
const (
	maxPageBytes  = 512 << 20
	maxPageValues = 128 << 20
)

// checkPages holds the page headers of a row group to what the footer says. The
// library allocates what a header claims, and no checksum covers headers.
func checkPages(file io.ReaderAt, group *format.RowGroup) error {
	for i := range group.Columns {
		if chunk := &group.Columns[i].MetaData; !pagesFit(file, chunk) {
			return fmt.Errorf("a page of its column %s is damaged, or is larger than %d MiB", strings.Join(chunk.PathInSchema, "."), maxPageBytes>>20)
		}
	}
	return nil
}

func pagesFit(file io.ReaderAt, chunk *format.ColumnMetaData) bool {
	offset := chunk.DataPageOffset
	if chunk.DictionaryPageOffset > 0 {
		offset = chunk.DictionaryPageOffset
	}
	buffered := bufio.NewReaderSize(nil, 256)
	for end, left := offset+chunk.TotalCompressedSize, chunk.NumValues; left > 0; {
		section := io.NewSectionReader(file, offset, end-offset)
		buffered.Reset(section)
		var header format.PageHeader
		if offset < 0 || thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffered)).Decode(&header) != nil {
			return false
		}
		values := int64(header.DataPageHeader.V.NumValues) + int64(header.DataPageHeaderV2.V.NumValues)
		size := int64(header.UncompressedPageSize)
		read, _ := section.Seek(0, io.SeekCurrent) // It cannot fail.
		offset += read - int64(buffered.Buffered()) + int64(header.CompressedPageSize)
		if header.CompressedPageSize < 0 || offset > end || size > min(chunk.TotalUncompressedSize, maxPageBytes) ||
			values < 0 || values > min(left, maxPageValues) || int64(header.DictionaryPageHeader.V.NumValues) > 8*size {
			return false
		}
		left -= values
	}
	return true
}
