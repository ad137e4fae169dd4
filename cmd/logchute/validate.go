package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect/spec"
)

func validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate PIPELINE.yaml...",
		Short: "Check pipeline files, and report every mistake in them",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, paths []string) error {
			pipelines, err := loadPipelines(paths)
			for _, p := range pipelines {
				fmt.Fprintf(cmd.OutOrStdout(), "%s: pipeline %s is valid, with %s and %s\n",
					p.File, p.Name, count(len(p.Sources), "source"), count(len(p.Sinks), "sink"))
			}
			return err
		},
	}
}

// loadPipelines returns the pipelines that are valid, and the mistakes in all
// the others.
func loadPipelines(paths []string) (pipelines []*spec.Pipeline, err error) {
	var all spec.Errors
	for _, path := range paths {
		pipeline, err := spec.Load(path, builtinConnectors())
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
	return pipelines, nil
}
