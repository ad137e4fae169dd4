package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const (
	magicBytes = 4
	// maxZstdWindow is also the most that the zstd command takes unasked.
	maxZstdWindow = 128 << 20
)

func codecOf(start []byte) string {
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return "gzip"
	case string(start) == "\x28\xb5\x2f\xfd", string(start) == "\x50\x2a\x4d\x18": // pzstd starts with the second.
		return "zstd"
	}
	return ""
}

// wideEncodingOf knows UTF-16 and UTF-32 by their byte order mark, or by the zero
// bytes of two first characters that are ASCII.
func wideEncodingOf(start []byte) encoding.Encoding {
	var magic, zeros [magicBytes]byte
	copy(magic[:], start)
	for i := range zeros {
		zeros[i] = min(magic[i], 1)
	}
	switch {
	case string(start) == "\xff\xfe\x00\x00", string(start) == "\x00\x00\xfe\xff":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case string(magic[:2]) == "\xff\xfe", len(start) == magicBytes && zeros == [...]byte{1, 0, 1, 0}:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case string(magic[:2]) == "\xfe\xff", zeros == [...]byte{0, 1, 0, 1}:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// unpacker reads content that can only be had in order. It remembers the last
// stretch that it gave, and starts over to go back further than that.
type unpacker struct {
	raw   rawReader
	codec string
	wide  bool

	text io.Reader
	zstd *zstd.Decoder
	// window is the content from offset on, as far as text has been read.
	window []byte
	offset int64
	// err is why text has ended.
	err error
}

func (u *unpacker) read(ctx context.Context, data []byte, offset int64) (n int, end bool, err error) {
	if u.raw.ctx = ctx; u.text == nil || offset < u.offset || u.raw.err != nil {
		u.start()
	}
	dropped := int(min(offset-u.offset, int64(len(u.window))))
	u.window, u.offset = slices.Delete(u.window, 0, dropped), u.offset+int64(dropped)
	if offset > u.offset && u.err == nil {
		var skipped int64
		skipped, u.err = io.CopyN(io.Discard, u.text, offset-u.offset)
		u.offset += skipped
	}
	// One byte more tells whether this is the end.
	u.window = slices.Grow(u.window, max(len(data)+1-len(u.window), 0))
	for len(u.window) <= len(data) && u.err == nil {
		n, u.err = u.text.Read(u.window[len(u.window) : len(data)+1])
		u.window = u.window[:len(u.window)+n]
	}
	return copy(data, u.window), len(u.window) <= len(data), u.raw.err
}

func (u *unpacker) start() {
	u.close()
	u.raw.offset, u.raw.err, u.window, u.offset, u.err = 0, nil, u.window[:0], 0, nil
	u.text = bufio.NewReaderSize(&u.raw, 32<<10)
	switch u.codec {
	case "gzip":
		u.text, u.err = gzip.NewReader(u.text)
	case "zstd":
		u.zstd, u.err = zstd.NewReader(u.text, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		u.text = u.zstd
	}
	if errors.Is(u.err, io.EOF) {
		u.err = io.ErrUnexpectedEOF
	}
	if u.err != nil {
		return
	}
	start := make([]byte, magicBytes)
	n, _ := io.ReadFull(u.text, start) // The next read meets any error again.
	u.text = io.MultiReader(bytes.NewReader(start[:n]), u.text)
	if wide := wideEncodingOf(start[:n]); wide != nil {
		u.text, u.wide = wide.NewDecoder().Reader(u.text), true
	}
}

// fault says why content that has ended did so early, if it did.
func (u *unpacker) fault() error {
	switch {
	case u == nil, u.err == nil, errors.Is(u.err, io.EOF):
		return nil
	case errors.Is(u.err, io.ErrUnexpectedEOF):
		return fmt.Errorf("its %s data stops short (%w); reading goes on when the rest is there", u.codec, u.err)
	}
	return fmt.Errorf("its %s data is damaged (%w); replace it with a sound copy, or leave it out of paths", u.codec, u.err)
}

func (u *unpacker) close() {
	if u.zstd != nil {
		u.zstd.Close()
	}
}

// rawReader reads a file in order, and keeps its errors apart from those of a codec.
type rawReader struct {
	content *content
	ctx     context.Context
	offset  int64
	err     error
}

func (r *rawReader) Read(data []byte) (int, error) {
	if r.offset == r.content.size {
		return 0, io.EOF
	}
	data = data[:min(int64(len(data)), r.content.size-r.offset)]
	if r.err = errors.Join(r.ctx.Err(), r.content.readRaw(data, r.offset)); r.err != nil {
		return 0, r.err
	}
	r.offset += int64(len(data))
	return len(data), nil
}
