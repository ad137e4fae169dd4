package spec

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
)

// fakeSource and fakeSink keep the configuration that they were given.
type (
	fakeSource struct {
		sdk.Source
		config sdk.Config
	}
	fakeSink struct {
		config   sdk.Config
		location string
	}
)

func (fakeSink) Open(context.Context, sdk.SinkTask) (sdk.Writer, error) {
	return nil, errors.ErrUnsupported
}

func (s fakeSink) Location() string { return s.location }

func testConnectors() Connectors {
	return Connectors{
		Sources: []sdk.SourceConnector{{
			Spec:  sdk.Spec{Name: "file", Options: []sdk.Option{{Name: "paths", Type: sdk.String, List: true, Required: true}}},
			Local: true,
			New:   func(config sdk.Config) (sdk.Source, error) { return fakeSource{config: config}, nil },
		}},
		Sinks: []sdk.SinkConnector{{
			Spec: sdk.Spec{Name: "table", Options: []sdk.Option{
				{Name: "path", Type: sdk.String, Required: true},
				{Name: "url", Type: sdk.String},
				{Name: "password", Type: sdk.String, Secret: true},
				{Name: "pin", Type: sdk.Int, Secret: true},
				{Name: "metadata", Type: sdk.Bool},
				{Name: "block", Type: sdk.Size},
				{Name: "codec", Type: sdk.String, Default: "snappy", Choices: []string{"snappy", "zstd"}},
				{Name: "columns", Type: sdk.Map},
				{Name: "partition", Type: sdk.Object, Options: []sdk.Option{
					{Name: "time", Type: sdk.Field},
					{Name: "lateness", Type: sdk.Duration, Default: "1s"},
					{Name: "fields", Type: sdk.Field, List: true},
				}},
			}},
			New: newFakeSink,
		}},
	}
}

// newFakeSink is as careless with secrets as a connector might be.
func newFakeSink(config sdk.Config) (sdk.Sink, error) {
	var options struct {
		Path, URL, Password string
		Partition           *struct {
			Time   sdk.FieldPath
			Fields []sdk.FieldPath
		}
	}
	if err := config.Decode(&options); err != nil {
		return nil, err
	}
	var errs []error
	refuse := func(err error, path ...string) { errs = append(errs, &sdk.OptionError{Path: path, Err: err}) }
	if _, err := url.Parse(options.URL); err != nil {
		refuse(err, "url")
	}
	if options.Password != "" {
		errs = append(errs, fmt.Errorf("%s (%[1]q) is too weak", options.Password))
	}
	if p := options.Partition; p != nil {
		if p.Time == nil && p.Fields == nil {
			refuse(errors.New("is needed"), "partition", "time")
		}
		for i, field := range p.Fields {
			if strings.HasPrefix(field[0], "_") {
				refuse(fmt.Errorf("%s starts with _", field), "partition", "fields", strconv.Itoa(i))
			}
		}
	}
	return fakeSink{config, config.Path(options.Path)}, errors.Join(errs...)
}

func testEnvironment(name string) (string, bool) {
	value, set := map[string]string{
		"N":      "3",
		"EMPTY":  "",
		"TOKEN":  "s3cr3t token",
		"LETTER": "a",
		"YAML":   "x\nmetadata: true # ${N}",
		"DSN":    "db://u:s3cr3t/x",
		"FIELD":  `a["b"]s3cr3t`,
	}[name]
	return value, set
}

func loadText(text string) (*Pipeline, error) {
	return load("p.yaml", "/project", []byte(text), testConnectors(), testEnvironment)
}

func mustLoad(t *testing.T, text string) *Pipeline {
	t.Helper()
	pipeline, err := loadText(text)
	if err != nil {
		t.Fatal(err)
	}
	return pipeline
}

// withSink returns a good pipeline whose sink has more lines, from line 7 on and
// starting in column 5.
func withSink(lines ...string) string {
	return "name: p\nsinks:\n  - name: s\n    type: table\n    topics: [t]\n    path: out\n    " + strings.Join(lines, "\n    ") + "\n"
}

func sinkValues(p *Pipeline, i int) string {
	return string(p.Sinks[i].Connector.(fakeSink).config.Values)
}

const everyKey = `name: clicks
topics:
  clicks: {partitions: 6, replicas: 3, retention: 7d}
  audit:
    retention: forever
    config: {max.message.bytes: 8388608}
  plain:
sources:
  - name: web
    type: file
    paths: logs/Zürich.jsonl
    topic: clicks
    key: user["a.b"]
sinks:
  - name: lake
    type: table
    topics: [clicks, audit]
    path: out
    tasks: 2
    start: 2026-01-31T10:00:00+01:00
    on_gap: skip
    flush: {every: 2s, size: 1MiB}
    metadata: yes
    block: 1KiB
    columns: {a.b: double}
    partition: {time: at, fields: [country]}
`
