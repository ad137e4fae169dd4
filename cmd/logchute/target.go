package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/internal/logclient"
)

// target is the log that a command works on.
type target struct {
	app     *app
	brokers []string
	access  accessFlags
	dataDir string
	// creates is set for a command that may start a new data directory.
	creates bool
	// guest is set once another process is found to hold the data directory.
	guest bool
}

// entrance is a way into a log, which is open until release.
type entrance struct {
	brokers []string
	access  logclient.Access
	release func() error
}

func nothingToRelease() error { return nil }

type action func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error

// withLog makes cmd run against the log that --brokers or --data-dir names.
func (a *app) withLog(cmd *cobra.Command, run action) *cobra.Command {
	return (&target{app: a}).bind(cmd, run)
}

// withNewLog is withLog for a command that makes sense on an empty log.
func (a *app) withNewLog(cmd *cobra.Command, run action) *cobra.Command {
	return (&target{app: a, creates: true}).bind(cmd, run)
}

func (t *target) bind(cmd *cobra.Command, run action) *cobra.Command {
	t.register(cmd, defaultDataDir)
	cmd.Args = arguments
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return t.use(cmd, func(ctx context.Context, client *logclient.Client) error {
			err := run(ctx, cmd, client, args)
			if errors.Is(context.Cause(ctx), errHolderGone) {
				return errHolderGone
			}
			return err
		})
	}
	return cmd
}

func (t *target) register(cmd *cobra.Command, defaultDir string) {
	cmd.Flags().StringSliceVar(&t.brokers, "brokers", nil, "`addresses` of a running cluster")
	t.access.register(cmd.Flags())
	cmd.Flags().StringVar(&t.dataDir, "data-dir", "", "a data `folder`, whether or not a process is serving it (default "+defaultDir+")")
}

// beside makes the default data directory the one that `run` gives a pipeline.
func (t *target) beside(pipelineFile string) {
	t.dataDir = cmp.Or(t.dataDir, filepath.Join(filepath.Dir(pipelineFile), defaultDataDir))
}

// reach finds the log, or serves it.
func (t *target) reach(cmd *cobra.Command) (entrance, error) {
	if cmd.Flags().Changed("brokers") && cmd.Flags().Changed("data-dir") {
		return entrance{}, usagef("give --brokers or --data-dir, not both")
	}
	if len(t.brokers) > 0 && !cmd.Flags().Changed("data-dir") {
		access, err := t.access.load(cmd)
		return entrance{t.brokers, access, nothingToRelease}, err
	}
	if err := refuseClientFlags(cmd); err != nil {
		return entrance{}, err
	}
	return t.open(cmd.Context(), t.app.logger(cmd.ErrOrStderr(), slog.LevelWarn))
}

// use calls run with a client of the log, and a context that ends with the cause
// errHolderGone if the process that was serving the data directory goes.
func (t *target) use(cmd *cobra.Command, run func(context.Context, *logclient.Client) error) (err error) {
	log, err := t.reach(cmd)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.release()) }()
	client, err := logclient.Dial(cmd.Context(), log.brokers, log.access)
	if err != nil {
		return err
	}
	defer client.Close()

	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, fail := context.WithCancelCause(cmd.Context())
	defer fail(nil)
	if t.guest {
		watching.Go(func() { fail(watchHolder(ctx, client)) })
	}
	return run(ctx, client)
}

var errHolderGone = errors.New("the process that held the data directory stopped before this command had finished; " +
	"to use a directory from several commands at once, keep `logchute broker` running on it")

// watchHolder returns when ctx ends, or the process that holds the data
// directory has gone. A client would wait for ever for it to come back.
func watchHolder(ctx context.Context, client *logclient.Client) error {
	const patience = 3
	for misses := 0; misses < patience; {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
		if misses++; client.Reach(ctx) == nil {
			misses = 0
		}
	}
	return errHolderGone
}

// open leads to the process that holds the data directory, or
// else serves the directory itself until release.
func (t *target) open(ctx context.Context, log *slog.Logger) (entrance, error) {
	dir := cmp.Or(t.dataDir, defaultDataDir)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && !t.creates {
		return entrance{}, fmt.Errorf("there is no data directory %s; name one with --data-dir, or a cluster with --brokers", dir)
	}
	for deadline := time.Now().Add(30 * time.Second); ; {
		b, err := broker.Start(ctx, broker.Config{DataDir: dir, Listen: "127.0.0.1:0", KeepAll: true, Logger: log})
		locked, isLocked := errors.AsType[*broker.LockedError](err)
		switch {
		case err == nil:
			return entrance{[]string{b.Addr()}, ownAccess(b), b.Close}, nil
		case isLocked && locked.Addr != "":
			t.guest = true
			credentials, err := locked.Credentials()
			return entrance{[]string{locked.Addr}, builtIn(credentials), nothingToRelease}, err
		case !isLocked || time.Now().After(deadline):
			return entrance{}, err
		}
		select {
		case <-time.After(50 * time.Millisecond): // Its holder is starting or stopping.
		case <-ctx.Done():
			return entrance{}, ctx.Err()
		}
	}
}
