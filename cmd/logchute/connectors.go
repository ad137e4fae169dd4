package main

import (
	"slices"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/connectors/file"
	"github.com/logchute/logchute/connectors/hdfs"
	"github.com/logchute/logchute/connectors/http"
	"github.com/logchute/logchute/connectors/kafka"
	"github.com/logchute/logchute/connectors/parquet"
	"github.com/logchute/logchute/connectors/postgres"
	"github.com/logchute/logchute/connectors/s3"
	"github.com/logchute/logchute/connectors/sql"
	"github.com/logchute/logchute/connectors/syslog"
	"github.com/logchute/logchute/plugins/sdk"
)

func builtinConnectors() spec.Connectors {
	return spec.Connectors{
		Sources: []sdk.SourceConnector{
			file.Connector(), http.Connector(), syslog.Connector(), kafka.Connector(), postgres.Connector(), sql.Connector(),
		},
		Sinks: []sdk.SinkConnector{parquet.Connector(), hdfs.Connector(), s3.Connector()},
	}
}

func isBuiltIn(connectorType string) bool {
	return slices.ContainsFunc(describeConnectors(builtinConnectors()), func(c describedConnector) bool { return c.Type == connectorType })
}
