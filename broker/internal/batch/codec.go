package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is the compression of a batch's records.
type Codec int8

// The codecs, numbered as in a batch's attributes.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// String returns the codec's name in Kafka's configuration.
func (c Codec) String() string {
	if c < None || c > Zstd {
		return fmt.Sprintf("codec %d", int8(c))
	}
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}

// Java's snappy stream is this magic and two version numbers, then blocks that
// each follow their length. Other clients send one bare block.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = len(xerialMagic) + 8
)

// snappyRatio is more than a snappy block can expand: 64 bytes from three.
const snappyRatio = 22

// Codec state is costly to make, and this pool only saves making it again.
var compressors sync.Pool

// A decompressor holds the output buffer and each codec's state, made on first use.
type decompressor struct {
	limit int
	out   []byte
	src   bytes.Reader
	gzip  gzip.Reader
	lz4   *lz4.Reader
	zstd  *zstd.Decoder
}

// decompress returns bytes that are valid until its next call.
func (d *decompressor) decompress(codec Codec, src []byte) ([]byte, error) {
	d.out = d.out[:0]
	d.src.Reset(src)
	defer d.src.Reset(nil)
	var err error
	switch codec {
	case Gzip:
		if err = d.gzip.Reset(&d.src); err == nil {
			err = d.drain(&d.gzip)
		}
	case Snappy:
		err = d.unsnappy(src)
	case LZ4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(&d.src)
		err = d.drain(d.lz4)
	case Zstd:
		err = d.unzstd(src)
	default:
		return nil, fmt.Errorf("%w: %v", ErrCodec, codec)
	}
	switch {
	case errors.Is(err, ErrTooLarge):
		return nil, fmt.Errorf("%w to more than %d bytes; send smaller batches", ErrExpands, d.limit)
	case err != nil:
		return nil, fmt.Errorf("%w: %v: %w", ErrInvalid, codec, err)
	}
	return d.out, nil
}

// grow makes room for n more bytes. It doubles, which append stops doing, and
// passes the limit by only the byte that shows it was passed.
func (d *decompressor) grow(n int) {
	if need := len(d.out) + n; need > cap(d.out) {
		d.out = append(make([]byte, 0, max(need, min(max(2*need, 64<<10), d.limit+1))), d.out...)
	}
}

func (d *decompressor) drain(r io.Reader) error {
	for {
		if len(d.out) == cap(d.out) {
			d.grow(1)
		}
		n, err := r.Read(d.out[len(d.out):cap(d.out)])
		d.out = d.out[:len(d.out)+n]
		switch {
		case len(d.out) > d.limit:
			return ErrTooLarge
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
}

func (d *decompressor) unsnappy(src []byte) error {
	if len(src) < xerialHeaderSize || string(src[:len(xerialMagic)]) != xerialMagic {
		return d.snappyBlock(src)
	}
	for src = src[xerialHeaderSize:]; len(src) > 0; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		if err := d.snappyBlock(src[4:end]); err != nil {
			return err
		}
		src = src[end:]
	}
	return nil
}

func (d *decompressor) snappyBlock(block []byte) error {
	n, err := snappy.DecodedLen(block)
	if err != nil {
		return err
	}
	start := len(d.out)
	switch {
	case n > snappyRatio*len(block):
		return snappy.ErrCorrupt
	case n > d.limit-start:
		return ErrTooLarge
	}
	d.grow(n)
	d.out = d.out[:start+n]
	// Plain Decode also takes S2's extensions, which consumers cannot read.
	_, err = snappy.DecodeStrict(d.out[start:], block)
	return err
}

func (d *decompressor) unzstd(src []byte) (err error) {
	if d.zstd == nil {
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(d.limit)))
		if err != nil {
			return err
		}
	}
	d.out, err = d.zstd.DecodeAll(src, d.out)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) || len(d.out) > d.limit {
		return ErrTooLarge
	}
	return err
}

// A compressor holds each streaming codec's state, made on first use.
type compressor [Zstd + 1]interface {
	io.WriteCloser
	Reset(io.Writer)
}

// compress appends src to dst in one of the five codecs. With fixed options
// and output to memory, none of them can fail.
func compress(dst []byte, codec Codec, src []byte) []byte {
	switch codec {
	case None:
		return append(dst, src...)
	case Snappy:
		return append(dst, snappy.Encode(nil, src)...)
	}
	c, ok := compressors.Get().(*compressor)
	if !ok {
		c = new(compressor)
	}
	defer compressors.Put(c)
	if c[codec] == nil {
		switch codec {
		case Gzip:
			c[codec] = gzip.NewWriter(nil)
		case LZ4:
			w := lz4.NewWriter(nil)
			_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
			c[codec] = w
		case Zstd:
			c[codec], _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		}
	}
	out := bytes.NewBuffer(dst)
	c[codec].Reset(out)
	_, _ = c[codec].Write(src)
	_ = c[codec].Close()
	return out.Bytes()
}
