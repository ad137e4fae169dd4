package file

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/logchute/logchute/connectors/file/internal/format"
	"github.com/logchute/logchute/plugins/sdk"
)

// startSize is how much of a file is looked at to tell how to read it.
const startSize = 1 << 20

// Open returns a reader of what the stream's file holds now, past the task's position.
func (s *source) Open(ctx context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	l, err := s.lend(ctx, task)
	if err != nil {
		return nil, err
	}
	if l == nil {
		return nothing{}, nil
	}
	if task.Once {
		l.end = max(l.end, format.Last)
	}
	r := &reader{source: s, lease: l, last: task.Position}
	r.file = format.File{
		Options: s.options, Name: l.File, Extension: extensionOf(l.Origin), MaxRecordBytes: task.MaxRecordBytes,
		Warn: func(topic, message string, attributes ...any) {
			if s.firstWarning(l.stream, topic) {
				task.Log.Warn(message, append([]any{"file", l.File}, attributes...)...)
			}
		},
	}
	if err := r.prepare(ctx); err != nil {
		r.Close()
		return nil, r.named(err)
	}
	return r, nil
}

// prepare chooses how to fill batches. It leaves fill nil if there is nothing to read yet.
func (r *reader) prepare(ctx context.Context) error {
	if r.Stamp != "" {
		return nil
	}
	b := r.source.buffers.get()
	defer r.source.buffers.put(b)
	var start format.Input
	if r.Format == "" || r.at.offset < fingerprintBytes && isBlank(r.at.head) {
		var err error
		if start, err = r.loadStart(ctx, b); err != nil {
			return err
		}
		if isBlank(start.Data) && start.End > format.More {
			return r.faultAtEnd()
		}
		if r.State, err = format.Detect(&r.file, start.Data); err != nil {
			return sdk.Permanent(err)
		}
	}
	if r.Format == format.Parquet {
		return r.prepareParquet(ctx)
	}
	if r.content.isUnicode(r.at.head) || r.content.isUnicode(start.Data) {
		r.file.Encoding = nil
	}
	parser, err := format.NewParser(&r.file, &r.State, start, func(p format.Parser) error { return r.rehearse(ctx, p) })
	if err != nil {
		return err
	}
	if parser == nil {
		return r.faultAtEnd()
	}
	r.fill = func(ctx context.Context, b *buffer) error { return r.fillText(ctx, b, parser) }
	return nil
}

// loadStart reads the start of the content. It passes over the zeros that a
// truncated file starts with if its writer goes on from where it was.
func (r *reader) loadStart(ctx context.Context, b *buffer) (format.Input, error) {
	const shortestHole = 16
	for {
		in, err := r.load(ctx, b, startSize)
		zeros := len(in.Data) - len(bytes.TrimLeft(in.Data, "\x00"))
		if err != nil || zeros == 0 || r.at.offset == 0 && zeros < shortestHole {
			return in, err
		}
		r.at.advance(in.Data[:zeros])
	}
}

func isBlank(text []byte) bool { return len(bytes.Trim(text, "\uFEFF \t\r\n")) == 0 }

// named adds the file's name to an error.
func (r *reader) named(err error) error { return fmt.Errorf("%s: %w", r.File, err) }

// nothing is the reader of a stream that no file holds any more.
type nothing struct{}

func (nothing) Read(context.Context) (sdk.SourceBatch, error) { return sdk.SourceBatch{}, io.EOF }
func (nothing) Ack(context.Context, []byte) error             { return nil }
func (nothing) Close() error                                  { return nil }
