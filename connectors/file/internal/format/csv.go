package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Table is how a delimited file is laid out. It is part of the stored position.
type Table struct {
	Delimiter string `json:"delimiter"`
	// Above counts the lines above the first row: the header, and any title.
	Above   int64    `json:"above"`
	Columns []Column `json:"columns"`
	// Units is the line of a second header, such as one of units.
	Units int64 `json:"units,omitempty"`
}

// rows walks the rows of a table, and hands those that are sound to take.
type rows struct {
	*File
	table   *Table
	scanner scanner
	columns []column
	// foreigners counts the rows that are in no known encoding, from foreignLine on.
	foreigners  int
	foreignLine int64
	// take returns why a row is bad, or else its length if that is too much.
	take func(out *Batch, cells [][]byte, line int64) (tooLarge int, err error)
}

func newRows(file *File, state *State, start Input, rehearse func(Parser) error) (_ Parser, err error) {
	if state.Table == nil {
		if state.Table, err = findTable(file, state.Format, start); state.Table == nil {
			return nil, err
		}
	}
	if len(state.Table.Delimiter) != 1 || len(state.Table.Columns) == 0 {
		return nil, refuse("its stored position is not that of a table; rename the source to read it from the start")
	}
	r := &rows{File: file, table: state.Table, scanner: scanner{delimiter: state.Table.Delimiter[0]}}
	if err := r.settleTypes(rehearse); err != nil {
		return nil, err
	}
	r.take = r.write
	return r, nil
}

func (r *rows) Parse(out *Batch, in Input) (step Step, err error) {
	for step.Bytes < len(in.Data) && !out.Full() {
		rest, number := in.Data[step.Bytes:], in.Line+step.Lines
		var row Step
		var fault error
		switch {
		case number <= r.table.Above:
			row = firstLine(rest, in.End)
			r.scanner.cells = nil
		case step.Bytes == 0 && in.MidLine && rest[0] != '\n' && rest[0] != '\r':
			row, fault = firstLine(rest, in.End), errors.New("it is the rest of a row that had no newline yet when a run with --once read it")
		default:
			row, fault = r.scanner.row(rest, in.End, in.Full && step.Bytes == 0)
		}
		if row.Bytes == 0 {
			r.awaitNewline(in, number)
			break
		}
		if filled, _ := measure(r.scanner.cells); fault != nil || filled > 0 {
			raw := bytes.TrimRight(rest[:row.Bytes], "\r\n")
			if fault == nil {
				var length int
				last := in.End > More && isPadding(rest[row.Bytes:], r.scanner.delimiter)
				if length, fault = r.offer(out, raw, number, last); length > 0 {
					return r.tooLarge(in, step, length)
				}
			}
			if fault != nil {
				out.Reject(raw, r.where(number), fault)
			}
		}
		step.Bytes += row.Bytes
		step.Lines += row.Lines
	}
	return step, nil
}

// isPadding reports whether text has nothing but empty rows.
func isPadding(text []byte, delimiter byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return !isSpace(c) && c != delimiter && c != '"' })
}

var totalLabel = regexp.MustCompile(`(?i)^(grand )?(totals?|sum):?$`)

// offer checks the row that was just scanned, and hands it to take.
func (r *rows) offer(out *Batch, raw []byte, line int64, last bool) (tooLarge int, err error) {
	text, err := r.toUTF8(raw, line)
	if err != nil {
		r.foreigners, r.foreignLine = r.foreigners+1, cmp.Or(r.foreignLine, line)
		return 0, err
	}
	if len(text) != len(raw) || r.Encoding != nil {
		if _, err := r.scanner.row(text, Sealed, true); err != nil {
			return 0, err
		}
	}
	cells := r.scanner.cells
	filled, width := measure(cells)
	switch {
	case r.repeatsHeader(cells):
		return 0, nil
	case width > len(r.columns):
		return 0, fmt.Errorf("it has %d cells, and the header has %d; put quotes around a cell that holds %q", width, len(r.columns), r.table.Delimiter)
	case len(cells) == 1 && (len(r.columns) > 2 || bytes.HasPrefix(cells[0], []byte("```"))):
		return 0, fmt.Errorf("it has one cell, and the header has %d", len(r.columns))
	case line == r.table.Units:
		return 0, errors.New("it has words in every column of numbers, so it looks like more of the header")
	case last && filled > 1 && filled < len(r.columns) && totalLabel.Match(firstFilled(cells)):
		return 0, errors.New("it looks like a row of totals")
	case len(cells) < len(r.columns) && !r.columns[len(cells)].Unnamed:
		r.Warn("short", "a row has fewer cells than the header, and the last columns are null in it", "line", line)
	}
	return r.take(out, cells, line)
}

func firstFilled(cells [][]byte) []byte {
	return cells[slices.IndexFunc(cells, func(cell []byte) bool { return len(cell) > 0 })]
}

// repeatsHeader finds the headers within files that were joined end to end.
func (r *rows) repeatsHeader(cells [][]byte) bool {
	// This is for every row, so the cheap test of one letter goes first.
	first := r.columns[0]
	if len(cells) != len(r.columns) || len(cells) < 2 || r.table.Above == 0 || len(cells[0]) == 0 || cells[0][0]|0x20 != first.Name[0]|0x20 {
		return false
	}
	for i, cell := range cells {
		if c := r.columns[i]; r.normalName(string(cell)) != c.Name && (!c.Unnamed || len(cell) > 0) {
			return false
		}
	}
	return true
}

// write adds a row as a JSON object.
func (r *rows) write(out *Batch, cells [][]byte, line int64) (tooLarge int, err error) {
	text := out.Text
	text = append(text, '{')
	for i := range r.columns {
		c := &r.columns[i]
		var cell []byte
		if i < len(cells) {
			cell = cells[i]
		}
		if c.Unnamed && len(cell) == 0 {
			continue
		}
		var fits bool
		if text, fits = r.appendValue(append(text, c.key...), c, cell); !fits {
			if c.declared {
				return 0, fmt.Errorf("%s: %s", c.Name, c.misfit(cell))
			}
			r.Warn("misfit "+c.Name, "a cell is unlike those that its column had at first, and stays text; set types or nulls to say what was meant",
				"line", line, "column", c.Name, "cause", c.misfit(cell))
			text = appendString(text, cell)
		}
		text = append(text, ',')
	}
	text[len(text)-1] = '}'
	if length := len(text) - len(out.Text); length > r.MaxRecordBytes {
		return length, nil
	}
	out.Keep(text)
	return 0, nil
}
