package format

import (
	"unicode/utf8"

	"github.com/logchute/logchute/connectors/internal/jsonscan"
	"github.com/logchute/logchute/plugins/sdk"
)

// originHeader says where a record is from. The runtime puts it in the reason of
// the record's dead letter.
const originHeader = "logchute.origin"

// jsonLines makes a record of each line, as it is. One that is not JSON is marked
// with its origin and goes to the topic too, for the sink to set aside.
type jsonLines struct {
	*File
	cr      bool
	scanner jsonscan.Scanner
}

func (p *jsonLines) Parse(out *Batch, in Input) (step Step, err error) {
	for step.Bytes < len(in.Data) && !out.Full() {
		number := in.Line + step.Lines
		line, size := nextLine(in.Data[step.Bytes:], p.cr)
		ended := size > 0
		switch {
		case !ended && in.End == More:
			return step, nil
		case len(line) > p.MaxRecordBytes:
			return p.tooLarge(in, step, len(line))
		case ended:
		case isBlank(line):
			return step, nil
		case in.End < Last:
			p.awaitNewline(in, number)
			return step, nil
		case in.End < Sealed && isUnfinished(line):
			p.awaitValue(number)
			return step, nil
		default:
			// When the newline arrives, it reads as a blank line.
			size = len(in.Data) - step.Bytes
		}
		if step.Bytes += size; ended {
			step.Lines++
		}
		if !isBlank(line) {
			out.Records = append(out.Records, p.record(line, number))
		}
	}
	return step, nil
}

func (p *jsonLines) record(line []byte, number int64) sdk.Record {
	if p.Encoding == nil && p.scanner.Scan(line) == nil {
		return sdk.Record{Value: line}
	}
	decoded, err := p.decodeJSON(line, number)
	switch {
	case err != nil:
		p.Warn("encoding", "a line is not UTF-8; if the file was saved in another encoding, such as windows-1252, set encoding", "line", number)
	case p.scanner.Scan(decoded) == nil:
		return sdk.Record{Value: decoded}
	}
	return sdk.Record{Value: line, Headers: []sdk.Header{{Key: originHeader, Value: []byte(p.where(number))}}}
}

// decodeJSON is toUTF8 with no guessing, because JSON is UTF-8 by definition.
func (f *File) decodeJSON(text []byte, line int64) ([]byte, error) {
	if f.Encoding == nil && !utf8.Valid(text) {
		return nil, errNotUTF8
	}
	return f.toUTF8(text, line)
}
