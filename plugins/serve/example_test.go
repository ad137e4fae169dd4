package serve_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/plugins/serve"
)

// A whole plugin, which posts records to a webhook as JSON Lines.
func ExampleSink() {
	serve.Sink(sdk.SinkConnector{
		Spec: sdk.Spec{Name: "webhook", Summary: "Posts records as JSON Lines.", Options: []sdk.Option{
			{Name: "url", Type: sdk.String, Required: true, Secret: true, Doc: "Where to post them."},
		}},
		New: func(config sdk.Config) (sdk.Sink, error) {
			var hook webhook
			return &hook, config.Decode(&hook)
		},
	})
}

type webhook struct {
	URL     string
	body    []byte
	records int64
}

func (w *webhook) Open(context.Context, sdk.SinkTask) (sdk.Writer, error) {
	return &webhook{URL: w.URL}, nil
}

func (w *webhook) Write(_ context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error) {
	for _, record := range batch.Records {
		w.body, w.records = append(append(w.body, record.Value...), '\n'), w.records+1
	}
	return sdk.WriteResult{Pending: int64(len(w.body))}, nil
}

func (w *webhook) Commit(context.Context) (result sdk.CommitResult, _ error) {
	response, err := http.Post(w.URL, "application/x-ndjson", bytes.NewReader(w.body))
	if err != nil {
		return result, err
	}
	if response.Body.Close(); response.StatusCode/100 != 2 {
		return result, fmt.Errorf("the webhook answered %s", response.Status)
	}
	result.Landed, w.body, w.records = w.records, nil, 0
	return result, nil
}

func (w *webhook) Close() error { return nil }
