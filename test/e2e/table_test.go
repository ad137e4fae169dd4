package e2e

import (
	"os"
	"slices"

	"github.com/xitongsys/parquet-go-source/buffer"
	"github.com/xitongsys/parquet-go/reader"
)

// column reads a top-level integer column from every file of the table. Two
// calls on a table at rest return the rows in the same order.
func (p *project) column(name string) (values []int64) {
	p.t.Helper()
	for _, path := range p.files("table", ".parquet") {
		data, err := os.ReadFile(path)
		check(p.t, err)
		source, err := buffer.NewBufferFile(data)
		check(p.t, err)
		file, err := reader.NewParquetColumnReader(source, 1)
		check(p.t, err)
		schema := file.SchemaHandler
		index := slices.IndexFunc(schema.ValueColumns, func(column string) bool {
			return schema.GetExName(int(schema.MapIndex[column])) == name
		})
		if index < 0 {
			p.t.Fatalf("%s has no column %s", path, name)
		}
		cells, _, _, err := file.ReadColumnByIndex(int64(index), file.GetNumRows())
		check(p.t, err)
		for _, cell := range cells {
			switch cell := cell.(type) {
			case int32:
				values = append(values, int64(cell))
			case int64:
				values = append(values, cell)
			default:
				p.t.Fatalf("%s has %v in column %s", path, cell, name)
			}
		}
	}
	return values
}

// wantEachOffsetOnce checks the table against each partition's end offset.
func (p *project) wantEachOffsetOnce(ends []int64) {
	p.t.Helper()
	partitions, offsets := p.column("_partition"), p.column("_offset")
	landed := make([][]int64, len(ends))
	for row, partition := range partitions {
		landed[partition] = append(landed[partition], offsets[row])
	}
	for partition, end := range ends {
		p.wantSequence("the offsets of a partition", landed[partition], end)
	}
}

// wantSequence checks that values are 0 to count-1, each once.
func (p *project) wantSequence(what string, values []int64, count int64) {
	p.t.Helper()
	slices.Sort(values)
	for i, value := range values {
		if value != int64(i) {
			p.t.Fatalf("%s, sorted, have %d where %d belongs", what, value, i)
		}
	}
	if int64(len(values)) != count {
		p.t.Fatalf("%s number %d; want %d", what, len(values), count)
	}
}
