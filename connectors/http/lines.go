package http

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

const (
	// maxRecords bounds a request's memory, since each record costs some hundreds
	// of bytes on its way however small it is.
	maxRecords = 100_000
	// maxDepth is as deep as the table sinks go.
	maxDepth = 1000
)

var newline = []byte{'\n'}

// toLines checks that a body is JSON values, each starting on a new line, and
// rewrites it in place to have one record a line. With spread set, an array
// stands for its elements.
func toLines(body []byte, spread bool, maxRecordBytes int) (lines []byte, count int, refused *refusal) {
	switch string(body[:min(len(body), 2)]) {
	case "\x1f\x8b":
		return nil, 0, refuse(http.StatusBadRequest, "the body is gzip data; send the header Content-Encoding: gzip")
	case "\xff\xfe", "\xfe\xff":
		return nil, 0, refuse(http.StatusBadRequest, "the body is UTF-16; send it as UTF-8")
	}
	s := scanner{rest: bytes.TrimPrefix(body, []byte("\ufeff")), lines: body[:0], line: 1, maxRecordBytes: maxRecordBytes}
	if s.skipSpace(); len(s.rest) == 0 {
		return nil, 0, refuse(http.StatusBadRequest, "the body is empty; send a JSON value, an array or JSON Lines")
	}
	for len(s.rest) > 0 {
		if spread && s.take('[') {
			refused = s.elements()
		} else {
			refused = s.record()
		}
		if refused != nil {
			return nil, 0, refused
		}
		ended := s.line
		if s.skipSpace(); len(s.rest) > 0 && s.line == ended {
			return nil, 0, s.invalid("it needs a line of its own, or a place in an array; curl keeps line ends only with --data-binary")
		}
	}
	return s.lines, s.count, nil
}

type scanner struct {
	// lines shares the body's memory, and stays behind rest: each newline that it
	// gains stands for a comma or a newline that rest has lost.
	rest, lines    []byte
	line, count    int
	maxRecordBytes int
	decoder        jx.Decoder
	compacted      bytes.Buffer
}

func (s *scanner) skipSpace() {
	for ; len(s.rest) > 0; s.rest = s.rest[1:] {
		switch s.rest[0] {
		case '\n':
			s.line++
		case ' ', '\t', '\r':
		default:
			return
		}
	}
}

func (s *scanner) take(c byte) bool {
	if s.skipSpace(); len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// elements takes the rest of an array.
func (s *scanner) elements() *refusal {
	for first := true; !s.take(']'); first = false {
		if !first && !s.take(',') {
			return s.invalid("the array needs a comma or its closing ] here")
		}
		s.skipSpace()
		if refused := s.record(); refused != nil {
			return refused
		}
	}
	return nil
}

func (s *scanner) record() *refusal {
	s.decoder.ResetBytes(s.rest)
	value, err := s.decoder.Raw()
	switch {
	case err != nil && tooDeep(s.rest), err == nil && len(value) > 2*maxDepth && tooDeep(value):
		return s.invalid(fmt.Sprintf("values nest more than %d deep", maxDepth))
	case !utf8.Valid(value):
		return s.invalid("the text is not UTF-8; send it in that encoding")
	case err != nil:
		return s.invalid("invalid JSON: " + diagnose(s.rest))
	}
	s.rest = s.rest[len(value):]
	breaks := bytes.Count(value, newline)
	if breaks > 0 {
		s.compacted.Reset()
		if err := json.Compact(&s.compacted, value); err != nil {
			return s.invalid("invalid JSON: " + err.Error())
		}
		value = s.compacted.Bytes()
	}
	switch {
	case len(value) > s.maxRecordBytes:
		return refuse(http.StatusRequestEntityTooLarge, "%s: it has %d bytes, and the topic takes %d; raise the topic's max.message.bytes",
			s.where(), len(value), s.maxRecordBytes)
	case s.count == maxRecords:
		return refuse(http.StatusRequestEntityTooLarge, "the body has over %d records; send fewer at a time", maxRecords)
	case s.count > 0:
		s.lines = append(s.lines, '\n')
	}
	s.lines = append(s.lines, value...)
	s.line, s.count = s.line+breaks, s.count+1
	return nil
}

func (s *scanner) where() string { return fmt.Sprintf("record %d, on line %d", s.count+1, s.line) }

func (s *scanner) invalid(why string) *refusal {
	return refuse(http.StatusBadRequest, "%s: %s", s.where(), why)
}

// diagnose says what is wrong with the value that text starts with. The standard
// decoder is slow, but words it for people.
func diagnose(text []byte) string {
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("%v, at byte %d of the record", syntax, syntax.Offset)
	}
	return "it is not a JSON value"
}

// tooDeep measures the array or object that text starts with.
func tooDeep(text []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[', c == '{':
			depth++
		case c == ']', c == '}':
			depth--
		}
		if depth <= 0 || depth > maxDepth {
			break
		}
	}
	return depth > maxDepth
}
