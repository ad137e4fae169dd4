package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect/spec"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate PIPELINE.yaml...",
		Short: "Check pipeline files, and report every mistake in them",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, paths []string) error {
			pipelines, err := a.loadPipelines(cmd, paths)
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
	return pipelines, nil
}
