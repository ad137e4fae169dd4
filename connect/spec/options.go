package spec

import "github.com/logchute/logchute/plugins/sdk"

// The runtime's own keys, described as a connector describes its own.

func pipelineOptions() []sdk.Option {
	return []sdk.Option{
		{Name: "name", Type: sdk.String, Required: true, Doc: "Starts the names of the pipeline's groups and internal topics."},
	}
}

func topicOptions() []sdk.Option {
	return []sdk.Option{
		{Name: "partitions", Type: sdk.Int, Doc: "How many partitions the topic is created with."},
		{Name: "replicas", Type: sdk.Int, Doc: "How many brokers keep each partition."},
		{Name: "retention", Type: sdk.String, Doc: "How long records are kept: a duration such as 7d, or forever."},
		{Name: "config", Type: sdk.Map, Doc: "Other settings, under Kafka's names."},
	}
}

func nameOption() sdk.Option {
	return sdk.Option{Name: "name", Type: sdk.String, Required: true, Doc: "Names the connector. Its positions are kept under this name."}
}

func typeOption() sdk.Option {
	return sdk.Option{Name: "type", Type: sdk.String, Required: true, Doc: "Which connector to run."}
}

func sourceOptions() []sdk.Option {
	return []sdk.Option{
		nameOption(),
		typeOption(),
		{Name: "topic", Type: sdk.String, Required: true, Doc: "The topic that receives the records."},
		{Name: "key", Type: sdk.Field, Doc: "The field whose value is each record's key, and so picks its partition."},
		deliveryOption(),
	}
}

func sinkOptions() []sdk.Option {
	return []sdk.Option{
		nameOption(),
		typeOption(),
		{Name: "topics", Type: sdk.String, List: true, Required: true, Doc: "The topics to read."},
		{Name: "tasks", Type: sdk.Int, Default: "1", Doc: "How many members of the sink's group run in this process."},
		{Name: "start", Type: sdk.String, Default: "earliest", Doc: "Where a sink with no position begins: earliest, latest or an RFC 3339 time."},
		{Name: "on_gap", Type: sdk.String, Default: "stop", Choices: []string{"stop", "skip"}, Doc: "What to do when records that the sink needs are gone."},
		{Name: "flush", Type: sdk.Object, Options: flushOptions(), Doc: "When to commit: at whichever limit comes first."},
		deliveryOption(),
	}
}

func flushOptions() []sdk.Option {
	return []sdk.Option{
		{Name: "every", Type: sdk.Duration, Default: "60s", Doc: "The longest that a record waits for a commit."},
		{Name: "size", Type: sdk.Size, Default: "128MiB", Doc: "Commit once a file would be this large."},
	}
}
