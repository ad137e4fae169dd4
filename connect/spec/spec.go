// Package spec reads a pipeline file, checks it, and configures its connectors.
//
// A file goes through three steps. Its text is parsed into a tree of nodes, with
// aliases and merge keys resolved. Each node is decoded against an [sdk.Option],
// the runtime's own keys exactly as a connector's, and variables expand there.
// Last come the rules that span keys. Only text that is not YAML ends the
// reading early: every other mistake is collected, and all are reported at once.
//
// The package reads that one file and the environment. Of Logchute it imports
// only plugins/sdk, internal and connect/internal/transform.
package spec

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// Connectors are the types of source and sink that a pipeline file may name.
type Connectors struct {
	// Sources are found by the `type` of an entry under `sources`.
	Sources []sdk.SourceConnector
	// Sinks are found by the `type` of an entry under `sinks`.
	Sinks []sdk.SinkConnector
	// Plugins, unless nil, finds any other type.
	Plugins Plugins
}

// Pipeline is a pipeline file with no mistake in it.
type Pipeline struct {
	// Name starts the names of the pipeline's groups and internal topics. It
	// has no dot.
	Name string
	// File is the path that was given to [Load].
	File string
	// Topics holds the topics that the file declares, by name. A connector may
	// use others, which get the broker's defaults.
	Topics map[string]Topic
	// Sources are in file order.
	Sources []Source
	// Sinks are in file order. There is at least one source or sink.
	Sinks []Sink
}

// Topic says how to create a topic.
type Topic struct {
	// Partitions is 0 for the broker's default.
	Partitions int32
	// Replicas is 0 for the broker's default.
	Replicas int16
	// Config holds settings under Kafka's names, `retention` as retention.ms.
	// It is nil when there are none.
	Config map[string]string
}

// Source is a configured source, and where its records go.
type Source struct {
	// Name is unique among the pipeline's sources and sinks, and has no dot.
	Name string
	// Type is the name of the connector's [sdk.Spec].
	Type string
	// Topic receives the records.
	Topic string
	// Transforms apply to each record before its key is taken.
	Transforms Transforms
	// Key is the field whose value becomes each record's key, or nil.
	Key sdk.FieldPath
	// Local is the connector's [sdk.SourceConnector.Local].
	Local bool
	// Delivery is what it promises. Empty means [DefaultSourceDelivery].
	Delivery sdk.Delivery
	// Connector is what the connector's New returned.
	Connector sdk.Source
	// Digest is the same for two entries only if they say the same. It is empty
	// where that is not known.
	Digest string
}

// Sink is a configured sink, and how the runtime is to feed it.
type Sink struct {
	// Name is unique among the pipeline's sources and sinks, and has no dot.
	Name string
	// Type is the name of the connector's [sdk.Spec].
	Type string
	// Topics are those that it reads: at least one, each once, in file order.
	Topics []string
	// Tasks counts its group members in one process. It is at least 1.
	Tasks int
	// Start is where it begins if it has no position yet.
	Start Start
	// SkipGaps lets it go on when records that it needs are gone.
	SkipGaps bool
	// Delivery is what it promises. Empty means [sdk.AtLeastOnce].
	Delivery sdk.Delivery
	// Transforms apply to each record before the connector sees it.
	Transforms Transforms
	// FlushEvery is the longest that a record waits for a commit. It is positive.
	FlushEvery time.Duration
	// FlushSize is the [sdk.WriteResult.Pending] that brings a commit forward.
	// It is positive.
	FlushSize int64
	// Connector is what the connector's New returned.
	Connector sdk.Sink
	// Digest is the same for two entries only if they say the same. It is empty
	// where that is not known.
	Digest string
}

// Start is a place in a topic. The zero value is its earliest record.
type Start struct {
	// Latest means the topic's end.
	Latest bool
	// Time, unless zero, means the first record whose timestamp is not before
	// it. It is in UTC.
	Time time.Time
}

// Load reads the pipeline file at path, and expands its variables from the
// process's environment. Mistakes in the file come back as [Errors]; any other
// error means that it could not be read.
func Load(path string, connectors Connectors) (*Pipeline, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the pipeline file: %w", err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("find the folder of %s: %w", path, err)
	}
	return load(path, dir, data, connectors, os.LookupEnv)
}

// readFile stops one byte past the limit, because a data file is easily given
// by mistake.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileBytes+1))
}

func load(path, dir string, data []byte, connectors Connectors, env environment) (*Pipeline, error) {
	mistakes := &report{file: path}
	root := parse(data, mistakes)
	if root == nil {
		return nil, mistakes.err()
	}
	b := builder{
		decoder:        decoder{report: mistakes, env: env},
		text:           string(data),
		dir:            dir,
		connectors:     connectors,
		connectorNames: map[string]place{},
	}
	pipeline := b.pipeline(root)
	if err := mistakes.err(); err != nil {
		return nil, err
	}
	pipeline.File = path
	return pipeline, nil
}
