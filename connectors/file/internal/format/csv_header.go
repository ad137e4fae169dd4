package format

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const (
	// sampleRows is how many rows are looked at to find the delimiter and the
	// header, which must be among the first half of them.
	sampleRows = 100
	maxColumns = 10_000
)

// sampleRow is a row near the start of a file that is not empty.
type sampleRow struct {
	cells         [][]byte
	filled, width int
	// line is the first of its lines, and next the one after its last.
	line, next int64
}

// findTable finds the delimiter and the header, and names the columns. It
// returns nil while the file has no row below its header.
func findTable(file *File, format string, start Input) (*Table, error) {
	delimiter := file.Delimiter
	// Excel obeys a first line such as "sep=;".
	if hint, _ := nextLine(start.Data, true); len(hint) == len("sep=;") && bytes.EqualFold(hint[:4], []byte("sep=")) {
		delimiter = cmp.Or(delimiter, hint[4])
		start = skipLine(start)
	}
	for start.Line < file.HeaderLine {
		before := start.Line
		if start = skipLine(start); start.Line == before {
			return nil, waitOrRefuse(start)
		}
	}
	if delimiter == 0 {
		delimiter = findDelimiter(format, start)
	}
	if !IsDelimiter(delimiter) {
		return nil, refuse("its first line names %q as the delimiter, which cannot be one; set delimiter", delimiter)
	}
	sample, table := sampleOf(start, delimiter), &Table{Delimiter: string(delimiter)}
	if len(sample) == 0 {
		return nil, waitOrRefuse(start)
	}
	if file.Columns != nil && file.HeaderLine == 0 {
		for _, name := range file.Columns {
			table.Columns = append(table.Columns, Column{Name: name})
		}
		table.Above = start.Line - 1
		return table, nil
	}

	at := 0
	if file.HeaderLine == 0 {
		at = findHeader(sample)
		if cell := dataIn(sample[at]); cell != nil && (len(sample) > 1 || start.End >= Last) {
			return nil, refuse("line %d has %s where a column's name belongs; if the file has no header, name its columns with columns, "+
				"and otherwise set header_line or delimiter", sample[at].line, quote(cell))
		}
	}
	header := sample[at]
	if at == len(sample)-1 && start.End > More {
		return nil, nil
	}
	if at > 0 {
		file.Warn("title", "what is above the header is not read; set header_line to confirm the header's line, or to name another", "header_line", header.line)
	}
	columns, err := file.nameColumns(header)
	if err != nil {
		return nil, err
	}
	table.Above, table.Columns = header.next-1, columns
	return table, nil
}

// IsDelimiter reports whether c can stand between cells.
func IsDelimiter(c byte) bool {
	return c > 0 && c < 0x7F && c != '"' && c != '\r' && c != '\n' && !isDigit(c) && !isLetter(c)
}

func skipLine(in Input) Input {
	step := firstLine(in.Data, in.End)
	in.Data, in.Line = in.Data[step.Bytes:], in.Line+step.Lines
	return in
}

func waitOrRefuse(start Input) error {
	if start.End > More {
		return nil
	}
	return refuse("it has no header in its first MiB; set format if it is not a table")
}

func sampleOf(in Input, delimiter byte) (sample []sampleRow) {
	for len(in.Data) > 0 && len(sample) < sampleRows {
		s := scanner{delimiter: delimiter}
		step, err := s.row(in.Data, in.End, in.End == More)
		if step.Bytes == 0 {
			break
		}
		if err != nil {
			s.cells = [][]byte{in.Data[:step.Bytes]}
		}
		if filled, width := measure(s.cells); filled > 0 {
			sample = append(sample, sampleRow{s.cells, filled, width, in.Line, in.Line + max(step.Lines, 1)})
		}
		in.Data, in.Line = in.Data[step.Bytes:], in.Line+step.Lines
	}
	return sample
}

// findDelimiter prefers one that gives a header of names, and then the one by
// which most rows have as many cells as that header.
func findDelimiter(format string, start Input) byte {
	candidates := []byte(",;\t|")
	if format == TSV {
		candidates = []byte("\t,;|")
	}
	best, bestScore := candidates[0], []int{}
	for _, delimiter := range candidates {
		sample := sampleOf(start, delimiter)
		if len(sample) == 0 {
			continue
		}
		at := findHeader(sample)
		header, named, agreeing := sample[at], 0, 0
		if dataIn(header) == nil {
			named = 1
		}
		for _, row := range sample[at:] {
			if len(row.cells) == len(header.cells) {
				agreeing++
			}
		}
		score := []int{named, agreeing, len(header.cells)}
		if format == TSV && delimiter == '\t' {
			score[0]++
		}
		if len(header.cells) > 1 && slices.Compare(score, bestScore) > 0 {
			best, bestScore = delimiter, score
		}
	}
	return best
}

// findHeader passes over titles: the rows that fill little of the table's width,
// above one that is made of names.
func findHeader(sample []sampleRow) int {
	for at, row := range sample[:min(len(sample), sampleRows/2)] {
		below := sample[at+1:]
		if at == 0 || dataIn(row) != nil || len(below) == 0 && sample[at-1].next == row.line {
			continue
		}
		above := slices.MaxFunc(sample[:at], func(a, b sampleRow) int { return a.filled - b.filled })
		// A table of one column can have the delimiter in a few of its cells.
		narrow := 0
		for _, other := range below {
			if other.width <= above.filled {
				narrow++
			}
		}
		thin, apart := 2*above.filled <= row.filled, sample[at-1].next < row.line
		unlike := thin || apart || len(above.cells) != len(row.cells) || dataIn(above) != nil
		switch {
		case row.filled <= above.filled || 2*narrow > len(below):
		case unlike && namesData(row, below), thin && apart, above.filled == 1 && row.filled > 2:
			return at
		}
	}
	return 0
}

// namesData reports whether a row has a word at the top of a column of numbers,
// dates or booleans, as only a header does.
func namesData(row sampleRow, below []sampleRow) bool {
	for i, cell := range row.cells {
		data := 0
		for _, other := range below {
			if i < len(other.cells) && isData(other.cells[i]) {
				data++
			}
		}
		if len(cell) > 0 && !isNullWord(cell) && 2*data > len(below) {
			return true
		}
	}
	return false
}

// dataIn returns a cell that no header is likely to have. Years often head columns.
func dataIn(row sampleRow) []byte {
	for _, cell := range row.cells {
		if year, err := strconv.Atoi(string(cell)); isData(cell) && (err != nil || year < 1900 || year > 2100) {
			return cell
		}
	}
	return nil
}

func isData(cell []byte) bool {
	t := tally{readings: anyReading}
	return len(cell) > 0 && t.read(cell) != 0
}

// nameColumns gives each of the header's cells a name that no other has.
func (f *File) nameColumns(header sampleRow) ([]Column, error) {
	if len(header.cells) > maxColumns {
		return nil, refuse("its header has %d columns, and the most is %d; check format and delimiter", len(header.cells), maxColumns)
	}
	if f.Columns != nil && (len(f.Columns) < header.width || len(f.Columns) > len(header.cells)) {
		return nil, refuse("its header on line %d has %d names, and columns has %d; give one for each", header.line, header.width, len(f.Columns))
	}
	columns, spelt := make([]Column, len(header.cells)), map[string]bool{}
	for i, cell := range header.cells {
		text, err := f.toUTF8(cell, header.line)
		if err != nil {
			return nil, refuse("line %d: %w", header.line, err)
		}
		name := f.normalName(string(text))
		if i < len(f.Columns) {
			name = f.Columns[i]
		}
		columns[i] = Column{Name: cmp.Or(name, "column_"+strconv.Itoa(i+1)), Unnamed: name == ""}
		spelt[strings.ToLower(columns[i].Name)] = true
	}
	// Sinks take names that differ only in letter case for a clash.
	seen := map[string]int{}
	for i, c := range columns {
		folded := strings.ToLower(c.Name)
		if seen[folded]++; seen[folded] > 1 {
			for spelt[folded+"_"+strconv.Itoa(seen[folded])] {
				seen[folded]++
			}
			columns[i].Name += "_" + strconv.Itoa(seen[folded])
		}
	}
	return columns, nil
}

// normalName makes one name of "Order ID", "ORDER ID " and "order_id".
func (o *Options) normalName(name string) string {
	if o.KeepNames {
		return strings.TrimSpace(name)
	}
	return strings.Join(strings.Fields(strings.ToLower(norm.NFC.String(name))), "_")
}
