package main

import "github.com/logchute/logchute/plugins/sdk"

func networkSources() []sdk.SourceConnector { return nil }
