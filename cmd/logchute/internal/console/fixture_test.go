package console

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/connectors/parquet"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// fixture is the routes over a real broker, and a pipeline from topic t to a table.
type fixture struct {
	*testing.T
	client   *logclient.Client
	pipeline *spec.Pipeline
	routes   http.Handler
}

func newFixture(t *testing.T, partitions int32) *fixture {
	t.Helper()
	f := &fixture{T: t}
	b, err := broker.Start(t.Context(), broker.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", NoFsync: true, Logger: quiet()})
	f.check(err)
	t.Cleanup(func() { f.check(b.Close()) })
	f.client, err = logclient.Dial(t.Context(), []string{b.Addr()}, logclient.Access{})
	f.check(err)
	t.Cleanup(f.client.Close)
	f.check(f.client.CreateTopic(t.Context(), "t", logclient.Topic{Partitions: partitions}))

	file := filepath.Join(t.TempDir(), "it's a shop.yaml")
	f.check(os.WriteFile(file, []byte("{name: shop, sinks: [{name: lake, type: parquet, topics: [t], path: table}]}"), 0o666))
	f.pipeline, err = spec.Load(file, spec.Connectors{Sinks: []sdk.SinkConnector{parquet.Connector()}})
	f.check(err)
	f.routes = Routes(Config{
		Client: f.client, Flags: []string{"--brokers", "b:9092"},
		Pipelines: func() []*spec.Pipeline { return []*spec.Pipeline{f.pipeline} },
	})
	return f
}

func quiet() *slog.Logger { return slog.New(slog.DiscardHandler) }

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// producer writes each record to the partition of t that it names.
func (f *fixture) producer(options ...kgo.Opt) *kgo.Client {
	f.Helper()
	options = append(options, kgo.SeedBrokers(f.client.Brokers()...), kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	producer, err := kgo.NewClient(options...)
	f.check(err)
	f.Cleanup(producer.Close)
	return producer
}

func (f *fixture) produce(records ...*kgo.Record) {
	f.Helper()
	f.check(f.producer().ProduceSync(f.Context(), records...).FirstErr())
}

// land adds values to the topic, and makes one commit of them.
func (f *fixture) land(values ...string) {
	f.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, kgo.StringRecord(value))
	}
	f.produce(records...)
	runtime, err := connect.Start(f.Context(), connect.Config{
		Pipelines: []*spec.Pipeline{f.pipeline}, Brokers: f.client.Brokers(), DataDir: f.TempDir(), Once: true, Logger: quiet(),
	})
	f.check(err)
	<-runtime.Done()
	f.check(runtime.Close())
}

// ask asks again after a timeout, as a page does, since a busy machine may cause one.
func (f *fixture) ask(method, path string) *httptest.ResponseRecorder {
	for {
		answer := httptest.NewRecorder()
		f.routes.ServeHTTP(answer, httptest.NewRequestWithContext(f.Context(), method, "/api/v1"+path, nil))
		if answer.Code != http.StatusGatewayTimeout {
			return answer
		}
		f.Log(strings.TrimSpace(answer.Body.String()))
	}
}

func get[T any](f *fixture, path string) (body T) {
	f.Helper()
	answer := f.ask(http.MethodGet, path)
	if answer.Code != http.StatusOK {
		f.Fatalf("GET %s: %d %s", path, answer.Code, answer.Body)
	}
	f.check(json.Unmarshal(answer.Body.Bytes(), &body))
	return body
}
