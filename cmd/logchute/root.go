package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/logchute/logchute/internal/suggest"
	"github.com/logchute/logchute/plugins/host"
)

// app is what the commands share.
type app struct {
	logLevel  string
	logFormat string
	pluginDir string
	// plugins are those that have been loaded. They run until the command ends, or a
	// reload leaves them with no uses.
	plugins []*host.Plugin
	uses    []pluginUse
	// started is set once the command line has been accepted.
	started bool
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "logchute",
		Short: "A Kafka-protocol log that lands its records in tables, exactly once",
		Long: `Logchute is a Kafka-protocol log that lands its records in tables, exactly once.

A flag can also be given as a variable: --data-dir is LOGCHUTE_DATA_DIR.`,
		Version:           releaseName(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.accept,
	}
	root.PersistentFlags().StringVar(&a.logLevel, "log-level", "",
		"debug, info, warn or error (default info for a process that keeps running, otherwise warn)")
	root.PersistentFlags().StringVar(&a.logFormat, "log-format", "text", "how to write logs: text or json")
	root.SetFlagErrorFunc(suggestFlag)
	for _, cmd := range []*cobra.Command{a.runCommand(), a.validateCommand(), a.replayCommand(), a.verifyCommand(), a.schemaCommand()} {
		root.AddCommand(a.withPluginDir(cmd, defaultPluginDir+" beside the pipeline file"))
	}
	root.AddCommand(
		a.brokerCommand(), statusCommand(), a.connectorsCommand(), a.pluginCommand(),
		a.topicCommand(), a.produceCommand(), a.consumeCommand(), a.groupCommand(), a.clusterCommand(),
		a.userCommand(), a.aclCommand(), a.keysCommand(), a.deadCommand(), a.initCommand(), versionCommand(),
	)
	root.AddCommand(a.pipelineSchemaCommand())
	root.AddCommand(controlCommands()...)
	addCompletion(root)
	return root
}

func (a *app) accept(cmd *cobra.Command, _ []string) error {
	if err := readVariables(cmd.Flags()); err != nil {
		return err
	}
	if a.logLevel != "" && new(slog.Level).UnmarshalText([]byte(a.logLevel)) != nil {
		return fmt.Errorf("--log-level is %q; write debug, info, warn or error", a.logLevel)
	}
	if a.logFormat != "text" && a.logFormat != "json" {
		return fmt.Errorf("--log-format is %q; write text or json", a.logFormat)
	}
	a.started = true
	return nil
}

// logger logs from --log-level up, or else from the command's usual level.
func (a *app) logger(w io.Writer, level slog.Level) *slog.Logger {
	if a.logLevel != "" {
		_ = level.UnmarshalText([]byte(a.logLevel)) // accept has checked it.
	}
	if a.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: spellOut}))
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
}

// spellOut has JSON say what text does, such as 1.5s and not a count of nanoseconds.
func spellOut(_ []string, attr slog.Attr) slog.Attr {
	if value, ok := attr.Value.Any().(fmt.Stringer); ok && attr.Value.Kind() != slog.KindTime {
		attr.Value = slog.StringValue(fmt.Sprint(value))
	}
	return attr
}

// noVariable annotates a flag whose name means something else on another command.
const noVariable = "no-variable"

// readVariables fills in flags that were not typed. They stay unchanged in
// pflag's eyes, so that what is typed can win over what is inherited.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "LOGCHUTE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		values := []string{os.Getenv(name)}
		if flag.Changed || values[0] == "" || flag.Annotations[noVariable] != nil {
			return
		}
		if flag.Value.Type() == "stringArray" {
			values = strings.Fields(values[0])
		}
		for _, value := range values {
			if setErr := flag.Value.Set(value); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, setErr))
			}
		}
	})
	return err
}

func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if name, ok := suggest.Nearest(unknown.GetSpecifiedName(), names); ok {
		return fmt.Errorf("%w; did you mean --%s?", err, name)
	}
	return err
}

// parent returns a command that only holds others. Left to cobra, it would
// answer a misspelt subcommand with its help and exit 0.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	var names []string
	for _, child := range children {
		names = append(names, child.Name())
	}
	cmd := &cobra.Command{
		Use: name, Short: short,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("%s needs one of: %s", name, strings.Join(names, ", "))
			}
			if nearest, ok := suggest.Nearest(args[0], names); ok {
				return usagef("%s has no command %q; did you mean %s?", name, args[0], nearest)
			}
			return usagef("%s has no command %q; it has %s", name, args[0], strings.Join(names, ", "))
		},
	}
	cmd.AddCommand(children...)
	return cmd
}

// arguments checks a command's arguments against the names after its own in
// Use, of which the last may end in "...".
func arguments(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) < len(names):
		return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	case len(args) > len(names) && !strings.HasSuffix(cmd.Use, "..."):
		return fmt.Errorf("unexpected argument %q", args[len(names)])
	}
	return nil
}
