// Command logchute is a Kafka-protocol log and a runtime that lands its records
// in tables, exactly once. This package holds flags, printing and the list of
// built-in connectors, and may import everything.
package main

import (
	"context"
	"errors"
	"fmt"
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
	if mistakes, ok := errors.AsType[spec.Errors](err); ok {
		fmt.Fprintln(os.Stderr, mistakes)
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, "logchute:", err)
	// What fails before a command starts is its name, flags or arguments.
	if _, usage := errors.AsType[usageError](err); usage || !app.started {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
		return exitUsage
	}
	if errors.Is(err, broker.ErrConfig) || errors.Is(err, connect.ErrConfig) {
		return exitUsage
	}
	return exitFailure
}
