// Package parquetrows reads the rows of a Parquet file as JSON objects.
//
// Pages are decoded by parquet-go/parquet-go, because the reader of
// xitongsys/parquet-go misreads version 2 pages and some codecs. The package
// imports nothing else of this module.
package parquetrows

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/parquet-go/parquet-go"
)

const (
	rowsAtOnce = 64
	// readBufferBytes is spent on each column.
	readBufferBytes = 16 << 10
)

// ErrUnfinished is the error of a file that does not end as Parquet does.
var ErrUnfinished = errors.New("it has no Parquet footer, so it is unfinished or is not Parquet")

// Reader reads one file.
type Reader struct {
	file  *parquet.File
	root  *node
	total int64
	// groups are the row groups not yet begun, and skip the rows to pass over.
	groups []parquet.RowGroup
	skip   int64
	// rows reads the current group, of which left rows are not yet in ready.
	rows          parquet.Rows
	left          int64
	buffer, ready []parquet.Row
	columns       columns
}

// Open returns a reader at a row. A timestamp that has no zone is given zone's,
// unless that is nil.
func Open(file io.ReaderAt, size, row int64, zone *time.Location) (_ *Reader, err error) {
	defer rescue(&err)
	var magic [4]byte
	if _, err := file.ReadAt(magic[:], max(size-4, 0)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if size < 12 || string(magic[:3]) != "PAR" {
		return nil, ErrUnfinished
	}
	f, err := parquet.OpenFile(file, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(readBufferBytes))
	if err != nil {
		return nil, err
	}
	r := &Reader{file: f, groups: f.RowGroups(), skip: row, buffer: make([]parquet.Row, rowsAtOnce)}
	for _, group := range r.groups {
		r.total += group.NumRows()
	}
	if r.total != f.NumRows() {
		return nil, fmt.Errorf("its footer counts %d rows, and its row groups %d", f.NumRows(), r.total)
	}
	if r.root, err = newNode(f.Root(), zone); err != nil {
		return nil, err
	}
	r.columns = make(columns, r.root.to)
	return r, nil
}

// Rows returns how many rows the file has.
func (r *Reader) Rows() int64 { return r.total }

// Append appends the next row, or fails with io.EOF after the last.
func (r *Reader) Append(dst []byte) (_ []byte, err error) {
	defer rescue(&err)
	for len(r.ready) == 0 {
		if err := r.load(); err != nil {
			return nil, err
		}
		skipped := min(r.skip, int64(len(r.ready)))
		r.skip, r.ready = r.skip-skipped, r.ready[skipped:]
	}
	clear(r.columns)
	r.ready[0].Range(func(column int, values []parquet.Value) bool {
		r.columns[column] = values
		return true
	})
	r.ready = r.ready[1:]
	return r.root.appendPresent(dst, r.columns), nil
}

func (r *Reader) load() error {
	for r.left <= 0 {
		if err := r.Close(); err != nil {
			return err
		}
		if len(r.groups) == 0 {
			return io.EOF
		}
		group := r.groups[0]
		if r.groups = r.groups[1:]; r.skip >= group.NumRows() {
			r.skip -= max(group.NumRows(), 0)
			continue
		}
		all := r.file.Metadata().RowGroups
		if err := checkPages(r.file, &all[len(all)-len(r.groups)-1]); err != nil {
			return err
		}
		r.rows, r.left = group.Rows(), group.NumRows()
	}
	n, err := r.rows.ReadRows(r.buffer[:min(r.left, rowsAtOnce)])
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case n == 0:
		return fmt.Errorf("a row group is %d rows short of what the footer says", r.left)
	}
	r.ready, r.left = r.buffer[:n], r.left-int64(n)
	return nil
}

// Close leaves the file itself open.
func (r *Reader) Close() error {
	rows := r.rows
	if r.rows = nil; rows == nil {
		return nil
	}
	return rows.Close()
}

// rescue turns a panic into an error. The columns of a damaged file need not
// agree, and neither the library nor the walk of the schema checks each step.
func rescue(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is damaged: %v", cause)
	}
}
