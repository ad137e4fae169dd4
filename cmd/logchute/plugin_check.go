package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/plugins/host"
	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/plugins/sdktest"
)

type checkResult struct {
	Check string `json:"check"`
	// Result is ok, FAIL or n/a.
	Result string `json:"result"`
	Why    string `json:"why,omitempty"`
}

// conformance is one run of `logchute plugin test`.
type conformance struct {
	report
	fixtureFile, only string
	fixture           fixture
	plugin            *host.Plugin
	out               io.Writer
	results           []checkResult
}

func (a *app) pluginTest() *cobra.Command {
	c := conformance{results: []checkResult{}}
	cmd := &cobra.Command{
		Use:   "test PATH",
		Short: "Run the conformance suite on a plugin's program",
		Long: `Run the conformance suite on a plugin's program, killing it at the moments when
a crash could lose or repeat a record.

A fixture file gives the plugin's options, and a shell command that feeds a
source or reads back what a sink has written. Each check runs in an empty folder.`,
		Example: "  logchute plugin test plugins/logchute-audit",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if info, err := os.Stat(args[0]); err != nil || info.IsDir() {
				return usagef("%s is not a program; name a plugin that has been built, such as plugins/%sNAME", args[0], host.Prefix)
			}
			if c.fixture, err = loadFixture(c.fixtureFile, args[0]); err != nil {
				return usageError{err}
			}
			log := a.logger(cmd.ErrOrStderr(), slog.LevelWarn)
			if c.plugin, err = a.loadPlugin(cmd.Context(), host.Config{Path: args[0], Env: c.fixture.Env, Log: log}); err != nil {
				return err
			}
			c.out = cmd.OutOrStdout()
			return c.run(cmd.Context(), log)
		},
	}
	cmd.Flags().StringVar(&c.fixtureFile, "fixture", "", "the fixture `file` (default "+fixtureName+" in the program's folder or the one above)")
	cmd.Flags().StringVar(&c.only, "only", "", "run only the checks whose names hold this `text`")
	return c.register(cmd)
}

func (c *conformance) run(ctx context.Context, log *slog.Logger) error {
	var err error
	if source, ok := c.plugin.Source(); ok {
		open := panicOnCrash(source.New)
		source.New = func(config sdk.Config) (sdk.Source, error) {
			opened, err := open(config)
			return loggedSource{opened, log}, err
		}
		err = runChecks(ctx, c, sdktest.SourceChecks(source), (*stage).upstream)
	} else {
		sink, _ := c.plugin.Sink()
		open := panicOnCrash(sink.New)
		sink.New = func(config sdk.Config) (sdk.Sink, error) {
			opened, err := open(config)
			return loggedSink{opened, log}, err
		}
		err = runChecks(ctx, c, sdktest.SinkChecks(sink), (*stage).destination)
	}
	if err != nil {
		return err
	}
	return c.conclude()
}

// panicOnCrash shows the suite a crash in New as it would see one in process.
func panicOnCrash[C any](newConnector func(sdk.Config) (C, error)) func(sdk.Config) (C, error) {
	return func(config sdk.Config) (C, error) {
		connector, err := newConnector(config)
		if errors.Is(err, host.ErrCrashed) {
			panic(err)
		}
		return connector, err
	}
}

// loggedSource and loggedSink keep the plugin's output, which the suite would
// discard, and which is what explains a crash.
type (
	loggedSource struct {
		sdk.Source
		log *slog.Logger
	}
	loggedSink struct {
		sdk.Sink
		log *slog.Logger
	}
)

func (s loggedSource) Open(ctx context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	task.Log = s.log
	return s.Source.Open(ctx, task)
}

func (s loggedSink) Open(ctx context.Context, task sdk.SinkTask) (sdk.Writer, error) {
	task.Log = s.log
	return s.Sink.Open(ctx, task)
}

func runChecks[F any](ctx context.Context, c *conformance, checks []sdktest.Check[F], fixture func(*stage, func()) F) error {
	for _, check := range checks {
		if !strings.Contains(check.Name, c.only) {
			continue
		}
		stage, err := c.fixture.stage(ctx)
		if err != nil {
			return err
		}
		err = check.Run(ctx, fixture(stage, c.plugin.Kill))
		c.plugin.Kill()
		if stage.close(); ctx.Err() != nil {
			return errors.New("stopped by a signal")
		}
		c.note(check.Name, err)
	}
	return nil
}

func (c *conformance) note(check string, err error) {
	result := checkResult{Check: check, Result: "ok"}
	if errors.Is(err, sdktest.ErrNotApplicable) {
		_, why, _ := strings.Cut(err.Error(), sdktest.ErrNotApplicable.Error()+": ")
		result.Result, result.Why = "n/a", why
	} else if err != nil {
		// A stack would be this program's, and not the plugin's.
		why, _, _ := strings.Cut(err.Error(), "\ngoroutine ")
		result.Result, result.Why = "FAIL", why
	}
	switch c.results = append(c.results, result); {
	case c.asJSON:
	case result.Result == "n/a":
		fmt.Fprintf(c.out, "n/a   %s (%s)\n", check, result.Why)
	case result.Result == "FAIL":
		fmt.Fprintf(c.out, "FAIL  %s\n      %s\n", check, strings.ReplaceAll(result.Why, "\n", "\n      "))
	default:
		fmt.Fprintf(c.out, "ok    %s\n", check)
	}
}

func (c *conformance) conclude() (err error) {
	counts := map[string]int{}
	for _, result := range c.results {
		counts[result.Result]++
	}
	switch {
	case len(c.results) == 0:
		return usagef("--only is %q, and no check's name holds that", c.only)
	case c.asJSON:
		err = printJSON(c.out, c.results)
	default:
		_, err = fmt.Fprintf(c.out, "\n%d passed, %d failed, %d not applicable, with %s.\n", counts["ok"], counts["FAIL"], counts["n/a"], nearby(filepath.Clean(c.fixture.path)))
	}
	if counts["FAIL"] > 0 {
		return fmt.Errorf("plugin %s fails %s", c.plugin.Spec().Name, count(counts["FAIL"], "check"))
	}
	return err
}
