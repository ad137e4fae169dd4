package parquetfile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/xitongsys/parquet-go/parquet"
)

// CountRows returns the number of rows that a file's footer gives.
func CountRows(file io.ReaderAt, size int64) (int64, error) {
	// A file ends with its footer's length and the magic. Most footers fit in
	// the first read.
	const trailerSize, firstRead = 8, 64 << 10
	if size < trailerSize+4 {
		return 0, errors.New("it is too short for Parquet")
	}
	tail := make([]byte, min(size, firstRead))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return 0, err
	}
	trailer := tail[len(tail)-trailerSize:]
	length := int64(binary.LittleEndian.Uint32(trailer)) + trailerSize
	if string(trailer[4:]) != "PAR1" || length > size {
		return 0, errors.New("it has no Parquet footer")
	}
	if length > int64(len(tail)) {
		tail = make([]byte, length)
		if _, err := file.ReadAt(tail, size-length); err != nil {
			return 0, err
		}
	}
	buffer := thrift.NewTMemoryBuffer()
	_, _ = buffer.Write(tail[int64(len(tail))-length:]) // Memory takes every write.
	// The limit keeps a damaged length from asking for gigabytes.
	protocol := thrift.NewTCompactProtocolConf(buffer, &thrift.TConfiguration{MaxMessageSize: int32(min(length, 1<<30))})
	rows, err := readNumRows(protocol)
	if err != nil {
		return 0, fmt.Errorf("its footer cannot be read: %w", err)
	}
	return rows, nil
}

// readNumRows skips all else, which checks its framing and allocates none of it.
func readNumRows(protocol thrift.TProtocol) (int64, error) {
	const numRowsField = 3
	ctx, metadata := context.Background(), parquet.FileMetaData{NumRows: -1}
	if _, err := protocol.ReadStructBegin(ctx); err != nil {
		return 0, err
	}
	for {
		_, kind, id, err := protocol.ReadFieldBegin(ctx)
		switch {
		case err != nil:
		case kind == thrift.STOP && metadata.NumRows < 0:
			err = errors.New("it has no row count")
		case kind == thrift.STOP:
			return metadata.NumRows, nil
		case id == numRowsField && kind == thrift.I64:
			err = metadata.ReadField3(ctx, protocol)
		default:
			err = protocol.Skip(ctx, kind)
		}
		if err != nil {
			return 0, err
		}
	}
}
