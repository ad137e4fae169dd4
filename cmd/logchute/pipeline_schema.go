package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect/spec"
)

func (a *app) pipelineSchemaCommand() *cobra.Command {
	return a.withPluginDir(&cobra.Command{
		Use:   "pipeline-schema",
		Short: "Print the JSON Schema of a pipeline file, for editors",
		Long: `Print the JSON Schema of a pipeline file, for editors.

It covers the built-in connectors and the plugins in the plugin folder, which it
starts to ask for their keys. An editor finds it through a pipeline's first line:

  # yaml-language-server: $schema=pipeline.schema.json`,
		Example: "  logchute pipeline-schema > pipeline.schema.json",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			folder, err := a.pluginsBeside(cmd, ".")
			if err != nil {
				return err
			}
			all := builtinConnectors()
			for _, name := range folder.types {
				if isBuiltIn(name) {
					continue // No pipeline can reach this plugin.
				}
				plugin, err := folder.Load(spec.Plugin{Type: name})
				if err != nil {
					return fmt.Errorf("%w; mend the plugin, or move it out of %s", err, folder.dir)
				}
				all.Sources, all.Sinks = append(all.Sources, plugin.Sources...), append(all.Sinks, plugin.Sinks...)
			}
			_, err = cmd.OutOrStdout().Write(spec.JSONSchema(all))
			return err
		},
	}, defaultPluginDir)
}
