package main

import (
	"github.com/logchute/logchute/connectors/postgres"
	"github.com/logchute/logchute/connectors/sql"
	"github.com/logchute/logchute/plugins/sdk"
)

func databaseSources() []sdk.SourceConnector {
	return []sdk.SourceConnector{postgres.Connector(), sql.Connector()}
}
