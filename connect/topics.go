package connect

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
)

// declaredTopics returns every topic that the pipelines use, with what they say
// of it.
func declaredTopics(pipelines []*spec.Pipeline) (map[string]spec.Topic, error) {
	topics, files := map[string]spec.Topic{}, map[string]string{}
	use := func(names ...string) {
		for _, name := range names {
			if _, ok := topics[name]; !ok {
				topics[name] = spec.Topic{}
			}
		}
	}
	for _, pipeline := range pipelines {
		for name, topic := range pipeline.Topics {
			if other, twice := files[name]; twice && !reflect.DeepEqual(topics[name], topic) {
				return nil, fmt.Errorf("%s and %s describe topic %s differently; keep one description", other, pipeline.File, name)
			}
			topics[name], files[name] = topic, pipeline.File
		}
		for _, source := range pipeline.Sources {
			use(source.Topic)
		}
		for _, sink := range pipeline.Sinks {
			use(sink.Topics...)
		}
	}
	return topics, nil
}

// applyTopics creates the topics that are missing, and brings the others in
// line with the pipeline files as far as that destroys nothing.
func (r *Runtime) applyTopics(ctx context.Context, pipelines []*spec.Pipeline) error {
	topics, err := declaredTopics(pipelines)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		created, err := r.client.EnsureTopic(ctx, name, logclient.Topic(topics[name]))
		if err == nil && !created {
			err = r.updateTopic(ctx, name, topics[name])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Runtime) updateTopic(ctx context.Context, name string, want spec.Topic) error {
	log := r.cfg.Logger.With("topic", name)
	partitions, replicas, err := r.client.TopicShape(ctx, name)
	if err != nil {
		return err
	}
	if want.Replicas != 0 && want.Replicas != replicas {
		log.Warn("the topic keeps the replicas that it has", "has", replicas, "declared", want.Replicas)
	}
	if want.Partitions > partitions {
		log.Info("adding partitions; keys will hash differently from now on", "had", partitions, "declared", want.Partitions)
		if err := r.client.EnsurePartitions(ctx, name, want.Partitions); err != nil {
			return err
		}
	} else if want.Partitions != 0 && want.Partitions < partitions {
		log.Warn("the topic keeps the partitions that it has", "has", partitions, "declared", want.Partitions)
	}
	if len(want.Config) == 0 {
		return nil
	}
	changes, err := r.client.Unmet(ctx, name, want.Config)
	if err != nil {
		return err
	}
	if len(changes) > 0 {
		log.Info("changing the topic's settings", "to", changes)
	}
	return r.client.AlterTopic(ctx, name, changes, nil)
}
