package sdktest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/logchute/logchute/connectors/file"
	"github.com/logchute/logchute/plugins/sdktest"
)

func TestTheFileSourceConforms(t *testing.T) {
	t.Parallel()
	sdktest.TestSource(t, file.Connector(), jsonLines)
}

func TestTheFileSourceConformsAsAPlugin(t *testing.T) {
	t.Parallel()
	plugin := load(t, "file")
	connector, _ := plugin.Source()
	sdktest.TestSource(t, connector, func(t *testing.T) sdktest.Upstream {
		upstream := jsonLines(t)
		upstream.Kill = plugin.Kill
		t.Cleanup(plugin.Kill)
		return upstream
	})
}

func jsonLines(t *testing.T) sdktest.Upstream {
	dir := t.TempDir()
	return sdktest.Upstream{
		Dir:     dir,
		Options: sdktest.Options{"paths": "*.jsonl"},
		Invalid: []sdktest.Options{{"paths": "s3://bucket/a.jsonl"}},
		Feed: func(_ context.Context, texts []string) error {
			f, err := os.OpenFile(filepath.Join(dir, "a.jsonl"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o666)
			if err != nil {
				return err
			}
			for _, text := range texts {
				fmt.Fprintf(f, "{\"text\":%q}\n", text)
			}
			return f.Close()
		},
	}
}
