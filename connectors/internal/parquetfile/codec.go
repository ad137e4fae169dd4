package parquetfile

import (
	"fmt"

	"github.com/xitongsys/parquet-go/parquet"
)

// Codec is a compression of pages. The zero value is Snappy.
type Codec uint8

// The codecs that every common reader supports.
const (
	Snappy Codec = iota
	Zstd
	Gzip
	Uncompressed
)

// ParseCodec returns the codec called snappy, zstd, gzip or none.
func ParseCodec(name string) (Codec, error) {
	for codec := range Uncompressed + 1 {
		if codec.String() == name {
			return codec, nil
		}
	}
	return 0, fmt.Errorf("unknown compression %q: use snappy, zstd, gzip or none", name)
}

// String returns the name that ParseCodec reads.
func (c Codec) String() string {
	return [...]string{"snappy", "zstd", "gzip", "none"}[c]
}

func (c Codec) thrift() parquet.CompressionCodec {
	return [...]parquet.CompressionCodec{
		parquet.CompressionCodec_SNAPPY,
		parquet.CompressionCodec_ZSTD,
		parquet.CompressionCodec_GZIP,
		parquet.CompressionCodec_UNCOMPRESSED,
	}[c]
}
