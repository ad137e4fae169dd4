package main

import "github.com/logchute/logchute/plugins/sdk"

func databaseSources() []sdk.SourceConnector { return nil }
