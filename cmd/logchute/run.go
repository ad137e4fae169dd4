package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect"
)

type runFlags struct {
	serverFlags
	brokers      []string
	access       accessFlags
	once, asJSON bool
	memory       sizeFlag
	retryFor     time.Duration
}

func (a *app) runCommand() *cobra.Command {
	flags := runFlags{memory: 1 << 30}
	cmd := &cobra.Command{
		Use:   "run PIPELINE.yaml...",
		Short: "Run pipelines, on an embedded broker unless --brokers is given",
		Long: `Run pipelines, on an embedded broker unless --brokers is given.

SIGINT and SIGTERM commit what has been read, and exit. SIGHUP reads the files
again, and leaves the old pipelines running if one is wrong. With --once the broker
takes a free port and HTTP is off, unless --listen or --http say otherwise.`,
		Example: "  logchute run pipelines/quickstart.yaml --once",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := flags.complete(cmd, paths[0]); err != nil {
				return err
			}
			return a.run(cmd, &flags, paths)
		},
	}
	flags.register(cmd.Flags(), defaultDataDir+" beside the first pipeline file")
	cmd.Flags().StringSliceVar(&flags.brokers, "brokers", nil, "`addresses` of a running cluster to use")
	flags.access.register(cmd.Flags())
	cmd.Flags().BoolVar(&flags.once, "once", false, "read what the sources hold now, land it, print a summary and exit")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print the summary as JSON")
	cmd.Flags().Var(&flags.memory, "memory", "the process's memory budget; past it, sinks spill to the data directory")
	cmd.Flags().DurationVar(&flags.retryFor, "retry-for", 0,
		"how long a connector may keep failing before it is given up on (default 1m with --once, otherwise for ever)")
	return cmd
}

// complete checks the flags and fills in the defaults that depend on others.
func (f *runFlags) complete(cmd *cobra.Command, firstPipeline string) error {
	for _, name := range brokerOnly {
		if len(f.brokers) > 0 && cmd.Flags().Changed(name) {
			return usagef("--%s sets up the embedded broker, and with --brokers there is none", name)
		}
	}
	if err := refuseClientFlags(cmd); err != nil && len(f.brokers) == 0 {
		return err
	}
	if f.memory == 0 || f.retryFor < 0 {
		return usagef("--memory and --retry-for must be above zero")
	}
	f.dataDir = cmp.Or(f.dataDir, filepath.Join(filepath.Dir(firstPipeline), defaultDataDir))
	if f.once {
		f.listen = cmp.Or(f.listen, "127.0.0.1:0")
		f.http = cmp.Or(f.http, "off")
		f.retryFor = cmp.Or(f.retryFor, time.Minute)
	}
	return nil
}

// reach returns the flags that take another command to --brokers. None holds a secret.
func (f *runFlags) reach() []string {
	words := []string{"--brokers", strings.Join(f.brokers, ",")}
	if f.access.tls {
		words = append(words, "--tls")
	}
	absolute := func(path string) string {
		if whole, err := filepath.Abs(path); path != "" && err == nil {
			return whole
		}
		return path
	}
	for _, flag := range [][]string{
		{"--tls-ca", absolute(f.access.ca)},
		{"--client-cert", absolute(f.access.cert)},
		{"--client-key", absolute(f.access.key)},
		{"--user", f.access.user},
		{"--password-file", absolute(f.access.passwordFile)},
		{"--sasl-mechanism", f.access.mechanism},
	} {
		if flag[1] != "" {
			words = append(words, flag...)
		}
	}
	return words
}

var errCutShort = errors.New("stopped before the end; run it again to land the rest")

// startFailure returns err, unless a signal is what ended the start.
func (f *runFlags) startFailure(ctx context.Context, err error) error {
	switch {
	case ctx.Err() == nil:
		return err
	case f.once:
		return errCutShort
	}
	return nil
}

// limitMemory tells the collector of a budget. It leaves room for the program's
// code, which the collector does not count, and for it to be late on a busy machine.
func limitMemory(budget sizeFlag) {
	const reserved = 56 << 20
	if os.Getenv("GOMEMLIMIT") == "" && budget > reserved {
		debug.SetMemoryLimit(int64(budget - max(budget/4, reserved)))
	}
}

func (a *app) run(cmd *cobra.Command, flags *runFlags, paths []string) (err error) {
	began, ctx := time.Now(), cmd.Context()
	var hangups <-chan os.Signal
	if !flags.once {
		hangups = catchHangups()
	}
	pipelines, err := a.loadPipelines(cmd, paths)
	if err != nil {
		return err
	}
	limitMemory(flags.memory)
	bar := newProgressBar(os.Stderr)
	level := slog.LevelInfo
	if flags.once {
		level = slog.LevelWarn
	}
	log := a.logger(bar, level)

	shown, folder := watched{brokers: flags.brokers}, flags.dataDir
	if len(flags.brokers) > 0 {
		if shown.access, err = flags.access.load(cmd); err != nil {
			return err
		}
		shown.reach = flags.reach()
		folder, _ = noticeFolders(flags.dataDir)
	}
	monitor, err := flags.startMonitor(folder, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, monitor.close()) }()
	if len(flags.brokers) == 0 {
		if shown.broker, err = flags.startBroker(ctx, log); err != nil {
			return flags.startFailure(ctx, err)
		}
		defer func() { err = errors.Join(err, shown.broker.Close()) }()
		shown.brokers, shown.access = []string{shown.broker.Addr()}, ownAccess(shown.broker)
	}

	runtime, err := connect.Start(ctx, connect.Config{
		Pipelines: pipelines, Brokers: shown.brokers, Access: shown.access, DataDir: flags.dataDir,
		Memory: int64(flags.memory), Once: flags.once, RetryFor: flags.retryFor, Logger: log,
	})
	if err != nil {
		return flags.startFailure(ctx, err)
	}
	shown.runtime = runtime
	if err := monitor.open(ctx, shown); err != nil {
		return errors.Join(err, runtime.Close())
	}
	log.Info("running", "pipelines", len(pipelines), "data_dir", flags.dataDir)

	done := runtime.Done()
	if shown.broker != nil {
		done = shown.broker.Done() // It has clients of its own, whatever becomes of the connectors.
	}
	if flags.once {
		bar.follow(ctx, runtime)
	} else {
		reloadUntil(ctx, done, hangups, func() { monitor.Reloaded(a.reload(cmd, paths, runtime, log)) })
	}
	interrupted := ctx.Err() != nil
	if interrupted {
		log.Info("committing and stopping; signal again to quit at once")
	}
	if err = runtime.Close(); interrupted && flags.once {
		err = errors.Join(err, errCutShort)
	}
	return errors.Join(err, printSummary(cmd.OutOrStdout(), runtime.Status(), time.Since(began), flags.asJSON))
}
