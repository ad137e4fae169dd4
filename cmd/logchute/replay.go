package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/table"
)

type replayFlags struct {
	target
	sink                string
	from, to            pointFlag
	dryRun, yes, asJSON bool
	allowFewer, restore bool
	memory              sizeFlag
	retryFor            time.Duration
	keepsTable          bool
}

func (a *app) replayCommand() *cobra.Command {
	flags := replayFlags{target: target{app: a}, memory: 1 << 30}
	cmd := &cobra.Command{
		Use:   "replay PIPELINE.yaml",
		Short: "Land a range of offsets again, in place of the rows that it gave before",
		Long: `Land a range of offsets again, in place of the rows that it gave before.

The range widens to whole commits, whose records go through the pipeline file as
it is now. The sink may keep running. Until the one step that swaps the files, a
signal or a failure leaves the table as it was.

A plugin's sink must be stopped. It is moved back to --from, and lands the
records again when it next runs.`,
		Example: "  logchute replay clicks.yaml --from 2h --dry-run\n  logchute replay clicks.yaml --sink lake --from 0:1200 --to 0:5000",
		Args:    arguments,
		RunE:    flags.run,
	}
	flags.register(cmd, defaultDataDir+" beside the pipeline file")
	cmd.Flags().StringVar(&flags.sink, "sink", "", "the sink's `name`, if the pipeline has several")
	cmd.Flags().Var(&flags.from, "from", pointHelp)
	cmd.Flags().Var(&flags.to, "to", "where to stop, exclusive (default the table's end)")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "print the plan and change nothing")
	cmd.Flags().BoolVar(&flags.yes, "yes", false, "do not ask for confirmation")
	cmd.Flags().BoolVar(&flags.allowFewer, "allow-fewer", false, "go on if the log has fewer records than first landed, and lose the other rows")
	cmd.Flags().BoolVar(&flags.restore, "restore", false, "go on if files to replace are missing, and bring their rows back")
	cmd.Flags().Var(&flags.memory, "memory", "the process's memory budget; past it, records spill to TMPDIR")
	cmd.Flags().DurationVar(&flags.retryFor, "retry-for", time.Minute, "how long the table's store may keep failing")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print the plan and the result as one JSON object")
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command, paths []string) error {
	if f.from.text == "" {
		return usagef("--from is missing; write %s", pointHelp)
	}
	if f.memory == 0 || f.retryFor < 0 {
		return usagef("--memory must be above zero, and --retry-for cannot be negative")
	}
	pipelines, err := f.app.loadPipelines(cmd, paths)
	if err != nil {
		return err
	}
	sink, err := findSink(pipelines[0], f.sink)
	if err != nil {
		return err
	}
	limitMemory(f.memory)
	cfg := connect.ReplayConfig{
		Pipeline: pipelines[0], Sink: sink.Name, From: connect.Point(f.from.Point),
		AllowFewer: f.allowFewer, Restore: f.restore, Memory: int64(f.memory), RetryFor: f.retryFor,
	}
	if f.to.text != "" {
		cfg.To = new(connect.Point(f.to.Point))
	}
	_, f.keepsTable = sink.Connector.(table.Sink)
	f.beside(paths[0])
	return f.use(cmd, func(ctx context.Context, client *logclient.Client) error {
		cfg.Brokers, cfg.Access = client.Brokers(), client.Access()
		return f.replay(ctx, cmd, cfg)
	})
}

func (f *replayFlags) replay(ctx context.Context, cmd *cobra.Command, cfg connect.ReplayConfig) error {
	began, bar := time.Now(), newProgressBar(os.Stderr)
	cfg.Logger, cfg.Progress = f.app.logger(bar, slog.LevelWarn), bar.counter()
	cfg.Confirm = func(plan connect.ReplayPlan) (bool, error) {
		defer func() { began = time.Now() }()
		return f.confirm(ctx, cmd, plan)
	}
	result, err := connect.Replay(ctx, cfg)
	bar.show("")
	switch {
	case err != nil:
		return replayFailure(ctx, err, f.keepsTable)
	case f.asJSON:
		return printJSON(cmd.OutOrStdout(), struct {
			connect.ReplayResult
			Seconds float64 `json:"seconds"`
		}{result, time.Since(began).Seconds()})
	}
	return printReplayResult(cmd.OutOrStdout(), result, time.Since(began))
}

// confirm shows the plan, and finds out whether to carry it out.
func (f *replayFlags) confirm(ctx context.Context, cmd *cobra.Command, plan connect.ReplayPlan) (bool, error) {
	needed := len(plan.Ranges) > 0 && !f.dryRun
	var err error
	if !f.asJSON {
		err = printPlan(cmd.OutOrStdout(), plan)
	} else if needed && !f.yes {
		err = printPlan(cmd.ErrOrStderr(), plan)
	}
	switch {
	case err != nil || !needed:
		return false, err
	case f.yes:
		return true, nil
	case !term.IsTerminal(int(os.Stdin.Fd())):
		return false, usagef("there is no terminal to confirm on; give --yes to carry out this plan, or --dry-run only to see it")
	}
	question := "Move it back?"
	if f.keepsTable {
		question = "Replace " + count(plan.Rows, "row") + "?"
	}
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	err = awaitYes(ctx, os.Stdin)
	return err == nil, err
}

var errDeclined = errors.New("not confirmed")

func awaitYes(ctx context.Context, in io.Reader) error {
	// A read from a terminal cannot be cancelled, so after a signal this goroutine
	// ends only with the process.
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		if word != "y" && word != "yes" {
			return errDeclined
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// replayFailure adds to an error what became of the sink's destination.
func replayFailure(ctx context.Context, err error, keepsTable bool) error {
	_, usage := errors.AsType[usageError](err)
	switch {
	case usage || errors.Is(err, connect.ErrConfig):
		return err
	case errors.Is(err, connect.ErrOutcomeUnknown) && !keepsTable:
		return fmt.Errorf("%w\nThe sink is either where it was or moved back. To be sure, run this replay again", err)
	case errors.Is(err, connect.ErrOutcomeUnknown):
		return fmt.Errorf("%w\nUntil the sink next starts, readers may see both the old files and the new; then it is one or the other. "+
			"To be sure of the new rows, run this replay again", err)
	case errors.Is(context.Cause(ctx), errHolderGone):
		err = errHolderGone
	case ctx.Err() != nil:
		err = errors.New("stopped by a signal")
	}
	if !keepsTable {
		return fmt.Errorf("%w\nThe sink is where it was", err)
	}
	return fmt.Errorf("%w\nThe table is unchanged", err)
}
