package sdktest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/xitongsys/parquet-go-source/buffer"
	"github.com/xitongsys/parquet-go/reader"

	"github.com/logchute/logchute/connectors/parquet"
	"github.com/logchute/logchute/plugins/sdktest"
)

func TestTheParquetSinkConforms(t *testing.T) {
	t.Parallel()
	sdktest.TestSink(t, parquet.Connector(), parquetTable)
}

func TestTheParquetSinkConformsAsAPlugin(t *testing.T) {
	t.Parallel()
	plugin := load(t, "parquet")
	connector, _ := plugin.Sink()
	sdktest.TestSink(t, connector, func(t *testing.T) sdktest.Destination {
		table := parquetTable(t)
		table.Kill = plugin.Kill
		t.Cleanup(plugin.Kill)
		return table
	})
}

func parquetTable(t *testing.T) sdktest.Destination {
	dir := t.TempDir()
	return sdktest.Destination{
		Dir:     dir,
		Options: sdktest.Options{"path": "table"},
		Invalid: []sdktest.Options{{"path": "s3://bucket/table"}, {"columns": map[string]string{"a": "strnig"}}},
		Read: func(context.Context) (texts []byte, _ error) {
			paths, err := filepath.Glob(filepath.Join(dir, "table", "*.parquet"))
			for _, path := range paths {
				cells, err := readTexts(path)
				if err != nil {
					return nil, err
				}
				texts = fmt.Appendln(texts, cells...)
			}
			return texts, err
		},
	}
}

func readTexts(path string) ([]any, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	source, err := buffer.NewBufferFile(data)
	if err != nil {
		return nil, err
	}
	file, err := reader.NewParquetColumnReader(source, 1)
	if err != nil {
		return nil, err
	}
	schema := file.SchemaHandler
	index := slices.IndexFunc(schema.ValueColumns, func(column string) bool { return schema.GetExName(int(schema.MapIndex[column])) == "text" })
	cells, _, _, err := file.ReadColumnByIndex(int64(index), file.GetNumRows())
	return cells, err
}
