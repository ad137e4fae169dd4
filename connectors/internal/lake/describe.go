package lake

import (
	"context"
	"errors"
	"slices"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/connectors/internal/lake/partition"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// Describe implements [table.Sink]. It goes by the ledger, and not by the
// options, which may have changed since.
func (s *Sink) Describe(ctx context.Context) (table.Description, error) {
	connection, err := s.table.Inspect(ctx)
	if err != nil {
		return table.Description{}, s.blame(err)
	}
	summary, err := ledger.Summarize(ctx, connection)
	if err = errors.Join(err, connection.Close()); err != nil {
		return table.Description{}, s.blame(err)
	}

	layout := summary.Layout
	description := table.Description{
		Location: s.table.Location, Format: layout.Format, Columns: describeColumns(summary.Schema), Partitions: []table.Column{},
	}
	config := partition.Config{By: layout.By, Zone: layout.Zone}
	for _, field := range layout.Fields {
		path, err := sdk.ParseFieldPath(field)
		if err != nil {
			return description, s.blame(err)
		}
		config.Fields = append(config.Fields, path)
	}
	scheme, err := partition.NewScheme(config)
	if err != nil {
		return description, s.blame(err)
	}
	names := scheme.Columns()
	for i, name := range names {
		kind := commonKind(summary.PartitionTypes[name])
		if i < len(names)-len(config.Fields) {
			kind = map[string]string{"dt": "date", "hour": "int32", "month": "string"}[name]
		}
		description.Partitions = append(description.Partitions, table.Column{Name: name, Type: table.Type{Kind: kind}})
	}
	if layout.Format == formatLines {
		// A line keeps its fields' own names, and the folder's value wins.
		renamed := func(c table.Column) bool {
			return slices.ContainsFunc(names, func(name string) bool { return partition.Clash(c.Name, name) })
		}
		description.Columns = slices.DeleteFunc(description.Columns, renamed)
	}
	return description, nil
}

// Commits implements [table.Sink].
func (s *Sink) Commits(ctx context.Context, limit int) ([]table.Commit, error) {
	connection, err := s.table.Inspect(ctx)
	if err != nil {
		return nil, s.blame(err)
	}
	latest, err := ledger.Latest(ctx, connection, limit)
	if err = errors.Join(err, connection.Close()); err != nil {
		return nil, s.blame(err)
	}
	commits := []table.Commit{}
	for _, landed := range slices.Backward(latest) {
		commit := table.Commit{Number: int64(landed.Number), Time: landed.Time, Files: []table.File{}, Rescued: landed.Rescued, Rewritten: landed.Changed()}
		for _, span := range landed.Counted() {
			commit.Ranges = append(commit.Ranges, table.CommittedRange{
				Topic: span.Partition.Topic, Partition: span.Partition.Index, From: span.From.Offset, To: span.To.Offset,
				Landed: span.Landed, Filtered: span.Filtered, Dead: span.Dead, Tombstones: span.Tombstones, Gap: span.Gap,
			})
		}
		for _, file := range landed.Files {
			commit.Files = append(commit.Files, table.File{Path: file.Path, Rows: file.Rows, Bytes: file.Bytes})
		}
		commits = append(commits, commit)
	}
	return commits, nil
}

// commonKind returns the type that reads folder names of all the kinds without
// loss. An integer need not survive a double.
func commonKind(kinds []string) string {
	if len(kinds) == 1 {
		return kinds[0]
	}
	return "string"
}

func describeColumns(schema column.Schema) []table.Column {
	columns := make([]table.Column, len(schema))
	for i, field := range schema {
		columns[i] = table.Column{Name: field.Name, Type: describeType(field.Type)}
	}
	return columns
}

func describeType(t column.Type) table.Type {
	described := table.Type{Kind: t.Kind.String(), Precision: t.Precision, Scale: t.Scale}
	if t.Fields != nil {
		described.Fields = describeColumns(t.Fields)
	}
	if t.Element != nil {
		described.Element = new(describeType(*t.Element))
	}
	return described
}
