package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/logchute/logchute/connectors/file/internal/format"
	"github.com/logchute/logchute/plugins/sdk"
)

// fillText carries nothing over from batch to batch: the part of a record that
// ends one buffer is read again into the next.
func (r *reader) fillText(ctx context.Context, b *buffer, parser format.Parser) error {
	end, err := r.parse(ctx, b, parser)
	if errors.Is(err, io.EOF) && end == format.Sealed {
		if r.Stamp, err = r.content.stamp(); err == nil {
			err = io.EOF
		}
	}
	return err
}

// parse gives a parser longer and longer stretches, until it uses some of one.
func (r *reader) parse(ctx context.Context, b *buffer, parser format.Parser) (format.End, error) {
	longest := r.file.MaxRecordBytes + format.LinePadding
	for size := r.source.batchBytes; ; size = min(2*size, longest) {
		in, err := r.load(ctx, b, size)
		if err != nil {
			return in.End, err
		}
		in.Full = len(in.Data) >= longest
		step, err := parser.Parse(&b.Batch, in)
		switch {
		case err != nil:
			return in.End, err
		case step.Bytes > 0:
			r.at.advance(in.Data[:step.Bytes])
			r.Lines += step.Lines
			return in.End, nil
		case in.End > format.More:
			if err = r.faultAtEnd(); err == nil {
				err = io.EOF
			}
			return in.End, err
		case in.Full:
			return in.End, r.tooLarge(ctx, b, in)
		}
	}
}

// rehearse runs a parser over the rest of the content, and goes back.
func (r *reader) rehearse(ctx context.Context, parser format.Parser) error {
	at, lines := cursor{r.at.offset, slices.Clone(r.at.head), slices.Clone(r.at.tail)}, r.Lines
	defer func() { r.at, r.Lines = at, lines }()
	b := r.source.buffers.get()
	defer r.source.buffers.put(b)
	for {
		b.Reset()
		_, err := r.parse(ctx, b, parser)
		// The real reading comes to the same faults, after the records before them.
		if _, tooLarge := errors.AsType[*sdk.RecordTooLargeError](err); tooLarge || sdk.IsPermanent(err) || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// load reads up to n bytes at the cursor. The same read takes in the bytes before
// the cursor again, to make sure that it continues the same content.
func (r *reader) load(ctx context.Context, b *buffer, n int) (format.Input, error) {
	overlap := len(r.at.tail)
	if r.content.unpacker == nil {
		n = int(min(int64(n), r.content.size-r.at.offset))
	}
	b.resize(overlap + n)
	n, atEnd, err := r.content.read(ctx, b.data, r.at.offset-int64(overlap))
	if err != nil {
		return format.Input{}, err
	}
	if n < overlap || !bytes.Equal(b.data[:overlap], r.at.tail) {
		return format.Input{}, errChanged
	}
	in := format.Input{Data: b.data[overlap:n], Line: r.Lines + 1}
	in.MidLine = r.Offset > 0 && b.data[overlap-1] != '\n' && b.data[overlap-1] != '\r'
	switch {
	case !atEnd:
	case r.content.unpacker.fault() != nil:
		in.End = format.Growing // Its last line is not whole.
	case r.content.isCompressed():
		in.End = format.Sealed
	default:
		in.End = r.end
	}
	return in, nil
}

// faultAtEnd says what is wrong with a compressed file that has ended early, unless
// it may only be unfinished.
func (r *reader) faultAtEnd() error {
	fault := r.content.unpacker.fault()
	if errors.Is(fault, io.ErrUnexpectedEOF) && r.end == format.Growing {
		return nil
	}
	return sdk.Permanent(fault)
}

// tooLarge measures the first line of in, without ever holding all of it.
func (r *reader) tooLarge(ctx context.Context, b *buffer, in format.Input) error {
	where := fmt.Sprintf("%s line %d", r.File, in.Line)
	if r.Format != format.JSONLines {
		// Only its parser could find the record's end.
		return &sdk.RecordTooLargeError{Where: where + ", as far as it was read,", Bytes: int64(len(in.Data))}
	}
	// The line's two ends tell how much of it is not part of the record.
	ends := append(slices.Clone(in.Data[:format.LinePadding-2]), 0)
	var length int64
	for atEnd := false; !atEnd; {
		var n int
		var err error
		if n, atEnd, err = r.content.read(ctx, b.data, r.at.offset+length); err != nil {
			return err
		}
		part, _, found := bytes.Cut(b.data[:n], []byte{'\n'})
		if length, atEnd = length+int64(len(part)), atEnd || found; len(part) > 0 {
			ends[len(ends)-1] = part[len(part)-1]
		}
	}
	return &sdk.RecordTooLargeError{Where: where, Bytes: length - int64(len(ends)-len(format.TrimLine(ends)))}
}
