package connect_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
)

func TestStartRefusesWhatCannotWork(t *testing.T) {
	c := newCluster(t)
	for want, edit := range map[string]func(*connect.Config){
		"no broker address":             func(cfg *connect.Config) { cfg.Brokers = nil },
		"give --memory at least 128MiB": func(cfg *connect.Config) { cfg.Memory = 1 << 20 },
		"both name a pipeline p":        func(cfg *connect.Config) { cfg.Pipelines = append(cfg.Pipelines, cfg.Pipelines[0]) },
		"describe topic t differently": func(cfg *connect.Config) {
			cfg.Pipelines[0].Topics = map[string]spec.Topic{"t": {Partitions: 2}}
			cfg.Pipelines = append(cfg.Pipelines, &spec.Pipeline{Name: "q", Topics: map[string]spec.Topic{"t": {Partitions: 3}}})
		},
	} {
		cfg := c.connectConfig(sinkPipeline(&memorySink{}))
		edit(&cfg)
		_, err := connect.Start(t.Context(), cfg)
		if wantError(t, err, want); !errors.Is(err, connect.ErrConfig) {
			t.Errorf("%v is not an ErrConfig", err)
		}
	}
}

func TestADataDirectoryServesOneRuntimeAtATime(t *testing.T) {
	c := newCluster(t)
	cfg := c.connectConfig(sinkPipeline(&memorySink{}))
	first := c.start(cfg)
	_, err := connect.Start(t.Context(), cfg)
	wantError(t, err, c.dataDir, "another process")
	check(t, first.Close())
	c.start(cfg)
}

func TestAnUnreadableWorkerIdIsNeverReplaced(t *testing.T) {
	c := newCluster(t)
	path := filepath.Join(c.dataDir, "worker", "worker.json")
	check(t, os.MkdirAll(filepath.Dir(path), 0o750))
	for content, want := range map[string]string{`{"version":2,"id":"x"}`: "newer logchute", `{"vers`: "damaged"} {
		check(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := connect.Start(t.Context(), c.connectConfig(sinkPipeline(&memorySink{})))
		wantError(t, err, path, want)
	}
}

func TestDeclaredTopicsGrowAndNeverShrink(t *testing.T) {
	c, pipeline := newCluster(t), sinkPipeline(&memorySink{})
	for _, step := range []struct{ declared, want int32 }{{2, 2}, {5, 5}, {1, 5}} {
		pipeline.Topics = map[string]spec.Topic{"t": {Partitions: step.declared}}
		c.mustOnce(pipeline)
		if got, _, err := c.client.TopicShape(t.Context(), "t"); err != nil || got != step.want {
			t.Fatalf("after declaring %d partitions there are %d (%v); want %d", step.declared, got, err, step.want)
		}
	}
}
