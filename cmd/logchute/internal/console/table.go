package console

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"slices"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/ddl"
	"github.com/logchute/logchute/internal/table"
)

type tableReport struct {
	Location string `json:"location"`
	// Exists is false, and the rest empty, until the sink has first opened the table.
	Exists  bool     `json:"exists"`
	Format  string   `json:"format"`
	Columns []column `json:"columns"`
}

type column struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Depth counts the structs around it. Their members follow them.
	Depth int `json:"depth"`
	// Partition is set if it is in the names of folders, and not in the files.
	Partition bool `json:"partition"`
}

func (c Config) table(ctx context.Context, r *http.Request) (any, error) {
	_, keeper, err := c.findTable(r)
	if err != nil {
		return nil, err
	}
	report := tableReport{Location: keeper.Location(), Columns: []column{}}
	description, err := keeper.Describe(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return report, nil
	} else if err != nil {
		return nil, err
	}
	report.Exists, report.Format = true, description.Format
	for _, folder := range description.Partitions {
		report.Columns = append(report.Columns, column{Name: folder.Name, Type: ddl.TypeName(folder.Type), Partition: true})
	}
	report.Columns = flatten(report.Columns, description.Columns, 0)
	return report, nil
}

func flatten(list []column, columns []table.Column, depth int) []column {
	for _, c := range columns {
		if c.Kind == "struct" {
			list = flatten(append(list, column{Name: c.Name, Type: c.Kind, Depth: depth}), c.Fields, depth+1)
		} else {
			list = append(list, column{Name: c.Name, Type: ddl.TypeName(c.Type), Depth: depth})
		}
	}
	return list
}

func (c Config) findPipeline(r *http.Request) (*spec.Pipeline, error) {
	name := r.PathValue("pipeline")
	if c.Pipelines != nil {
		for _, pipeline := range c.Pipelines() {
			if pipeline.Name == name {
				return pipeline, nil
			}
		}
	}
	return nil, notFound("this process runs no pipeline %q", name)
}

func (c Config) findTable(r *http.Request) (*spec.Pipeline, table.Sink, error) {
	pipeline, err := c.findPipeline(r)
	if err != nil {
		return nil, nil, err
	}
	name := r.PathValue("connector")
	i := slices.IndexFunc(pipeline.Sinks, func(sink spec.Sink) bool { return sink.Name == name })
	if i < 0 {
		return nil, nil, notFound("pipeline %s has no sink %q", pipeline.Name, name)
	}
	keeper, ok := pipeline.Sinks[i].Connector.(table.Sink)
	if !ok {
		return nil, nil, notFound("sink %s is of type %s, which keeps no table", name, pipeline.Sinks[i].Type)
	}
	return pipeline, keeper, nil
}
