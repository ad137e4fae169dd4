package file

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/logchute/logchute/plugins/sdk"
)

// errChanged is cured by opening the file again, which starts it over.
var errChanged = errors.New("it was truncated or rewritten while it was being read")

// reader reads a file up to the size that it had when opened. It carries nothing
// over from batch to batch: the part of a line that ends one buffer is read again
// into the next.
type reader struct {
	source *source
	task   sdk.SourceTask
	file   *os.File
	at     cursor
	end    int64
	loans  loans
}

func (r *reader) Read(ctx context.Context) (sdk.SourceBatch, error) {
	if err := ctx.Err(); err != nil {
		return sdk.SourceBatch{}, err
	}
	if r.at.offset >= r.end {
		return sdk.SourceBatch{}, io.EOF
	}
	b := r.source.buffers.get()
	used, err := r.fill(ctx, b)
	if err != nil {
		r.source.buffers.put(b)
		return sdk.SourceBatch{}, err
	}
	r.at.advance(used)
	b.position = r.at.position().encode()
	r.loans.add(b)
	return sdk.SourceBatch{Records: b.records, Position: b.position, Progress: r.at.offset}, nil
}

func (r *reader) Ack(_ context.Context, position []byte) error {
	r.loans.settle(position, r.source.buffers)
	return nil
}

func (r *reader) Close() error { return r.file.Close() }

// fill puts the next records in b, and returns the bytes of the file that they
// use up.
func (r *reader) fill(ctx context.Context, b *buffer) ([]byte, error) {
	data, err := r.load(b, r.source.batchBytes)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, '\n') < 0 && r.at.offset+int64(len(data)) < r.end {
		if data, err = r.loadLongLine(ctx, b); err != nil {
			return nil, err
		}
	}
	var used int
	if b.records, used = splitLines(b.records[:0], data, r.task.MaxRecordBytes); used > 0 {
		return data[:used], nil
	}

	// The first line is too long, or is the last and has no newline.
	line, _, _ := bytes.Cut(data, []byte{'\n'})
	switch value := trimLine(line); {
	case len(value) > r.task.MaxRecordBytes:
		return nil, r.tooLarge(int64(len(value)))
	case !r.task.Once, isBlank(value):
		return nil, io.EOF
	case isUnfinished(value):
		// Taking it would turn one good record into two bad halves.
		r.task.Log.Warn("the last line stops in the middle of a JSON value, so it waits for a later run; if no more is coming, end it with a newline",
			"file", r.task.Split.ID, "line", r.at.lines+1)
		return nil, io.EOF
	default:
		// When the newline arrives, it reads as a blank line.
		b.records = append(b.records, sdk.Record{Value: value})
		return line, nil
	}
}

// load reads up to n bytes at the cursor. The same read takes in the bytes before
// the cursor again, to make sure that it continues the same content.
func (r *reader) load(b *buffer, n int64) ([]byte, error) {
	overlap := len(r.at.tail)
	b.resize(overlap + int(min(n, r.end-r.at.offset)))
	if err := r.readAt(b.data, r.at.offset-int64(overlap)); err != nil {
		return nil, err
	}
	if !bytes.Equal(b.data[:overlap], r.at.tail) {
		return nil, fmt.Errorf("%s: %w", r.task.Split.ID, errChanged)
	}
	return b.data[overlap:], nil
}

// loadLongLine reads a line that is longer than a batch. It measures the line
// first, so that one which is too large never has to fit in memory.
func (r *reader) loadLongLine(ctx context.Context, b *buffer) ([]byte, error) {
	length, err := r.measureLine(ctx, b.data)
	if err != nil {
		return nil, err
	}
	// The line's two ends tell how much of it is not part of the record.
	var ends [len(byteOrderMark) + 1]byte
	if length >= int64(len(ends)) {
		last := len(ends) - 1
		if err := cmp.Or(r.readAt(ends[:last], r.at.offset), r.readAt(ends[last:], r.at.offset+length-1)); err != nil {
			return nil, err
		}
		if size := length - int64(len(ends)-len(trimLine(ends[:]))); size > int64(r.task.MaxRecordBytes) {
			return nil, r.tooLarge(size)
		}
	}
	return r.load(b, length+1)
}

// measureLine counts the bytes from the cursor to the next newline, or to the end.
func (r *reader) measureLine(ctx context.Context, scratch []byte) (int64, error) {
	for offset := r.at.offset; offset < r.end; offset += int64(len(scratch)) {
		scratch = scratch[:min(int64(len(scratch)), r.end-offset)]
		if err := cmp.Or(ctx.Err(), r.readAt(scratch, offset)); err != nil {
			return 0, err
		}
		if i := bytes.IndexByte(scratch, '\n'); i >= 0 {
			return offset + int64(i) - r.at.offset, nil
		}
	}
	return r.end - r.at.offset, nil
}

// readAt fills data from a range that the file had when it was opened.
func (r *reader) readAt(data []byte, offset int64) error {
	_, err := r.file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", r.task.Split.ID, errChanged)
	}
	return err
}

func (r *reader) tooLarge(size int64) error {
	return &sdk.RecordTooLargeError{Where: fmt.Sprintf("%s line %d", r.task.Split.ID, r.at.lines+1), Bytes: size}
}
