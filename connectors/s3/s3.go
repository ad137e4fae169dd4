// Package s3 is the sink that lands records, exactly once, in a bucket of Amazon
// S3 or of a store that speaks its protocol. The work is package lake's; this
// package supplies the store, and is the only one that imports the AWS SDK.
package s3

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/logchute/logchute/connectors/internal/lake"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// Connector returns the sink of type s3.
func Connector() sdk.SinkConnector {
	return sdk.SinkConnector{
		Spec: sdk.Spec{
			Name:    "s3",
			Summary: "Lands JSON records exactly once as Hive-partitioned Parquet or JSON Lines files in an S3 bucket.",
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
	t, optionsErr := newTable(o)
	sink, err := lake.New(config, lake.Table{Location: t.location(), Open: t.open, Inspect: t.inspect})
	if err := errors.Join(optionsErr, err); err != nil {
		return nil, err
	}
	return sink, nil
}

// table is what the connections of one sink share.
type table struct {
	options
	bucket string
	// prefix is empty, or ends in a slash.
	prefix string
	// probed is set once the store has shown that it has conditional writes.
	probed atomic.Bool
}

func (t *table) open(ctx context.Context) (store.Store, error) {
	c, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	if !t.probed.Load() {
		if err := c.probe(ctx); err != nil {
			return nil, errors.Join(err, c.Close())
		}
		t.probed.Store(true)
	}
	return c, nil
}

func (t *table) inspect(ctx context.Context) (store.Store, error) {
	c, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	return c, nil
}
