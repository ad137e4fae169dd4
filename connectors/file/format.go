package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// sampleBytes is how much of a file's start is looked at to tell its format.
const sampleBytes = 64 << 10

const (
	decompress = "decompress it"
	convert    = "convert it"
)

// foreignFormat is a kind of file that is known not to be JSON Lines.
type foreignFormat struct {
	name, remedy string
	magic        string
	extensions   []string
}

func foreignFormats() []foreignFormat {
	return []foreignFormat{
		{"gzip", decompress, "\x1f\x8b", []string{".gz", ".gzip", ".tgz"}},
		{"zstd", decompress, "\x28\xb5\x2f\xfd", []string{".zst", ".zstd"}},
		{"bzip2", decompress, "BZh9", []string{".bz2"}},
		{"xz", decompress, "\xfd7zXZ\x00", []string{".xz"}},
		{"LZ4", decompress, "\x04\x22\x4d\x18", []string{".lz4"}},
		{"a spreadsheet", convert, "", []string{".xls", ".xlsx", ".ods"}},
		{"a zip archive", decompress, "PK\x03\x04", []string{".zip"}},
		{"Parquet", convert, "PAR1", []string{".parquet"}},
		{"Avro", convert, "Obj\x01", []string{".avro"}},
		{"ORC", convert, "", []string{".orc"}},
		{"CSV", convert, "", []string{".csv"}},
		{"TSV", convert, "", []string{".tsv"}},
		{"XML", convert, "<?xml", []string{".xml"}},
	}
}

// checkExtension refuses a file whose name says that it is not JSON Lines.
func checkExtension(name string) error {
	extension := strings.ToLower(path.Ext(name))
	for _, format := range foreignFormats() {
		if slices.Contains(format.extensions, extension) {
			return fmt.Errorf("by its extension it is %s, and only JSON Lines can be read; %s, leave it out of paths, or set format: jsonl if the name misleads",
				format.name, format.remedy)
		}
	}
	return nil
}

// checkContent refuses a file whose start shows that it is not JSON Lines. One
// bad first line shows no such thing, and is left to become a dead letter.
func checkContent(sample []byte) error {
	for _, format := range foreignFormats() {
		if format.magic != "" && bytes.HasPrefix(sample, []byte(format.magic)) {
			return fmt.Errorf("it is %s, and only JSON Lines can be read; %s, or leave it out of paths", format.name, format.remedy)
		}
	}
	if encoding := wideEncoding(sample); encoding != "" {
		return fmt.Errorf("it is %s text; save it as UTF-8, for example with: iconv -f %[1]s -t UTF-8", encoding)
	}

	text := bytes.TrimLeft(sample, byteOrderMark+" \t\r\n")
	first, rest := cutLine(text)
	switch {
	case bytes.IndexByte(first, 0) >= 0 && !hasObjectLine(rest):
		return errors.New("it holds binary data, and only JSON Lines can be read; leave it out of paths")
	case bytes.IndexByte(first, '\r') >= 0 && !json.Valid(first) && !hasObjectLine(rest):
		return errors.New(`its lines end with CR alone; change that to LF, for example with: tr '\r' '\n'`)
	case isArrayDocument(text):
		return errors.New("it holds one JSON array, not a record a line; convert it, for example with: jq -c '.[]'")
	case isSpreadOverLines(text):
		return errors.New("it holds JSON that is spread over several lines, not a record a line; convert it, for example with: jq -c '.'")
	}
	return nil
}

// wideEncoding names UTF-16 and UTF-32, by their byte order mark or by the zero
// bytes of their first characters, which in JSON are ASCII.
func wideEncoding(sample []byte) string {
	if len(sample) < 4 {
		return ""
	}
	var zeros [4]byte
	for i := range zeros {
		zeros[i] = min(sample[i], 1)
	}
	switch start := string(sample[:4]); {
	case start == "\xff\xfe\x00\x00", start == "\x00\x00\xfe\xff":
		return "UTF-32"
	case start[:2] == "\xff\xfe", start[:2] == "\xfe\xff":
		return "UTF-16"
	case zeros == [4]byte{1, 0, 1, 0}:
		return "UTF-16LE"
	case zeros == [4]byte{0, 1, 0, 1}:
		return "UTF-16BE"
	}
	return ""
}

// isArrayDocument tells an array of records from lines that are each an array.
func isArrayDocument(text []byte) bool {
	inside, isArray := bytes.CutPrefix(text, []byte("["))
	if !isArray {
		return false
	}
	if _, rest := cutLine(text); len(rest) > 0 {
		return isSpreadOverLines(text)
	}
	inside = bytes.TrimSpace(inside)
	return len(inside) == 0 || inside[0] == '{' || string(inside) == "]"
}

// isSpreadOverLines reports whether the first value goes on past its line, as
// opposed to having been cut off there.
func isSpreadOverLines(text []byte) bool {
	first, rest := cutLine(text)
	second, _ := cutLine(rest)
	switch {
	case len(rest) == 0:
		return string(first) == "{" && bytes.IndexByte(text, '\n') >= 0
	case !isUnfinished(first):
		return false
	case scanValue(text) == nil, string(first) == "[":
		return true
	case isObject(second):
		return false
	}
	// The value is longer than the sample, or has a fault further down.
	return isUnfinished(text) || string(first) == "{"
}

func hasObjectLine(text []byte) bool {
	for line := range bytes.Lines(text) {
		if isObject(line) {
			return true
		}
	}
	return false
}

func isObject(line []byte) bool { return bytes.HasPrefix(line, []byte("{")) && json.Valid(line) }

// cutLine returns the first line and what follows, without space around either.
func cutLine(text []byte) (first, rest []byte) {
	first, rest, _ = bytes.Cut(text, []byte{'\n'})
	return bytes.TrimSpace(first), bytes.TrimSpace(rest)
}
