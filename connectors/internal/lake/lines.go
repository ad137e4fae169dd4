package lake

import (
	"bufio"
	"bytes"
	"encoding/base64"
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
	format        *lineFormat
	out           *bufio.Writer
	compressor    io.WriteCloser // nil without compression
	file          countingWriter
	rows          int64
	line, rescued []byte
	renames       func(name []byte) bool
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

func (f *lineFormat) newWriter(file io.Writer, renames func(name []byte) bool) (w *lineWriter, err error) {
	w = &lineWriter{format: f, renames: renames, file: countingWriter{Writer: file}}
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
	line, rescued := w.line[:0], w.rescued[:0]
	line = append(line, '{')
	if value = bytes.TrimSpace(value); value[0] == '{' {
		line = w.appendMembers(line, value)
	} else { // Readers take each line for a row.
		rescued = append(append(rescued, `"$":`...), value...)
	}
	if w.format.metadata {
		key := []byte("null")
		if origin.Key != nil && utf8.Valid(origin.Key) {
			key, _ = json.Marshal(string(origin.Key)) // A string always encodes.
		} else if origin.Key != nil {
			rescued = fmt.Appendf(separate(rescued), `"_key":"%s"`, base64.StdEncoding.EncodeToString(origin.Key))
		}
		// A topic's name has no character that JSON escapes.
		line = fmt.Appendf(separate(line), `"_topic":"%s","_partition":%d,"_offset":%d,"_timestamp":"%s","_key":%s`,
			origin.Partition.Topic, origin.Partition.Index, origin.Offset, origin.Timestamp.UTC().Format(time.RFC3339Nano), key)
	}
	if len(rescued) > 0 {
		line = fmt.Appendf(separate(line), `"%s":{%s}`, column.RescuedColumn, rescued)
	}
	// In valid JSON a line break can only be white space.
	for _, lineBreak := range []byte("\r\n") {
		if bytes.IndexByte(line, lineBreak) >= 0 {
			line = bytes.ReplaceAll(line, []byte{lineBreak}, []byte{' '})
		}
	}
	line = append(line, '}', '\n')
	w.line, w.rescued, w.rows = line, rescued, w.rows+1
	_, err := w.out.Write(line)
	return err
}

// separate adds a comma to a list of members that has any.
func separate(members []byte) []byte {
	if len(members) > 0 && members[len(members)-1] != '{' {
		return append(members, ',')
	}
	return members
}

// appendMembers copies what is inside an object's braces. A field that has a
// generated column's name gains an underscore, as in Parquet.
func (w *lineWriter) appendMembers(line, object []byte) []byte {
	members := bytes.TrimSpace(object[1 : len(object)-1])
	if !bytes.Contains(members, []byte(`"_`)) && !bytes.Contains(members, []byte(`"\u`)) {
		return append(line, members...)
	}
	// The object is valid, so the decoder cannot fail.
	decoder, copied := json.NewDecoder(bytes.NewReader(object)), int64(1)
	_, _ = decoder.Token()
	for value := new(json.RawMessage); decoder.More(); _ = decoder.Decode(value) {
		token, _ := decoder.Token()
		if name, _ := token.(string); strings.HasPrefix(name, "_") && w.renames([]byte(name)) {
			quote := decoder.InputOffset() - 1
			line, copied = append(append(line, object[copied:quote]...), '_'), quote
		}
	}
	return append(line, bytes.TrimRight(object[copied:len(object)-1], " \t\r\n")...)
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
