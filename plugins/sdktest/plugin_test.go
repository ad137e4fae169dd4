package sdktest_test

import (
	"os"
	"testing"

	"github.com/logchute/logchute/connectors/file"
	"github.com/logchute/logchute/connectors/parquet"
	"github.com/logchute/logchute/plugins/host"
	"github.com/logchute/logchute/plugins/serve"
)

// TestMain makes the test's own program the plugin that SERVE names.
func TestMain(m *testing.M) {
	switch os.Getenv("SERVE") {
	case "file":
		serve.Source(file.Connector())
	case "parquet":
		serve.Sink(parquet.Connector())
	case "queue":
		serve.Source(queueSource())
	case "journal":
		serve.Sink(journalSink())
	}
	m.Run()
}

func load(t *testing.T, name string) *host.Plugin {
	t.Helper()
	env := map[string]string{"SERVE": name, "GORACE": "atexit_sleep_ms=0"}
	plugin, err := host.Load(t.Context(), host.Config{Path: os.Args[0], Env: env})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(plugin.Close)
	return plugin
}
