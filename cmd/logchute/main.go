// Command logchute is a Kafka-protocol log and a runtime that lands its records
// in tables, exactly once. This package holds flags, printing and the list of
// built-in connectors, and may import everything.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal kills the process, which loses nothing.
	context.AfterFunc(ctx, stop)

	app := &app{}
	defer app.closePlugins()
	command, err := app.rootCommand().ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	mistakes, inFiles := errors.AsType[spec.Errors](err)
	// What fails before a command starts is its name, flags or arguments.
	_, usage := errors.AsType[usageError](err)
	usage = usage || !app.started
	switch {
	case app.logFormat == "json":
		app.logger(os.Stderr, slog.LevelError).Error("failed", "cause", err.Error())
	case inFiles:
		fmt.Fprintln(os.Stderr, mistakes)
	case usage:
		fmt.Fprintf(os.Stderr, "logchute: %v\nSee '%s --help'.\n", err, command.CommandPath())
	default:
		fmt.Fprintln(os.Stderr, "logchute:", explainDenial(err))
	}
	if inFiles || usage || errors.Is(err, broker.ErrConfig) || errors.Is(err, connect.ErrConfig) {
		return exitUsage
	}
	return exitFailure
}
