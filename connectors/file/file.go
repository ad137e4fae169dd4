// Package file is the source that reads local files, and follows them as they
// grow and are rotated.
//
// A split is a stream: what was written to a file from its start, under whatever
// names it goes by later. The catalog keeps the streams, and each listing finds
// the file that now holds each of them. A reader hands that file's content to a
// parser of internal/format, or to internal/parquetrows.
//
// Of Logchute the package imports only those, plugins/sdk and internal/recall.
package file

import (
	"github.com/logchute/logchute/connectors/file/internal/format"
	"github.com/logchute/logchute/internal/recall"
	"github.com/logchute/logchute/plugins/sdk"
)

// Connector describes the `file` source.
func Connector() sdk.SourceConnector {
	return sdk.SourceConnector{
		Spec: sdk.Spec{
			Name:    "file",
			Summary: "Reads local JSON, CSV, text and Parquet files, and follows them as they grow and are rotated.",
			Options: optionSpecs(),
		},
		Local: true,
		New:   newSource,
	}
}

type source struct {
	*catalog
	options format.Options
	buffers bufferPool
	// batchBytes is how much a reader takes from a file at once.
	batchBytes int
}

var _ recall.Source = (*source)(nil)

func newSource(config sdk.Config) (sdk.Source, error) {
	patterns, options, err := parseOptions(config)
	if err != nil {
		return nil, err
	}
	return &source{catalog: newCatalog(config, patterns), options: options, buffers: newBufferPool(), batchBytes: 1 << 20}, nil
}
