package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/plugins/sdk"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate PIPELINE.yaml...",
		Short: "Check pipeline files, and report every mistake in them, or what each path guarantees",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, paths []string) error {
			pipelines, err := a.loadPipelines(cmd, paths)
			for _, p := range pipelines {
				fmt.Fprintf(cmd.OutOrStdout(), "%s: pipeline %s is valid, with %s and %s\n",
					p.File, p.Name, count(len(p.Sources), "source"), count(len(p.Sinks), "sink"))
				for _, path := range guarantees(p, pipelines) {
					fmt.Fprintln(cmd.OutOrStdout(), " ", path)
				}
			}
			return err
		},
	}
}

// guarantees describes each path that ends in a pipeline: at one of its sinks, from
// the sources of all, or at a topic that no sink reads.
func guarantees(p *spec.Pipeline, all []*spec.Pipeline) (lines []string) {
	for _, sink := range p.Sinks {
		for _, topic := range sink.Topics {
			before := len(lines)
			for _, other := range all {
				for _, source := range other.Sources {
					if source.Topic == topic {
						lines = append(lines, fmt.Sprintf("source %s.%s -> topic %s -> sink %s.%s: %s%s",
							other.Name, source.Name, topic, p.Name, sink.Name, endToEnd(source.Delivery, sink.Delivery), butForGaps(sink)))
					}
				}
			}
			if len(lines) == before {
				lines = append(lines, fmt.Sprintf("topic %s -> sink %s.%s: %s%s", topic, p.Name, sink.Name, sink.Delivery, butForGaps(sink)))
			}
		}
	}
	for _, source := range p.Sources {
		reads := func(sink spec.Sink) bool { return slices.Contains(sink.Topics, source.Topic) }
		if !slices.ContainsFunc(all, func(other *spec.Pipeline) bool { return slices.ContainsFunc(other.Sinks, reads) }) {
			lines = append(lines, fmt.Sprintf("source %s.%s -> topic %s: %s", p.Name, source.Name, source.Topic, source.Delivery))
		}
	}
	return lines
}

func endToEnd(source, sink sdk.Delivery) string {
	switch {
	case source == sink:
		return string(source)
	case sink == sdk.ExactlyOnce:
		return fmt.Sprintf("%s (the source may %s records)", source, risk(source))
	case source == sdk.ExactlyOnce:
		return fmt.Sprintf("%s (the sink may %s records)", sink, risk(sink))
	default:
		return fmt.Sprintf("no guarantee (the source may %s records, and the sink may %s them)", risk(source), risk(sink))
	}
}

func risk(delivery sdk.Delivery) string {
	if delivery == sdk.AtLeastOnce {
		return "repeat"
	}
	return "lose"
}

func butForGaps(sink spec.Sink) string {
	if sink.SkipGaps {
		return "; on_gap lets it skip records"
	}
	return ""
}

// loadPipelines returns the pipelines that are valid, and the mistakes in all
// the others.
func (a *app) loadPipelines(cmd *cobra.Command, paths []string) (pipelines []*spec.Pipeline, err error) {
	var all spec.Errors
	for _, path := range paths {
		connectors := builtinConnectors()
		if connectors.Plugins, err = a.pluginsBeside(cmd, filepath.Dir(path)); err != nil {
			return nil, err
		}
		pipeline, err := spec.Load(path, connectors)
		if cmd.Context().Err() != nil {
			return nil, errors.New("stopped by a signal")
		}
		if mistakes, ok := errors.AsType[spec.Errors](err); ok {
			all = append(all, mistakes...)
		} else if err != nil {
			return nil, usageError{err}
		} else {
			pipelines = append(pipelines, pipeline)
		}
	}
	if all != nil {
		return pipelines, all
	}
	a.digestPrograms(pipelines)
	return pipelines, nil
}
