// Command plugin is the built-in parquet sink served as a plugin. Beside the
// built-in one, it shows what the process boundary costs and that it keeps the
// sink's guarantees.
package main

import (
	"github.com/logchute/logchute/connectors/parquet"
	"github.com/logchute/logchute/plugins/serve"
)

func main() { serve.Sink(parquet.Connector()) }
