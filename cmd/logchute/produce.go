package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/units"
)

func (a *app) produceCommand() *cobra.Command {
	return a.withNewLog(&cobra.Command{
		Use:   "produce TOPIC",
		Short: "Write a record for each line of standard input",
		Long: `Write a record for each line of standard input, skipping empty lines.
A missing topic is created, unless the broker has that turned off.`,
	}, produce)
}

func produce(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
	topic := args[0]
	if err := client.AutoCreateTopic(ctx, topic); err != nil {
		return err
	}
	producer, err := client.Producer(ctx, topic, kgo.MaxBufferedBytes(128<<20))
	if err != nil {
		return err
	}
	defer producer.Close()
	// Only closing it makes an idempotent producer give up on a request in flight.
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), errHolderGone) {
			producer.Close()
		}
	})()

	writing, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var stored atomic.Int64
	delivered := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("write to topic %s: %w", topic, err))
		} else {
			stored.Add(1)
		}
	}
	// A read of standard input cannot be interrupted, so a signal leaves this
	// goroutine to end with the process.
	scanned := make(chan error, 1)
	go func() {
		scanned <- scanLines(cmd.InOrStdin(), producer.MaxRecordBytes, func(line []byte) {
			if writing.Err() == nil {
				producer.Produce(context.WithoutCancel(ctx), &kgo.Record{Value: bytes.Clone(line)}, delivered)
			}
		})
	}()
	select {
	case err = <-scanned:
	case <-writing.Done():
	}
	err = errors.Join(err, producer.Flush(context.WithoutCancel(ctx)))
	if cause := context.Cause(writing); cause != context.Cause(ctx) { //nolint:errorlint // A signal is no failure; any other cause is.
		err = errors.Join(err, cause)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s to topic %s.\n", count(stored.Load(), "record"), topic)
	return err
}

func scanLines(input io.Reader, limit int, each func([]byte)) error {
	tooLong := func(number int) error {
		return fmt.Errorf("line %d is longer than the %s that the topic takes, so it and the lines after it were not written; "+
			"raise the topic's max.message.bytes with `logchute topic alter`", number, units.FormatSize(int64(limit)))
	}
	lines := bufio.NewScanner(input)
	lines.Buffer(make([]byte, 64<<10), limit+len("\ufeff\r\n"))
	number := 1
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		if len(line) > limit {
			return tooLong(number)
		} else if len(line) > 0 {
			each(line)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return tooLong(number)
	} else if lines.Err() != nil {
		return fmt.Errorf("read line %d: %w", number, lines.Err())
	}
	return nil
}
