package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"math"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

func (a *app) consumeCommand() *cobra.Command {
	from := pointFlag{text: "earliest"}
	var once, asJSON bool
	cmd := a.withLog(&cobra.Command{Use: "consume TOPIC", Short: "Print a topic's values, one a line"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
			snapshot, err := client.Snapshot(ctx, args[0])
			if err != nil {
				return err
			}
			start, err := client.Resolve(ctx, snapshot, from.Point)
			if err != nil {
				return err
			}
			end := snapshot.Latest()
			if !once {
				for partition := range end {
					end[partition] = sdk.Position{Offset: math.MaxInt64}
				}
			}
			out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
			encoder := json.NewEncoder(out)
			encoder.SetEscapeHTML(false)
			// A write error sticks to out, and Flush returns it.
			err = client.ReadRange(ctx, start, end, func(batch sdk.SinkBatch) error {
				for _, record := range batch.Records {
					switch {
					case record.Offset >= end[batch.Partition].Offset:
					case asJSON:
						_ = encoder.Encode(newPrintedRecord(batch.Partition, record))
					default:
						_, _ = out.Write(record.Value)
						_ = out.WriteByte('\n')
					}
				}
				return out.Flush()
			})
			if errors.Is(err, context.Canceled) && !once {
				return nil
			}
			return err
		})
	cmd.Flags().Var(&from, "from", pointHelp)
	cmd.Flags().BoolVar(&once, "once", false, "stop at what is now the end of the topic")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each record as a JSON object, with its offset, time, key and headers")
	return cmd
}

type printedRecord struct {
	Partition int32           `json:"partition"`
	Offset    sdk.Offset      `json:"offset"`
	Timestamp time.Time       `json:"timestamp"`
	Key       any             `json:"key"`
	Value     any             `json:"value"`
	Headers   []printedHeader `json:"headers,omitempty"`
}

type printedHeader struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
}

func newPrintedRecord(partition sdk.Partition, record sdk.Record) printedRecord {
	// JSON's times end with the year 9999, and a client may send any number.
	lastTime := time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	printed := printedRecord{
		Partition: partition.Index, Offset: record.Offset,
		Timestamp: time.UnixMilli(min(max(record.Timestamp.UnixMilli(), -1), lastTime.UnixMilli())).UTC(),
		Key:       printable(record.Key), Value: printable(record.Value),
	}
	for _, header := range record.Headers {
		printed.Headers = append(printed.Headers, printedHeader{header.Key, printable(header.Value)})
	}
	return printed
}

// printable returns null, a string, or {"base64": …} for bytes that are not text.
func printable(data []byte) any {
	switch {
	case data == nil:
		return nil
	case utf8.Valid(data):
		return string(data)
	}
	return map[string][]byte{"base64": data}
}
