// Package parquet is the sink that lands records, exactly once, as Parquet files
// in a local folder. The work is package lake's; this package chooses the store.
package parquet

import (
	"context"
	"errors"
	"strings"

	"github.com/logchute/logchute/connectors/internal/lake"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// Connector returns the sink of type parquet.
func Connector() sdk.SinkConnector {
	path := sdk.Option{Name: "path", Type: sdk.String, Required: true, Doc: "The table's folder. It is made if it does not exist."}
	return sdk.SinkConnector{
		Spec: sdk.Spec{
			Name:    "parquet",
			Summary: "Lands JSON records exactly once as Hive-partitioned Parquet files in a local folder.",
			Options: append([]sdk.Option{path}, lake.Options()...),
		},
		Delivery: sdk.ExactlyOnce,
		New:      newSink,
	}
}

func newSink(config sdk.Config) (sdk.Sink, error) {
	var options struct {
		Path string `json:"path"`
	}
	if err := config.Decode(&options); err != nil {
		return nil, err
	}
	var pathErr error
	if options.Path == "" || strings.Contains(options.Path, "://") {
		pathErr = &sdk.OptionError{Path: []string{"path"}, Err: errors.New("the parquet sink needs a local folder, such as out/clicks")}
	}
	root := config.Path(options.Path)
	sink, err := lake.New(config, lake.Table{
		Location: root,
		Open:     func(context.Context) (store.Store, error) { return store.OpenLocal(root) },
		Inspect:  func(context.Context) (store.Store, error) { return store.InspectLocal(root), nil },
	})
	if err := errors.Join(pathErr, err); err != nil {
		return nil, err
	}
	return sink, nil
}
