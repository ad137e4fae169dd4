package main

import (
	"github.com/logchute/logchute/connectors/http"
	"github.com/logchute/logchute/connectors/kafka"
	"github.com/logchute/logchute/connectors/syslog"
	"github.com/logchute/logchute/plugins/sdk"
)

func networkSources() []sdk.SourceConnector {
	return []sdk.SourceConnector{http.Connector(), syslog.Connector(), kafka.Connector()}
}
