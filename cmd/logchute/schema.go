package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/ddl"
	"github.com/logchute/logchute/internal/table"
)

type schemaFlags struct {
	report
	app          *app
	sink, engine string
}

func (a *app) schemaCommand() *cobra.Command {
	f := schemaFlags{app: a}
	cmd := &cobra.Command{
		Use:   "schema PIPELINE.yaml",
		Short: "Print a table's columns, or the DDL that a query engine needs to read it",
		Long: `Print a table's columns, or the DDL that a query engine needs to read it.

The DDL defines a view named PIPELINE_SINK. It deletes nothing, and can be run
again when the table has new columns or partitions.`,
		Example: "  logchute schema clicks.yaml --sink lake --ddl spark > clicks.sql",
		Args:    arguments,
		RunE:    func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.sink, "sink", "", "the sink's `name`, if the pipeline has several")
	flags.StringVar(&f.engine, "ddl", "", "print SQL for an `engine`: hive, spark or duckdb")
	// The log is not needed, but a script may give every command the same flags.
	for _, name := range []string{"data-dir", "brokers"} {
		flags.String(name, "", "ignored")
		flags.Lookup(name).Hidden = true
	}
	return f.register(cmd)
}

func (f *schemaFlags) run(cmd *cobra.Command, path string) error {
	engine := ddl.Engine(f.engine)
	if !slices.Contains([]ddl.Engine{"", ddl.Hive, ddl.Spark, ddl.DuckDB}, engine) {
		return usagef("--ddl is %q; write hive, spark or duckdb", engine)
	}
	pipelines, err := f.app.loadPipelines(cmd, []string{path})
	if err != nil {
		return err
	}
	sink, err := findSink(pipelines[0], f.sink)
	if err != nil {
		return err
	}
	description, err := describeTable(cmd.Context(), sink)
	if err != nil {
		return err
	}
	if engine == "" {
		return f.print(cmd, description, schemaTables(description)...)
	}
	script, err := ddl.Script(engine, pipelines[0].Name+"_"+sink.Name, description)
	if err != nil {
		return fmt.Errorf("sink %s: %w", sink.Name, err)
	}
	if f.asJSON {
		return printJSON(cmd.OutOrStdout(), struct {
			table.Description
			DDL string `json:"ddl"`
		}{description, script})
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), script)
	return err
}

func describeTable(ctx context.Context, sink spec.Sink) (table.Description, error) {
	keeper, ok := sink.Connector.(table.Sink)
	if !ok {
		return table.Description{}, usagef("sink %s is of type %s, which keeps no table", sink.Name, sink.Type)
	}
	description, err := keeper.Describe(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return description, fmt.Errorf("sink %s: there is no table at %s yet; run the pipeline first", sink.Name, keeper.Location())
	} else if err != nil {
		return description, fmt.Errorf("sink %s: %w", sink.Name, err)
	}
	// In JSON, a list with nothing in it is [] and not null.
	description.Columns = append([]table.Column{}, description.Columns...)
	description.Partitions = append([]table.Column{}, description.Partitions...)
	return description, nil
}

func schemaTables(d table.Description) [][][]any {
	list := func(heading string, columns []table.Column) [][]any {
		rows := [][]any{{heading, "TYPE"}}
		for _, column := range columns {
			rows = append(rows, []any{column.Name, ddl.TypeName(column.Type)})
		}
		return rows
	}
	tables := [][][]any{{{"LOCATION", "FORMAT"}, {d.Location, d.Format}}, list("COLUMN", d.Columns)}
	if len(d.Partitions) > 0 {
		tables = append(tables, list("PARTITION COLUMN", d.Partitions))
	}
	return tables
}
