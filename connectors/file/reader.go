package file

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/logchute/logchute/connectors/file/internal/format"
	"github.com/logchute/logchute/connectors/file/internal/parquetrows"
	"github.com/logchute/logchute/plugins/sdk"
)

// reader reads a stream's file up to the size that it had when opened.
type reader struct {
	source *source
	*lease
	file format.File
	// fill puts the next records in a buffer and moves the lease past them, or
	// fails with io.EOF.
	fill    func(context.Context, *buffer) error
	parquet *parquetrows.Reader
	// last is the last position that the runtime was given.
	last  []byte
	loans loans
}

func (r *reader) Read(ctx context.Context) (sdk.SourceBatch, error) {
	if err := ctx.Err(); err != nil {
		return sdk.SourceBatch{}, err
	}
	b := r.source.buffers.get()
	err := io.EOF
	if r.fill != nil {
		err = r.fill(ctx, b)
	}
	switch {
	case err == nil:
		r.mark = r.at.mark()
	case errors.Is(err, errChanged) && r.end < format.Last:
		err = io.EOF // The next listing finds where the rest of it is.
		fallthrough
	case errors.Is(err, io.EOF):
		// There may be news with no records: a new name, or a finished archive.
		if b.Reset(); r.Offset == 0 {
			r.State = format.State{} // What little is there may have misled.
		}
		if r.fill = nil; !bytes.Equal(r.encode(), r.last) {
			err = nil
		}
	default:
		if _, located := errors.AsType[*sdk.RecordTooLargeError](err); !located {
			err = r.named(err)
		}
	}
	if err != nil {
		r.source.buffers.put(b)
		return sdk.SourceBatch{}, err
	}
	r.source.advance(r.stream, r.position)
	b.position = r.encode()
	r.last = b.position
	r.loans.add(b)
	return sdk.SourceBatch{Records: b.Records, Rejected: b.Rejected, Position: b.position, Progress: r.progress()}, nil
}

// progress is in bytes of the file.
func (r *reader) progress() int64 {
	switch {
	case r.parquet != nil:
		return int64(float64(r.content.size) * float64(r.Rows) / float64(max(r.parquet.Rows(), 1)))
	case r.content.unpacker != nil:
		return r.content.unpacker.raw.offset
	}
	return r.Offset
}

func (r *reader) Ack(_ context.Context, position []byte) error {
	r.loans.settle(position, r.source.buffers)
	return nil
}

func (r *reader) Close() error {
	var err error
	if r.parquet != nil {
		err = r.parquet.Close()
	}
	return errors.Join(err, r.content.close())
}
