package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/xitongsys/parquet-go-source/buffer"
	"github.com/xitongsys/parquet-go/reader"
)

// files returns the table's files whose names end so, in order.
func (p *project) files(suffix string) []string {
	p.t.Helper()
	paths, err := p.destination.table.list()
	check(p.t, err)
	slices.Sort(paths)
	return slices.DeleteFunc(paths, func(path string) bool { return !strings.HasSuffix(path, suffix) })
}

// column reads a top-level integer column from every file of the table. Two
// calls on a table at rest return the rows in the same order.
func (p *project) column(name string) (values []int64) {
	p.t.Helper()
	for _, path := range p.files(".parquet") {
		data, err := p.destination.table.read(path)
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

// ends returns the end offset of each partition of the topic.
func (p *project) ends(flags ...string) (ends []int64) {
	p.t.Helper()
	var topic struct{ Partitions []struct{ End int64 } }
	check(p.t, json.Unmarshal([]byte(p.succeed(append([]string{"topic", "describe", p.destination.topic(), "--json"}, flags...)...)), &topic))
	for _, partition := range topic.Partitions {
		ends = append(ends, partition.End)
	}
	return ends
}

// wantSound checks a table at rest: it has each record of the topic once, nothing is
// left staged, and verify agrees. The flags say where the log is.
func (p *project) wantSound(flags ...string) {
	p.t.Helper()
	pipeline, err := os.ReadFile(p.path("pipeline.yaml"))
	if check(p.t, err); strings.Contains(string(pipeline), "sources:") {
		p.wantEachCommittedOffsetOnce(flags...)
	} else { // The test itself has produced.
		p.wantEachOffsetOnce(p.ends(flags...))
	}
	p.wantNothingStaged()
	p.wantVerified(flags...)
}

func (p *project) wantVerified(flags ...string) {
	p.t.Helper()
	file := "pipeline.yaml"
	if d := p.destination; d.builtIn != "" {
		text, err := os.ReadFile(p.path(file))
		check(p.t, err)
		file = "built-in.yaml"
		check(p.t, os.WriteFile(p.path(file), []byte(strings.Replace(string(text), "type: "+d.kind, "type: "+d.builtIn, 1)), 0o600))
	}
	p.succeed(append([]string{"verify", file}, flags...)...)
}

func (p *project) wantNothingStaged() {
	p.t.Helper()
	staged, err := p.destination.table.staged()
	if check(p.t, err); len(staged) > 0 {
		p.t.Errorf("staged files were left: %q", staged)
	}
}

// landedOffsets returns those that the table has of each partition, in order.
func (p *project) landedOffsets() map[int64][]int64 {
	p.t.Helper()
	partitions, offsets := p.column("_partition"), p.column("_offset")
	landed := map[int64][]int64{}
	for row, partition := range partitions {
		landed[partition] = append(landed[partition], offsets[row])
	}
	for _, offsets := range landed {
		slices.Sort(offsets)
	}
	return landed
}

// wantEachOffsetOnce checks the table against each partition's end offset. It is for
// a topic with no transactions, whose markers take offsets.
func (p *project) wantEachOffsetOnce(ends []int64) {
	p.t.Helper()
	landed := p.landedOffsets()
	for partition, end := range ends {
		p.wantSequence("the offsets of a partition", landed[int64(partition)], end)
	}
}

// wantEachCommittedOffsetOnce checks the table against the topic's committed records.
func (p *project) wantEachCommittedOffsetOnce(flags ...string) {
	p.t.Helper()
	logged, landed := map[int64][]int64{}, p.landedOffsets()
	for line := range strings.Lines(p.succeed(append([]string{"consume", p.destination.topic(), "--once", "--json"}, flags...)...)) {
		var record struct{ Partition, Offset int64 }
		place, _, _ := strings.Cut(line, `,"timestamp"`) // The rest is slow to parse.
		check(p.t, json.Unmarshal([]byte(place+"}"), &record))
		logged[record.Partition] = append(logged[record.Partition], record.Offset)
	}
	for partition := range int64(len(p.ends(flags...))) {
		if !slices.Equal(landed[partition], logged[partition]) {
			p.t.Fatalf("the table's %d offsets of partition %d are not the %d that hold committed records", len(landed[partition]), partition, len(logged[partition]))
		}
	}
}

// wantEveryRecord checks that records 0 to count-1 each have exactly one row.
func (p *project) wantEveryRecord(count int) {
	p.t.Helper()
	p.wantSequence("the records", p.column("n"), int64(count))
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
