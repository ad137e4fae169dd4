package main

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/plugins/host"
)

// defaultPluginDir is beside the pipeline file, or else in the working folder.
const defaultPluginDir = "plugins"

func (a *app) pluginCommand() *cobra.Command {
	return parent("plugin", "Write, list and test connector plugins", pluginNew(), a.pluginList(), a.pluginTest())
}

func (a *app) withPluginDir(cmd *cobra.Command, defaultDir string) *cobra.Command {
	cmd.Flags().StringVar(&a.pluginDir, "plugin-dir", "", "the `folder` of plugins, each named logchute-TYPE (default "+defaultDir+")")
	return cmd
}

func (a *app) loadPlugin(ctx context.Context, cfg host.Config) (*host.Plugin, error) {
	plugin, err := host.Load(ctx, cfg)
	if err == nil {
		a.plugins = append(a.plugins, plugin)
	}
	return plugin, err
}

func (a *app) closePlugins() {
	for _, plugin := range a.plugins {
		plugin.Close()
	}
}

// pluginFolder is the [spec.Plugins] of one command.
type pluginFolder struct {
	app   *app
	cmd   *cobra.Command
	dir   string
	types []string
}

// pluginsBeside returns the folder that --plugin-dir names, or else the one in base.
func (a *app) pluginsBeside(cmd *cobra.Command, base string) (*pluginFolder, error) {
	f := &pluginFolder{app: a, cmd: cmd, dir: cmp.Or(a.pluginDir, filepath.Join(base, defaultPluginDir))}
	if info, err := os.Stat(f.dir); a.pluginDir != "" && (err != nil || !info.IsDir()) {
		return nil, usagef("--plugin-dir is %s, and there is no such folder", f.dir)
	} else if err != nil || !info.IsDir() {
		return f, nil
	}
	var err error
	if f.types, err = host.List(f.dir); err != nil {
		return nil, fmt.Errorf("list the plugins: %w", err)
	}
	return f, nil
}

func (f *pluginFolder) Dir() string     { return f.dir }
func (f *pluginFolder) Types() []string { return f.types }

func (f *pluginFolder) path(name string) string { return filepath.Join(f.dir, host.Prefix+name) }

func (f *pluginFolder) Load(wanted spec.Plugin) (connectors spec.Connectors, _ error) {
	plugin, err := f.app.loadPlugin(f.cmd.Context(), host.Config{
		Path: f.path(wanted.Type), SHA256: wanted.SHA256, Env: wanted.Env, Timeout: wanted.Timeout,
		Log: f.app.logger(f.cmd.ErrOrStderr(), slog.LevelWarn),
	})
	if err != nil {
		return connectors, err
	}
	use := pluginUse{plugin: plugin, path: f.path(wanted.Type)}
	if source, ok := plugin.Source(); ok {
		source.New = tracked(f.app, use, source.New)
		connectors.Sources = append(connectors.Sources, source)
	}
	if sink, ok := plugin.Sink(); ok {
		sink.New = tracked(f.app, use, sink.New)
		connectors.Sinks = append(connectors.Sinks, sink)
	}
	return connectors, nil
}

// describe runs a plugin to ask for its spec. A failure is part of the description.
func (f *pluginFolder) describe(name string) describedConnector {
	described := describedConnector{Type: name, Options: []describedOption{}}
	if slices.ContainsFunc(describeConnectors(builtinConnectors()), func(c describedConnector) bool { return c.Type == name }) {
		described.Error = "a built-in connector has this type, so the plugin is never used; rename it"
	} else if loaded, err := f.Load(spec.Plugin{Type: name}); err != nil {
		described.Error = err.Error()
	} else {
		described = describeConnectors(loaded)[0]
	}
	sum, _ := host.Checksum(f.path(name)) // A program may be run without being readable.
	described.Plugin, described.SHA256 = f.path(name), hex.EncodeToString(sum)
	return described
}

func (a *app) pluginList() *cobra.Command {
	var out report
	return out.register(a.withPluginDir(&cobra.Command{
		Use:   "list",
		Short: "List the plugins in a folder, with their checksums",
		Long: `List the plugins in a folder, with their checksums.

It starts each one to ask what it is, and exits 1 if any does not answer.`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			folder, err := a.pluginsBeside(cmd, ".")
			if err != nil {
				return err
			} else if len(folder.types) == 0 && !out.asJSON {
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "There are no plugins in %s. `logchute plugin new` writes one.\n", folder.dir)
				return err
			}
			plugins, table := []describedConnector{}, [][]any{{"TYPE", "KIND", "SHA256", "SUMMARY"}}
			for _, name := range folder.types {
				p := folder.describe(name)
				plugins, table = append(plugins, p), append(table, []any{p.Type, cmp.Or(p.Kind, "broken"), p.SHA256, cmp.Or(p.Error, p.Summary)})
				if p.Error != "" {
					err = fmt.Errorf("%s cannot be used", p.Plugin)
				}
			}
			return cmp.Or(out.print(cmd, plugins, table), err)
		},
	}, defaultPluginDir))
}
