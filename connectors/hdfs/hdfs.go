// Package hdfs is the sink that lands records, exactly once, in a table on HDFS.
// The work is package lake's; this package is its store, and owns finding the
// NameNode, logging in, and saying what a Hadoop error means. It imports lake,
// plugins/sdk, and the HDFS and Kerberos clients.
package hdfs

import (
	"context"
	"errors"
	"slices"

	"github.com/logchute/logchute/connectors/internal/lake"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// Connector returns the sink of type hdfs.
func Connector() sdk.SinkConnector {
	return sdk.SinkConnector{
		Spec: sdk.Spec{
			Name:    "hdfs",
			Summary: "Lands JSON records exactly once as Hive-partitioned Parquet or JSON Lines files in HDFS.",
			Options: slices.Concat(ownOptions(), []sdk.Option{lake.FormatOption()}, lake.Options()),
		},
		Delivery: sdk.ExactlyOnce,
		New:      newSink,
	}
}

func newSink(config sdk.Config) (sdk.Sink, error) {
	var o options
	if err := config.Decode(&o); err != nil {
		return nil, err
	}
	t, tableErr := newTable(config, o)
	sink, err := lake.New(config, lake.Table{
		Location: t.location(),
		Open:     func(ctx context.Context) (store.Store, error) { return t.open(ctx) },
		Inspect:  func(ctx context.Context) (store.Store, error) { return t.inspect(ctx) },
	})
	if err := errors.Join(tableErr, err); err != nil {
		return nil, err
	}
	return sink, nil
}
