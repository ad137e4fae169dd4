package main

import (
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/connectors/file"
	"github.com/logchute/logchute/connectors/hdfs"
	"github.com/logchute/logchute/connectors/parquet"
	"github.com/logchute/logchute/connectors/s3"
	"github.com/logchute/logchute/plugins/sdk"
)

func builtinConnectors() spec.Connectors {
	return spec.Connectors{
		Sources: append(append([]sdk.SourceConnector{file.Connector()}, networkSources()...), databaseSources()...),
		Sinks:   []sdk.SinkConnector{parquet.Connector(), hdfs.Connector(), s3.Connector()},
	}
}
