package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/logchute/logchute/connectors/internal/jsonscan"
)

// jsonValues makes a record of each value in a file, however they are spaced,
// and of each element of a value that is an array.
type jsonValues struct {
	*File
	state *State
	// indent is that of the line being read, or unknownIndent.
	indent int
	open   []byte
}

const unknownIndent = 1 << 30

func (p *jsonValues) Parse(out *Batch, in Input) (step Step, err error) {
	for step.Bytes < len(in.Data) && !out.Full() {
		rest, number := in.Data[step.Bytes:], in.Line+step.Lines
		size := p.skip(rest, in.End)
		if size == 0 {
			if isSpace(rest[0]) {
				return step, nil
			}
			var depth int
			if size, depth = p.frame(rest, in.End); size == 0 {
				if in.End >= Quiet {
					p.awaitValue(number)
				}
				return step, nil
			}
			if length := p.record(out, bytes.TrimRight(rest[:size], ", \t\r\n"), depth, number); length > 0 {
				return p.tooLarge(in, step, length)
			}
		}
		p.noteIndent(rest[:size])
		step.Bytes += size
		step.Lines += countLines(rest[:size])
	}
	if step.Bytes == len(in.Data) && in.End >= Last && p.state.InArray {
		p.Warn("array", "the file stops before its array is closed, so it may have been cut short", "line", in.Line+step.Lines)
	}
	return step, nil
}

// skip returns how much of data's start lies between records.
func (p *jsonValues) skip(data []byte, end End) (size int) {
	const recordSeparator = 0x1E // of RFC 7464
	switch c := data[0]; {
	case isSpace(c):
		for size < len(data) && isSpace(data[size]) {
			size++
		}
		if size == len(data) && end < Last && data[size-1] == '\r' {
			size-- // Half of a CRLF would count as a line.
		}
		return size
	case c == ',', c == recordSeparator:
		return 1
	case c == '[' && !p.state.InArray, c == ']' && p.state.InArray:
		p.state.InArray = !p.state.InArray
		return 1
	case bytes.HasPrefix(data, []byte(byteOrderMark)):
		return len(byteOrderMark)
	}
	return 0
}

func (p *jsonValues) noteIndent(used []byte) {
	if i := bytes.LastIndexAny(used, "\r\n"); i >= 0 {
		p.indent = len(used[i+1:]) - len(bytes.TrimLeft(used[i+1:], " \t"))
	}
}

// frame returns the size of the value that data starts with, or zero if it is not
// all there. Whether it is valid is for record to say.
func (p *jsonValues) frame(data []byte, end End) (size, depth int) {
	switch data[0] {
	case '{', '[':
		size, depth = p.frameNest(data)
	case '"':
		size = frameString(data)
	default:
		// Anything else takes up its line, or its place in an array.
		stops := "\r\n{"
		if p.state.InArray {
			stops += ",]"
		}
		size = 1 + bytes.IndexAny(data[1:], stops)
		if size == 0 && end == Last && !p.state.InArray && !isUnfinished(data) {
			size = len(data)
		}
	}
	if size == 0 && end == Sealed {
		size = len(data)
	}
	return size, depth
}

// frameNest follows brackets. So that a value which lacks some does not swallow
// the rest of the file, it also ends where the next one plainly starts: at a line
// indented no further than its own, with a brace that could not continue it.
func (p *jsonValues) frameNest(data []byte) (size, depth int) {
	p.open = p.open[:0]
	indent, previous := unknownIndent, byte(':')
	for i := 0; i < len(data); i++ {
		c := data[i]
		switch c {
		case '\n', '\r':
			indent = 0
			continue
		case ' ', '\t':
			indent++
			continue
		case '"':
			length := frameString(data[i:])
			if length == 0 {
				return 0, depth
			}
			i += length - 1
		case '{', '[':
			continues := previous == ':' || previous == '[' || previous == ',' && p.open[len(p.open)-1] == '['
			if c == '{' && indent <= p.indent && !continues {
				return i, depth
			}
			p.open = append(p.open, c)
			depth = max(depth, len(p.open))
		case '}', ']':
			if c == ']' && p.state.InArray && string(p.open) == "{" && indent <= p.indent {
				return i, depth
			}
			if p.open = p.open[:len(p.open)-1]; len(p.open) == 0 {
				return i + 1, depth
			}
		}
		indent, previous = unknownIndent, c
	}
	return 0, depth
}

// frameString takes the end of a line for that of a string left open.
func frameString(data []byte) int {
	for i := 1; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		case '\n', '\r':
			return i
		}
	}
	return 0
}

// record adds a value on one line, or returns its length if that is too much.
func (p *jsonValues) record(out *Batch, raw []byte, depth int, line int64) (tooLarge int) {
	text := bytes.NewBuffer(out.Text)
	value, err := p.decodeJSON(raw, line)
	if depth > jsonscan.MaxDepth {
		err = fmt.Errorf("it is nested more than %d deep", jsonscan.MaxDepth)
	} else if err == nil {
		if err = json.Compact(text, value); err != nil {
			err = errors.New("it is not JSON: " + err.Error())
		}
	}
	switch length := text.Len() - len(out.Text); {
	case err != nil:
		out.Reject(raw, p.where(line), err)
	case length > p.MaxRecordBytes:
		return length
	default:
		out.Keep(text.Bytes())
	}
	return 0
}
