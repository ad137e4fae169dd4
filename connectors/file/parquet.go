package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"unicode/utf8"

	"github.com/logchute/logchute/connectors/file/internal/format"
	"github.com/logchute/logchute/connectors/file/internal/parquetrows"
	"github.com/logchute/logchute/plugins/sdk"
)

func (r *reader) prepareParquet(ctx context.Context) (err error) {
	if r.content.unpacker != nil {
		return sdk.Permanent(errors.New("it is Parquet that was compressed again as a whole; decompress it"))
	}
	if r.Offset == 0 {
		if r.at, err = cursorAt(ctx, r.content, r.content.size); err != nil {
			return err
		}
	}
	r.parquet, err = parquetrows.Open(r.content.file, r.at.offset, r.Rows, r.file.Zone)
	switch {
	case errors.Is(err, parquetrows.ErrUnfinished) && r.end == format.Growing:
		return nil
	case err != nil:
		return r.parquetFault(ctx, err)
	}
	r.fill = r.fillParquet
	return nil
}

func (r *reader) fillParquet(ctx context.Context, b *buffer) error {
	rows := r.Rows
	where := func() string { return fmt.Sprintf("%s row %d", r.File, rows+1) }
	var fault error
	for ; !b.Full(); rows++ {
		text, err := r.parquet.Append(b.Text)
		if err != nil {
			if fault = err; !errors.Is(err, io.EOF) {
				fault = r.parquetFault(ctx, fmt.Errorf("row %d: %w", rows+1, err))
			}
			break
		}
		if row := text[len(b.Text):]; len(row) > r.file.MaxRecordBytes {
			fault = &sdk.RecordTooLargeError{Where: where(), Bytes: int64(len(row))}
			break
		} else if !utf8.Valid(row) {
			b.Text = text
			b.Reject(row, where(), errors.New("it has a string that is not UTF-8"))
		} else {
			b.Keep(text)
		}
	}
	// A file that was written over meanwhile may have given rows of both.
	if _, err := r.at.mark().restore(ctx, r.content); err != nil {
		return err
	}
	if fault != nil && rows == r.Rows {
		return fault
	}
	if r.Rows = rows; fault != nil {
		r.fill = func(context.Context, *buffer) error { return fault }
	}
	return nil
}

// parquetFault tells a damaged file from one that could not be read just now.
func (r *reader) parquetFault(ctx context.Context, fault error) error {
	if _, isIO := errors.AsType[*fs.PathError](fault); isIO {
		return fault
	}
	if _, err := r.at.mark().restore(ctx, r.content); err != nil {
		return err
	}
	// It must not wrap io.EOF, which would pass for the file's end.
	return sdk.Permanent(fmt.Errorf("%s; replace it with a sound copy, or leave it out of paths", fault.Error()))
}
