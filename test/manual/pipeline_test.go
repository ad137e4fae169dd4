package manual

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"go.yaml.in/yaml/v4"
)

type keys = map[string]any

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// checkPipeline has the binary validate a pipeline, or a part of one in each
// place where it may belong until one fits.
func checkPipeline(t *testing.T, text string) error {
	var part any
	if err := yaml.Unmarshal([]byte(text), &part); err != nil {
		return err
	}
	var failures error
	for _, pipeline := range pipelinesAround(part) {
		file := filepath.Join(t.TempDir(), "example.yaml")
		whole, err := yaml.Marshal(pipeline)
		if top, _ := part.(keys); top["name"] != nil && top["type"] == nil {
			whole = []byte(text) // It needs nothing added, so even its spelling is tested.
		}
		check(t, errors.Join(err, os.WriteFile(file, whole, 0o600)))
		validate := exec.Command(binary, "validate", file)
		for _, match := range variable.FindAllStringSubmatch(text, -1) {
			validate.Env = append(validate.Env, match[1]+"=a-value-from-the-environment")
		}
		output, err := validate.CombinedOutput()
		if err == nil {
			return nil
		}
		failures = errors.Join(failures, fmt.Errorf("as\n%s%s", whole, output))
	}
	return failures
}

func pipelinesAround(part any) (pipelines []keys) {
	with := func(base, more keys) keys {
		base = maps.Clone(base)
		maps.Copy(base, more)
		return base
	}
	file := keys{"name": "in", "type": "file", "paths": "in.log", "topic": "t"}
	whole := keys{"name": "example", "sources": []keys{file}}
	mapping, isMapping := part.(keys)
	_, listsTopics := mapping["topics"].(keys)
	switch {
	case !isMapping:
		return append(pipelinesAround(keys{"transforms": part})[:1], with(whole, keys{"sinks": part}), with(whole, keys{"sources": part}))
	case mapping["sources"] != nil, mapping["sinks"] != nil, listsTopics:
		return []keys{with(whole, mapping)}
	}
	for _, sink := range []keys{{"type": "parquet", "path": "out"}, {"type": "hdfs", "path": "hdfs://nn/t"}, {"type": "s3", "path": "s3://bucket/t"}} {
		pipelines = append(pipelines, with(whole, keys{"sinks": []keys{with(with(sink, keys{"name": "out", "topics": "t"}), mapping)}}))
	}
	for _, source := range []keys{file, {"name": "in", "type": "kafka", "brokers": "kafka:9092", "topics": "a", "topic": "t"}} {
		pipelines = append(pipelines, with(whole, keys{"sources": []keys{with(source, mapping)}}))
	}
	return pipelines
}
