package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/cmd/logchute/internal/api"
	"github.com/logchute/logchute/connect"
)

func statusCommand() *cobra.Command {
	var process remote
	var out report
	return out.register(process.register(&cobra.Command{
		Use:   "status [PIPELINE.yaml]",
		Short: "Show each connector's state, rate, lag, last commit and last error",
		Long: `Show each connector's state, rate, lag, last commit and last error.

It asks a running process: the one that holds the data directory, here or beside
the pipeline file, or else the one at ` + defaultHTTP + `.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				process.dataDir = cmp.Or(process.dataDir, filepath.Join(filepath.Dir(args[0]), defaultDataDir))
			}
			return process.ask(cmd, func(client api.Client) error {
				status, err := client.Status(cmd.Context())
				if err != nil {
					return err
				} else if out.asJSON {
					return printJSON(cmd.OutOrStdout(), status)
				}
				return printStatus(cmd.OutOrStdout(), client.URL, status)
			})
		},
	}))
}

func printStatus(w io.Writer, url string, status api.Status) error {
	since := func(t time.Time) string { return roughTime(status.Time.Sub(t)) }
	fmt.Fprintf(w, "Up for %s at %s, with data directory %s.\n", since(status.Started), url, nearby(status.DataDir))
	if b := status.Broker; b != nil {
		fmt.Fprintf(w, "Broker %d serves %s at %s", b.NodeID, count(b.Connections, "connection"), b.Address)
		if b.Brokers > 1 {
			fmt.Fprintf(w, ", as one of %d in service", b.Brokers)
		}
		fmt.Fprintln(w, ".")
	}

	table := [][]any{{"CONNECTOR", "TYPE", "STATE", "RATE", "LAG", "LAST COMMIT", "LANDED", "DEAD"}}
	notes := processNotes(status)
	for _, pipeline := range status.Pipelines {
		for _, c := range pipeline.Connectors {
			commit := "none yet"
			if !c.LastCommit.IsZero() {
				commit = since(c.LastCommit) + " ago"
			}
			table = append(table, []any{
				c.Group, c.Type + " " + c.Kind, c.State, roughRate(c.Rate), describeLag(c), commit,
				grouped(c.Counters.Landed), grouped(c.Counters.Dead),
			})
			if fault := c.LastError; fault != nil && fault.Active {
				notes = append(notes, note(fmt.Sprintf("%s has been failing for %s", c.Group, since(fault.Since)), fault.Message))
			} else if fault != nil {
				notes = append(notes, note(fmt.Sprintf("%s had its last error %s ago", c.Group, since(fault.Time)), fault.Message))
			}
			if c.State == connect.Failed || c.State == connect.Degraded {
				notes[len(notes)-1] += fmt.Sprintf("  Once that is mended, run `logchute restart %s`.\n", c.Group)
			}
		}
	}
	if len(table) == 1 {
		fmt.Fprintln(w, "It runs no pipelines.")
	} else {
		fmt.Fprintln(w)
		if err := printTable(w, table); err != nil {
			return err
		}
	}
	for _, note := range notes {
		fmt.Fprint(w, "\n", note)
	}
	return nil
}

func processNotes(status api.Status) (notes []string) {
	if !status.Ready {
		notes = append(notes, note("The process is not ready", status.Unready))
	}
	if b := status.Broker; b != nil && b.OfflinePartitions+b.UnderReplicated > 0 {
		notes = append(notes, note("The log is short of replicas", fmt.Sprintf(
			"%s with no leader, and %d led here with a replica out of sync; see `logchute cluster members`",
			count(b.OfflinePartitions, "partition"), b.UnderReplicated)))
	}
	if reload := status.Reload; reload != nil && reload.Error != "" {
		notes = append(notes, note("A reload was refused "+roughTime(status.Time.Sub(reload.Time))+" ago, and the old pipelines go on", reload.Error))
	}
	return notes
}

// note indents a message under a heading. An error may quote a record, which must
// not get to steer the terminal.
func note(heading, message string) string {
	message = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, message)
	return heading + ":\n  " + strings.ReplaceAll(message, "\n", "\n  ") + "\n"
}

func describeLag(c connect.ConnectorStatus) string {
	switch {
	case c.Lag != nil && c.Lag.Records == 0:
		return "0"
	case c.Lag != nil:
		return count(c.Lag.Records, "record") + ", " + roughTime(time.Duration(c.Lag.Seconds*float64(time.Second)))
	case c.Kind == "sink":
		return "unknown"
	case c.Progress != nil && c.Progress.Done < c.Progress.Size && c.Rate > 0:
		return fmt.Sprintf("%.0f%% to read", math.Ceil(100-100*float64(c.Progress.Done)/float64(c.Progress.Size)))
	}
	return "-"
}

func roughRate(rate float64) string {
	if rate > 0 && rate < 10 {
		return fmt.Sprintf("%.1f/s", max(rate, 0.1))
	}
	return grouped(int64(math.Round(rate))) + "/s"
}

// roughTime writes a length of time in its two largest units.
func roughTime(d time.Duration) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(max(d, 0) / time.Second); {
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm%02ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh%02dm", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%dd%02dh", s/day, s%day/hour)
	}
}
