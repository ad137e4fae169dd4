package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/suggest"
	"github.com/logchute/logchute/plugins/sdk"
)

type describedConnector struct {
	Type string `json:"type"`
	// Kind is source or sink, or empty for a plugin that failed with Error.
	Kind    string `json:"kind"`
	Summary string `json:"summary"`
	// Plugin is the path of a plugin's program.
	Plugin  string            `json:"plugin,omitempty"`
	SHA256  string            `json:"sha256,omitempty"`
	Error   string            `json:"error,omitempty"`
	Options []describedOption `json:"options"`
}

type describedOption struct {
	// Key has dots where objects nest.
	Key      string         `json:"key"`
	Type     sdk.OptionType `json:"type"`
	List     bool           `json:"list,omitempty"`
	Required bool           `json:"required,omitempty"`
	Default  string         `json:"default,omitempty"`
	Choices  []string       `json:"choices,omitempty"`
	Secret   bool           `json:"secret,omitempty"`
	Doc      string         `json:"doc"`
}

func describeConnectors(connectors spec.Connectors) (described []describedConnector) {
	add := func(kind string, spec sdk.Spec) {
		described = append(described, describedConnector{Type: spec.Name, Kind: kind, Summary: spec.Summary, Options: describeOptions("", spec.Options)})
	}
	for _, source := range connectors.Sources {
		add("source", source.Spec)
	}
	for _, sink := range connectors.Sinks {
		add("sink", sink.Spec)
	}
	return described
}

func describeOptions(prefix string, options []sdk.Option) []describedOption {
	described := []describedOption{}
	for _, o := range options {
		described = append(described, describedOption{prefix + o.Name, o.Type, o.List, o.Required, o.Default, o.Choices, o.Secret, o.Doc})
		described = append(described, describeOptions(prefix+o.Name+".", o.Options)...)
	}
	return described
}

// takes says what values an option takes.
func (o describedOption) takes() string {
	takes := cmp.Or(strings.Join(o.Choices, ", "), string(o.Type))
	if o.List {
		takes = "list of " + takes
	}
	if o.Secret {
		takes += ", secret"
	}
	return takes
}

func (a *app) connectorsCommand() *cobra.Command {
	var out report
	return out.register(a.withPluginDir(&cobra.Command{
		Use:     "connectors [NAME]",
		Short:   "List the types of source and sink, or show the keys of one",
		Example: "  logchute connectors\n  logchute connectors parquet",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			folder, err := a.pluginsBeside(cmd, ".")
			if err != nil {
				return err
			}
			all := describeConnectors(builtinConnectors())
			if len(args) == 1 {
				return showConnector(cmd.OutOrStdout(), all, folder, args[0], out.asJSON)
			}
			for _, name := range folder.types {
				all = append(all, folder.describe(name))
			}
			table := [][]any{{"TYPE", "KIND", "FROM", "SUMMARY"}}
			for _, c := range all {
				table = append(table, []any{c.Type, cmp.Or(c.Kind, "broken"), cmp.Or(c.Plugin, "built in"), cmp.Or(c.Error, c.Summary)})
			}
			return out.print(cmd, all, table)
		},
	}, defaultPluginDir))
}

func findConnector(builtIn []describedConnector, folder *pluginFolder, name string) (describedConnector, error) {
	var names []string
	for _, c := range builtIn {
		if names = append(names, c.Type); c.Type == name {
			return c, nil
		}
	}
	if slices.Contains(folder.types, name) {
		plugin := folder.describe(name)
		if plugin.Error != "" {
			return plugin, errors.New(plugin.Error)
		}
		return plugin, nil
	}
	if nearest, ok := suggest.Nearest(name, append(names, folder.types...)); ok {
		return describedConnector{}, usagef("there is no connector %q; did you mean %s?", name, nearest)
	}
	return describedConnector{}, usagef("there is no connector %q, built in or as %s; `logchute connectors` lists them", name, folder.path(name))
}

func showConnector(w io.Writer, builtIn []describedConnector, folder *pluginFolder, name string, asJSON bool) error {
	c, err := findConnector(builtIn, folder, name)
	if err != nil {
		return err
	} else if asJSON {
		return printJSON(w, c)
	}
	fmt.Fprintf(w, "%s (%s, %s)\n%s\n\n", c.Type, c.Kind, cmp.Or(c.Plugin, "built in"), c.Summary)
	rows := [][]any{{"KEY", "TAKES", "DEFAULT", "MEANING"}}
	for _, o := range c.Options {
		if o.Required {
			o.Default = "required"
		}
		rows = append(rows, []any{o.Key, o.takes(), cmp.Or(o.Default, "-"), o.Doc})
	}
	if len(c.Options) == 0 {
		rows = [][]any{{"It has no keys of its own."}}
	}
	return printTable(w, rows)
}
