package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
)

func (a *app) deadCommand() *cobra.Command {
	return parent("dead", "Show dead letters, and send them through again", a.deadListCommand(), a.deadRetryCommand())
}

// deadFlags are those of both commands.
type deadFlags struct {
	target
	report
	connector string
}

func (f *deadFlags) register(cmd *cobra.Command) {
	f.target.register(cmd, defaultDataDir+" beside the pipeline file")
	f.report.register(cmd)
	cmd.Args = arguments
	cmd.Flags().StringVar(&f.connector, "connector", "", "the `name` of one source or sink (default all)")
}

// deadVisit is one connector's turn. It returns its result, and how to print that.
type deadVisit func(ctx context.Context, client *logclient.Client, pipeline *spec.Pipeline, connector string) (result any, show func(io.Writer) error, err error)

// each visits the chosen connectors, sources first. One's failure spares the others.
func (f *deadFlags) each(cmd *cobra.Command, paths []string, visit deadVisit) error {
	pipelines, err := f.app.loadPipelines(cmd, paths)
	if err != nil {
		return err
	}
	pipeline := pipelines[0]
	names, err := f.connectors(pipeline)
	if err != nil {
		return err
	}
	f.beside(paths[0])
	return f.use(cmd, func(ctx context.Context, client *logclient.Client) error {
		results := []any{}
		var failures []error
		for _, name := range names {
			result, show, err := visit(ctx, client, pipeline, name)
			if err != nil && errors.Is(context.Cause(ctx), errHolderGone) {
				return errHolderGone
			} else if err != nil && ctx.Err() != nil && !errors.Is(err, connect.ErrOutcomeUnknown) {
				return errors.New("stopped by a signal; it is safe to run this again")
			}
			if failures = append(failures, err); result == nil {
				continue
			}
			if results = append(results, result); !f.asJSON {
				if len(results) > 1 {
					fmt.Fprintln(cmd.OutOrStdout())
				}
				failures = append(failures, show(cmd.OutOrStdout()))
			}
		}
		if f.asJSON {
			failures = append(failures, printJSON(cmd.OutOrStdout(), results))
		}
		return errors.Join(failures...)
	})
}

func (f *deadFlags) connectors(pipeline *spec.Pipeline) (names []string, _ error) {
	for _, source := range pipeline.Sources {
		names = append(names, source.Name)
	}
	for _, sink := range pipeline.Sinks {
		names = append(names, sink.Name)
	}
	if f.connector == "" {
		return names, nil
	}
	// Other commands print a connector as <pipeline>.<connector>.
	if name := strings.TrimPrefix(f.connector, pipeline.Name+"."); slices.Contains(names, name) {
		return []string{name}, nil
	}
	return nil, usagef("pipeline %s has no source or sink %q; it has %s", pipeline.Name, f.connector, strings.Join(names, ", "))
}

func (a *app) deadListCommand() *cobra.Command {
	flags := deadFlags{target: target{app: a}}
	var page connect.DeadConfig
	cmd := &cobra.Command{
		Use:   "list PIPELINE.yaml",
		Short: "Show the records that a pipeline could not take, and why",
		Long: `Show the records that a pipeline could not take, and why.

Letters are counted by reason and listed oldest first. Those that a retry or a
replay has since landed are left out. It changes nothing.`,
		Example: "  logchute dead list clicks.yaml\n  logchute dead list clicks.yaml --connector lake --limit 0 --json",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if page.Limit < 0 || page.Skip < 0 {
				return usagef("--limit and --skip cannot be negative")
			}
			if page.Limit = cmp.Or(page.Limit, math.MaxInt); !flags.asJSON {
				page.ValueBytes = shownBytes
			}
			return flags.each(cmd, paths, func(ctx context.Context, client *logclient.Client, pipeline *spec.Pipeline, name string) (any, func(io.Writer) error, error) {
				page.Pipeline, page.Connector, page.Brokers, page.Access = pipeline, name, client.Brokers(), client.Access()
				list, err := connect.ListDead(ctx, page)
				if err != nil {
					return nil, nil, err
				}
				return list, func(w io.Writer) error { return printDeadList(w, list, page) }, nil
			})
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&page.All, "all", false, "also list the letters that are settled")
	cmd.Flags().IntVar(&page.Limit, "limit", 20, "the most letters to list for each connector, or 0 for all")
	cmd.Flags().IntVar(&page.Skip, "skip", 0, "how many of the oldest letters to leave out")
	return cmd
}

func (a *app) deadRetryCommand() *cobra.Command {
	flags := deadFlags{target: target{app: a}}
	var cfg connect.RetryConfig
	memory := sizeFlag(1 << 30)
	cmd := &cobra.Command{
		Use:   "retry PIPELINE.yaml",
		Short: "Send dead letters through the pipeline file as it is now",
		Long: `Send dead letters through the pipeline file as it is now.

A source's go to its topic, and a sink's to its table. Those that fail again stay
dead. No letter goes through twice, so it is always safe to run this again, and the
pipeline may keep running. A plugin's sink is refused, with the replay to use.`,
		Example: "  logchute dead retry clicks.yaml --dry-run\n  logchute dead retry clicks.yaml --connector lake",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if memory == 0 || cfg.RetryFor < 0 {
				return usagef("--memory must be above zero, and --retry-for cannot be negative")
			}
			limitMemory(memory)
			cfg.Memory, cfg.Logger = int64(memory), a.logger(cmd.ErrOrStderr(), slog.LevelWarn)
			return flags.each(cmd, paths, func(ctx context.Context, client *logclient.Client, pipeline *spec.Pipeline, name string) (any, func(io.Writer) error, error) {
				cfg.Pipeline, cfg.Connector, cfg.Brokers, cfg.Access = pipeline, name, client.Brokers(), client.Access()
				result, err := connect.RetryDead(ctx, cfg)
				if errors.Is(err, connect.ErrConfig) {
					return nil, nil, err
				} else if err != nil {
					return nil, nil, fmt.Errorf("%w\nNo letter is lost or goes through twice: run this again once that is mended", err)
				}
				replay := flags.replayPrefix(cmd, pipeline, name) + " --from " + result.ReplayFrom
				return result, func(w io.Writer) error { return printRetried(w, result, cfg.DryRun, replay) }, refuseUnledgered(result, replay)
			})
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&cfg.DryRun, "dry-run", false, "count what would go through, and change nothing")
	cmd.Flags().Var(&memory, "memory", "the process's memory budget; past it, records spill to TMPDIR")
	cmd.Flags().DurationVar(&cfg.RetryFor, "retry-for", time.Minute, "how long a table's store may keep failing")
	return cmd
}

// refuseUnledgered is the failure of a sink whose dead letters were all left.
func refuseUnledgered(result connect.RetryResult, replay string) error {
	if result.Left["dead"] == 0 {
		return nil
	}
	next := "Stop it, and have it read their records again, with all that follow:\n  " + replay
	if result.ReplayFrom == "" {
		next = "The log no longer has their records. Take them from `logchute dead list --limit 0 --json`, and give them to `logchute produce`"
	}
	return fmt.Errorf("sink %s keeps no table, so a retry could not promise to land its %s only once.\n%s",
		result.Connector, count(result.Left["dead"], "dead letter"), next)
}
