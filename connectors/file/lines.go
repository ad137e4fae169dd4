package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	byteOrderMark = "\uFEFF"
	// maxBatchRecords keeps a batch of tiny lines from costing a hundred times
	// its bytes in record headers.
	maxBatchRecords = 16 << 10
)

// splitLines appends a record for each line of data that is not blank, and
// returns how many bytes it used. It stops before a line that has no newline or
// is longer than maxBytes. The records point into data.
func splitLines(records []sdk.Record, data []byte, maxBytes int) (_ []sdk.Record, used int) {
	for len(records) < maxBatchRecords {
		length := bytes.IndexByte(data[used:], '\n')
		if length < 0 {
			break
		}
		value := trimLine(data[used : used+length])
		if len(value) > maxBytes {
			break
		}
		if !isBlank(value) {
			records = append(records, sdk.Record{Value: value})
		}
		used += length + 1
	}
	return records, used
}

// trimLine drops the CR of a CRLF, and a byte order mark. Files that were joined
// end to end have marks on later lines too.
func trimLine(line []byte) []byte {
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	if n := len(byteOrderMark); len(line) >= n && string(line[:n]) == byteOrderMark {
		line = line[n:]
	}
	return slices.Clip(line)
}

func isBlank(text []byte) bool {
	for _, c := range text {
		if c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return false
		}
	}
	return true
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
