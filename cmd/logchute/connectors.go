package main

import (
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/connectors/file"
	"github.com/logchute/logchute/connectors/parquet"
	"github.com/logchute/logchute/plugins/sdk"
)

func builtinConnectors() spec.Connectors {
	return spec.Connectors{
		Sources: []sdk.SourceConnector{file.Connector()},
		Sinks:   []sdk.SinkConnector{parquet.Connector()},
	}
}
