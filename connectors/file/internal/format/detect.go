package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// sampleBytes is how much of a file's start is looked at to tell its format.
const sampleBytes = 64 << 10

// Detect tells a file's format from its options, its name and its start, and
// refuses a file that has none. One bad first line decides nothing.
func Detect(file *File, start []byte) (State, error) {
	sample := start[:min(len(start), sampleBytes)]
	if err := refuseForeign(file, sample); err != nil {
		return State{}, err
	}
	text := bytes.TrimLeft(sample, byteOrderMark+" \t\r\n")
	state := State{Format: cmp.Or(file.Format, byExtension(file.Extension)), CR: endsLinesWithCR(text)}
	if state.CR {
		text = bytes.ReplaceAll(text, []byte{'\r'}, []byte{'\n'})
	}
	first, rest := cutLine(text)
	switch {
	case bytes.HasPrefix(sample, []byte("PAR1\x15")), bytes.HasPrefix(sample, []byte("PARE")) && state.Format == Parquet:
		if file.Format != "" && file.Format != Parquet {
			return State{}, fmt.Errorf("it is Parquet, and format is %s; read it with a source of its own", file.Format)
		}
		return State{Format: Parquet}, nil
	case state.Format == Parquet:
		return State{Format: Parquet}, nil
	case bytes.IndexByte(first, 0) >= 0 && !hasObjectLine(rest):
		return State{}, errors.New("it holds binary data; leave it out of paths")
	case state.Format == CSV, state.Format == TSV, state.Format == Lines, file.Format == JSON:
	case state.Format == "" && (file.Pattern != nil || file.Multiline != nil):
		state.Format = Lines
	case state.Format == "" && (file.Delimiter != 0 || file.HeaderLine != 0 || file.Columns != nil):
		state.Format = CSV
	case isArrayDocument(text), isSpreadOverLines(text), isConcatenated(first):
		if file.Format == JSONLines {
			return State{}, errors.New("it holds a JSON array, or values that are not one to a line; set format: json")
		}
		state.Format = JSON
	case state.Format == JSON:
		// Lines recover better from damage, so they are preferred when the file has them.
		if len(rest) > 0 && first[0] != '[' && (json.Valid(first) || hasObjectLine(rest)) {
			state.Format = JSONLines
		}
	case state.Format != "":
	case bytes.HasPrefix(first, []byte(`{"`)), isObject(first), isMostlyObjects(rest):
		state.Format = JSONLines
	default:
		state.Format = Lines
	}
	return state, nil
}

// NewParser returns the parser of a text format, which keeps state up to date.
// It returns nil if too little of the file is there to tell how to read it.
// Start is the file's start, and is needed only for a state fresh from Detect.
// Rehearse runs a parser over all that is left of the file.
func NewParser(file *File, state *State, start Input, rehearse func(Parser) error) (Parser, error) {
	switch state.Format {
	case JSONLines:
		return &jsonLines{File: file, cr: state.CR}, nil
	case JSON:
		return &jsonValues{File: file, state: state}, nil
	case Lines:
		return newPlainLines(file, state.CR), nil
	case CSV, TSV:
		return newRows(file, state, start, rehearse)
	}
	return nil, refuse("its position names the format %q, which this Logchute does not know; use a newer one", state.Format)
}

func byExtension(extension string) string {
	switch extension {
	case ".jsonl", ".ndjson":
		return JSONLines
	case ".json":
		return JSON
	case ".csv", ".psv":
		return CSV
	case ".tsv", ".tab":
		return TSV
	case ".parquet", ".pq":
		return Parquet
	}
	return ""
}

// refuseForeign names the kinds of file that are known to be in no format.
func refuseForeign(file *File, sample []byte) error {
	const recompress, convert = "decompress it, or use gzip or zstd", "convert it"
	for _, foreign := range []struct {
		name, remedy, magic string
		extensions          []string
	}{
		{"a spreadsheet", "save it as CSV", "\xd0\xcf\x11\xe0", []string{".xls", ".xlsx", ".ods"}},
		{"a zip archive", "unpack it", "PK\x03\x04", []string{".zip"}},
		{"a tar archive", "unpack it", "", []string{".tar", ".tgz"}},
		{"bzip2", recompress, "BZh9", []string{".bz2"}},
		{"xz", recompress, "\xfd7zXZ\x00", []string{".xz"}},
		{"LZ4", recompress, "\x04\x22\x4d\x18", []string{".lz4"}},
		{"Avro", convert, "Obj\x01", []string{".avro"}},
		{"ORC", convert, "", []string{".orc"}},
		{"XML", convert, "<?xml", []string{".xml"}},
	} {
		switch {
		case file.Format == Lines && foreign.name == "XML":
		case file.Format == "" && slices.Contains(foreign.extensions, file.Extension):
			return fmt.Errorf("by its extension it is %s, which cannot be read; %s, leave it out of paths, or set format if the name misleads",
				foreign.name, foreign.remedy)
		case foreign.magic != "" && bytes.HasPrefix(sample, []byte(foreign.magic)):
			return fmt.Errorf("it is %s, which cannot be read; %s, or leave it out of paths", foreign.name, foreign.remedy)
		}
	}
	return nil
}

// endsLinesWithCR does not count a last CR, which may be half of a CRLF.
func endsLinesWithCR(text []byte) bool {
	return bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(bytes.TrimRight(text, "\r"), '\r') >= 0
}

// isArrayDocument tells an array of records from lines that are each an array,
// or that start like "[INFO]".
func isArrayDocument(text []byte) bool {
	inside, isArray := bytes.CutPrefix(text, []byte("["))
	if !isArray {
		return false
	}
	if _, rest := cutLine(text); len(rest) > 0 {
		return isSpreadOverLines(text)
	}
	inside = bytes.TrimSpace(inside)
	return bytes.HasPrefix(inside, []byte("{")) || string(inside) == "]"
}

// isSpreadOverLines reports whether the first value goes on past its line, as
// opposed to having been cut off there.
func isSpreadOverLines(text []byte) bool {
	first, rest := cutLine(text)
	second, _ := cutLine(rest)
	switch {
	case len(rest) == 0:
		return (string(first) == "{" || string(first) == "[") && bytes.IndexByte(text, '\n') >= 0
	case first[0] != '{' && first[0] != '[', !isUnfinished(first):
		return false
	case scanValue(text) == nil, string(first) == "[":
		return true
	case isObject(second):
		return false
	}
	// The value is longer than the sample, or has a fault further down.
	return isUnfinished(text) || string(first) == "{"
}

// isConcatenated reports whether a line has one object straight after another.
func isConcatenated(line []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(line))
	return bytes.HasPrefix(line, []byte("{")) && decoder.Decode(new(json.RawMessage)) == nil &&
		bytes.HasPrefix(bytes.TrimSpace(line[decoder.InputOffset():]), []byte("{"))
}

func hasObjectLine(text []byte) bool {
	objects, _ := countObjectLines(text)
	return objects > 0
}

func isMostlyObjects(text []byte) bool {
	objects, others := countObjectLines(text)
	return objects > others
}

func countObjectLines(text []byte) (objects, others int) {
	for line := range bytes.Lines(text) {
		if isObject(line) {
			objects++
		} else if !isBlank(line) {
			others++
		}
	}
	return objects, others
}

func isObject(line []byte) bool { return bytes.HasPrefix(line, []byte("{")) && json.Valid(line) }

// cutLine returns the first line and what follows, without space around either.
func cutLine(text []byte) (first, rest []byte) {
	first, rest, _ = bytes.Cut(text, []byte{'\n'})
	return bytes.Trim(first, " \t\r"), bytes.Trim(rest, " \t\r\n")
}

// isUnfinished reports whether text is the start of a JSON value, with no fault
// but that it stops short.
func isUnfinished(text []byte) bool {
	return errors.Is(scanValue(text), io.ErrUnexpectedEOF)
}

// scanValue checks the first JSON value in text.
func scanValue(text []byte) error {
	return json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage))
}
