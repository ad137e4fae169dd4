package format

import (
	"bytes"
	"errors"
)

// scanner splits delimited text into rows and cells. Unlike encoding/csv it
// works on a stretch of a file, can tell a row that is cut off from one that is
// wrong, and loses only one line to a stray quote.
type scanner struct {
	delimiter byte
	// cells are those of the last row, until the next is scanned.
	cells     [][]byte
	unescaped []byte
}

var errQuote = errors.New(`a cell opens a quote and does not close it before a delimiter or the end of a line; write a quote inside a cell as ""`)

// row scans the row that data starts with, and returns its extent with the line
// end. That is zero if the row is not all there. With an error it is one line.
func (s *scanner) row(data []byte, end End, full bool) (Step, error) {
	s.cells, s.unescaped = s.cells[:0], s.unescaped[:0]
	var lines int64
	i := len(data) - len(bytes.TrimPrefix(data, []byte(byteOrderMark)))
	for {
		i = s.skipPadding(data, i)
		var cell []byte
		quoted := false
		if i < len(data) && data[i] == '"' {
			inside, after := s.quoted(data, i)
			switch {
			case after < 0 && end < Last && !full:
				return Step{}, nil
			case after >= 0 && (after == len(data) || s.ends(data[after])):
				cell, i, quoted = inside, after, true
				lines += countLines(inside)
			case after < 0 || bytes.IndexByte(inside, s.delimiter) >= 0 || countLines(inside) > 0:
				return firstLine(data, end), errQuote
			}
			// Otherwise it only starts with a quotation, like: "Big" Joe.
		}
		if !quoted {
			start := i
			for i < len(data) && !s.ends(data[i]) {
				i++
			}
			for cell = data[start:i]; len(cell) > 0 && s.pads(cell[len(cell)-1]); {
				cell = cell[:len(cell)-1]
			}
		}
		s.cells = append(s.cells, cell)
		if i < len(data) && data[i] == s.delimiter {
			i++
			continue
		}
		step := endLine(data, i, end)
		if step.Bytes > 0 {
			step.Lines += lines
		}
		return step, nil
	}
}

func (s *scanner) ends(c byte) bool { return c == s.delimiter || c == '\n' || c == '\r' }
func (s *scanner) pads(c byte) bool { return (c == ' ' || c == '\t') && c != s.delimiter }

func (s *scanner) skipPadding(data []byte, i int) int {
	for i < len(data) && s.pads(data[i]) {
		i++
	}
	return i
}

// quoted returns what is inside the quotes that open at i, and where the text
// goes on after them, or -1 if they do not close.
func (s *scanner) quoted(data []byte, i int) (inside []byte, after int) {
	start := len(s.unescaped)
	for i++; ; {
		length := bytes.IndexByte(data[i:], '"')
		if length < 0 {
			return nil, -1
		}
		inside, i = data[i:i+length], i+length+1
		if i < len(data) && data[i] == '"' {
			s.unescaped = append(append(s.unescaped, inside...), '"')
			i++
			continue
		}
		if len(s.unescaped) > start {
			s.unescaped = append(s.unescaped, inside...)
			inside = s.unescaped[start:]
		}
		return inside, s.skipPadding(data, i)
	}
}

// firstLine returns the extent of data's first line, whatever quotes it has.
func firstLine(data []byte, end End) Step {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 {
		return endLine(data, i, end)
	}
	return endLine(data, len(data), end)
}

// endLine returns the extent of a line whose text stops at i.
func endLine(data []byte, i int, end End) Step {
	switch {
	case i == len(data) && end >= Last:
		return Step{Bytes: i}
	case i == len(data), data[i] == '\r' && i+1 == len(data) && end < Quiet:
		return Step{}
	case data[i] == '\r' && i+1 < len(data) && data[i+1] == '\n':
		return Step{i + 2, 1}
	}
	return Step{i + 1, 1}
}

// measure counts the cells that are not empty, and the cells up to the last
// of them.
func measure(cells [][]byte) (filled, width int) {
	for i, cell := range cells {
		if len(cell) > 0 {
			filled, width = filled+1, i+1
		}
	}
	return filled, width
}
