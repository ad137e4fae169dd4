package lake

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/logchute/logchute/connectors/internal/column"
)

// lineFormat writes files as JSON Lines. A line is the record as it came, and
// nothing in it is converted.
type lineFormat struct {
	// extension also says how the file is compressed, as readers expect.
	extension string
	metadata  bool
}

func newLineFormat(compression string, metadata bool) (*lineFormat, error) {
	extension, ok := map[string]string{"": ".jsonl", "none": ".jsonl", "gzip": ".jsonl.gz", "zstd": ".jsonl.zst"}[compression]
	if !ok {
		return nil, fmt.Errorf("readers of JSON Lines do not agree on %s; use gzip, zstd or none", compression)
	}
	return &lineFormat{extension: extension, metadata: metadata}, nil
}

func (f *lineFormat) compressed() bool { return f.extension != ".jsonl" }

// lineWriter writes one file.
type lineWriter struct {
	format      *lineFormat
	out         *bufio.Writer
	compressor  io.WriteCloser // nil without compression
	file        countingWriter
	rows        int64
	line, field []byte
}

type countingWriter struct {
	io.Writer
	bytes int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.bytes += int64(n)
	return n, err
}

func (f *lineFormat) newWriter(file io.Writer) (w *lineWriter, err error) {
	w = &lineWriter{format: f, file: countingWriter{Writer: file}}
	var out io.Writer = &w.file
	switch {
	case strings.HasSuffix(f.extension, ".gz"):
		w.compressor = gzip.NewWriter(out)
	case strings.HasSuffix(f.extension, ".zst"):
		if w.compressor, err = zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)); err != nil {
			return nil, err
		}
	}
	if w.compressor != nil {
		out = w.compressor
	}
	w.out = bufio.NewWriterSize(out, 64<<10)
	return w, nil
}

// add takes a record that is valid JSON.
func (w *lineWriter) add(value []byte, origin column.Origin) error {
	value = bytes.TrimSpace(value)
	var members []byte
	if value[0] == '{' {
		members = bytes.TrimSpace(value[1 : len(value)-1])
	} else {
		// Readers take each line for a row.
		w.field = fmt.Appendf(w.field[:0], `"%s":{"$":%s}`, column.RescuedColumn, value)
		members = w.field
	}
	line := append(append(w.line[:0], '{'), members...)
	// In valid JSON these can only be white space.
	if bytes.ContainsAny(line, "\r\n") {
		line = bytes.Map(func(r rune) rune {
			if r == '\r' || r == '\n' {
				return ' '
			}
			return r
		}, line)
	}
	if w.format.metadata {
		if len(members) > 0 {
			line = append(line, ',')
		}
		line = appendMetadata(line, origin)
	}
	line = append(line, '}', '\n')
	w.line, w.rows = line, w.rows+1
	_, err := w.out.Write(w.line)
	return err
}

func appendMetadata(line []byte, origin column.Origin) []byte {
	// A topic's name has no character that JSON escapes.
	line = fmt.Appendf(line, `"_topic":"%s","_partition":%d,"_offset":%d,"_timestamp":"`, origin.Partition.Topic, origin.Partition.Index, origin.Offset)
	line = append(origin.Timestamp.UTC().AppendFormat(line, time.RFC3339Nano), `","_key":`...)
	var key any
	if origin.Key != nil && utf8.Valid(origin.Key) {
		key = string(origin.Key)
	}
	text, _ := json.Marshal(key) // A string, nil and bytes always encode.
	if line = append(line, text...); key == nil && origin.Key != nil {
		text, _ = json.Marshal(origin.Key)
		line = append(append(line, `,"_key_base64":`...), text...)
	}
	return line
}

func (w *lineWriter) close() (rows, bytes int64, err error) {
	if err = w.out.Flush(); err == nil && w.compressor != nil {
		err = w.compressor.Close()
	}
	return w.rows, w.file.bytes, err
}

// countLines reads a whole file of JSON Lines, and so checks its compression too.
func countLines(path string, file io.Reader) (lines int64, err error) {
	switch {
	case strings.HasSuffix(path, ".gz"):
		if file, err = gzip.NewReader(file); err != nil {
			return 0, err
		}
	case strings.HasSuffix(path, ".zst"):
		decoder, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return 0, err
		}
		defer decoder.Close()
		file = decoder
	}
	for buffer := make([]byte, 64<<10); err == nil; {
		var n int
		n, err = file.Read(buffer)
		lines += int64(bytes.Count(buffer[:n], []byte{'\n'}))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return lines, err
}
