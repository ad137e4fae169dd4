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
	sdktest.TestSource(t, file.Connector(), func(t *testing.T) sdktest.Upstream {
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
	})
}
