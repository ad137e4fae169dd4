package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/logchute/logchute/plugins/sdk"
)

// Open returns a reader of what the file holds now, past the task's position.
func (s *source) Open(_ context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	// Without O_NONBLOCK, a pipe that has taken the file's name would hang here.
	file, err := os.OpenFile(s.config.Path(task.Split.ID), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	switch {
	case isAbsent(err):
		return nothing{}, nil
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return nil, err
	case err != nil:
		return nil, sdk.Permanent(fmt.Errorf("%w; make it readable, or leave it out of paths", err))
	}
	r := &reader{source: s, task: task, file: file}
	if err := r.seek(); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", task.Split.ID, err)
	}
	return r, nil
}

// seek finds where the reader starts and ends.
func (r *reader) seek() error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	// An empty file keeps its position: it may be about to be copied over with
	// what it held before.
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	r.end = info.Size()

	if r.task.Position != nil {
		stored, err := decodePosition(r.task.Position)
		if err != nil {
			return sdk.Permanent(err)
		}
		var same bool
		if r.at, same, err = stored.restore(r.file); err != nil {
			return err
		}
		if !same {
			r.task.Log.Warn("the file was truncated or replaced; reading it from its start",
				"file", r.task.Split.ID, "bytes_read_before", stored.Offset, "size", r.end)
		}
	}
	if isBlank(trimLine(r.at.head)) {
		return r.checkFormat()
	}
	return nil
}

func (r *reader) checkFormat() error {
	if r.source.format == "" {
		if err := checkExtension(r.task.Split.ID); err != nil {
			return sdk.Permanent(err)
		}
	}
	sample := make([]byte, min(r.end, sampleBytes))
	n, err := r.file.ReadAt(sample, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return sdk.Permanent(checkContent(sample[:n]))
}

// nothing is the reader of a file that went away after it was listed.
type nothing struct{}

func (nothing) Read(context.Context) (sdk.SourceBatch, error) { return sdk.SourceBatch{}, io.EOF }
func (nothing) Ack(context.Context, []byte) error             { return nil }
func (nothing) Close() error                                  { return nil }
