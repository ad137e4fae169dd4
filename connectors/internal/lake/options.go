package lake

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/partition"
	"github.com/logchute/logchute/connectors/internal/parquetfile"
	"github.com/logchute/logchute/plugins/sdk"
)

// Options describes the keys that every table sink has. A connector puts its
// own, starting with path, before them.
func Options() []sdk.Option {
	return []sdk.Option{
		{Name: "columns", Type: sdk.Map, Doc: "Types for fields, such as {price: \"decimal(10,2)\"}. Other columns are inferred."},
		{Name: "metadata", Type: sdk.Bool, Default: "false", Doc: "Adds the columns _topic, _partition, _offset, _timestamp and _key."},
		partition.Option(),
		{
			Name: "compression", Type: sdk.String, Choices: []string{"snappy", "zstd", "gzip", "none"},
			Doc: "How files are compressed; snappy for Parquet and none for JSON Lines if not set.",
		},
		{Name: "adopt", Type: sdk.Bool, Default: "false", Doc: "Takes over a table that another pipeline, sink or cluster has written."},
	}
}

// FormatOption describes the key that a connector adds to offer JSON Lines too.
func FormatOption() sdk.Option {
	return sdk.Option{Name: "format", Type: sdk.String, Default: formatParquet, Choices: []string{formatParquet, formatLines}, Doc: "The format of the files."}
}

type options struct {
	Format      string            `json:"format"`
	Columns     map[string]string `json:"columns"`
	Metadata    bool              `json:"metadata"`
	Partition   partition.Config  `json:"partition"`
	Compression string            `json:"compression"`
	Adopt       bool              `json:"adopt"`
}

// New returns a sink for table. It reads the keys of [Options] from config, and
// reports each mistake as an [*sdk.OptionError].
func New(config sdk.Config, table Table) (*Sink, error) {
	var o options
	if err := config.Decode(&o); err != nil {
		return nil, err
	}
	scheme, schemeErr := partition.NewScheme(o.Partition)
	declared, columnsErr := parseColumns(o.Columns)
	codec, codecErr := parquetfile.ParseCodec(cmp.Or(o.Compression, parquetfile.Snappy.String()))
	var lines *lineFormat
	if o.Format == formatLines {
		lines, codecErr = newLineFormat(o.Compression, o.Metadata)
	}
	if err := errors.Join(columnsErr, schemeErr, blameOption(codecErr, "compression")); err != nil {
		return nil, err
	}
	columns := column.Config{
		Declared: declared, Metadata: o.Metadata, Codec: codec,
		PartitionFields: scheme.Fields, FolderColumns: scheme.Columns(),
	}
	if _, err := column.NewConverter(columns); err != nil {
		return nil, blameOption(err, "columns")
	}
	return &Sink{
		table: table, scheme: scheme, columns: columns, lines: lines,
		adopt: o.Adopt, tailEntries: tailEntries, warned: map[string]bool{},
	}, nil
}

// parseColumns tries each declaration alone first, to blame its own line.
func parseColumns(columns map[string]string) (column.Schema, error) {
	var mistakes []error
	for _, path := range slices.Sorted(maps.Keys(columns)) {
		_, pathErr := sdk.ParseFieldPath(path)
		_, typeErr := column.ParseType(columns[path])
		mistakes = append(mistakes, blameOption(cmp.Or(pathErr, typeErr), "columns", path))
	}
	if err := errors.Join(mistakes...); err != nil {
		return nil, err
	}
	declared, err := column.ParseColumns(columns)
	return declared, blameOption(err, "columns")
}

func blameOption(err error, path ...string) error {
	if err == nil {
		return nil
	}
	return &sdk.OptionError{Path: path, Err: err}
}
