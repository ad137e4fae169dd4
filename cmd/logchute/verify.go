package main

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/table"
)

type verifyFlags struct {
	target
	sink   string
	asJSON bool
}

func (a *app) verifyCommand() *cobra.Command {
	flags := verifyFlags{target: target{app: a}}
	cmd := &cobra.Command{
		Use:   "verify PIPELINE.yaml",
		Short: "Check that tables hold each offset once, and only the files that they should",
		Long: `Check that tables hold each offset once, and only the files that they should.

It changes nothing, and the sinks may keep running. It exits 1 if a file is
missing, stray, or of the wrong size or row count. Only the lag needs the log.`,
		Args: arguments,
		RunE: flags.run,
	}
	flags.register(cmd, defaultDataDir+" beside the pipeline file")
	cmd.Flags().StringVar(&flags.sink, "sink", "", "the `name` of the one sink to check (default all that keep a table)")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print JSON")
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, paths []string) (err error) {
	pipelines, err := f.app.loadPipelines(cmd, paths)
	if err != nil {
		return err
	}
	pipeline := pipelines[0]
	sinks, err := f.tables(pipeline)
	if err != nil {
		return err
	}
	f.beside(pipeline.File)
	log, unreachable := f.reach(cmd)
	if _, usage := errors.AsType[usageError](unreachable); usage {
		return unreachable
	} else if unreachable == nil {
		defer func() { err = errors.Join(err, log.release()) }()
	}

	results := []connect.VerifyResult{}
	var failures []error
	for _, sink := range sinks {
		result, err := connect.Verify(cmd.Context(), connect.VerifyConfig{Pipeline: pipeline, Sink: sink.Name, Brokers: log.brokers, Access: log.access})
		if cmd.Context().Err() != nil {
			return errors.New("stopped by a signal")
		} else if err != nil {
			failures = append(failures, err)
			continue
		}
		if unreachable != nil {
			result.LagUnknown = unreachable.Error()
		}
		if len(result.Problems) > 0 {
			failures = append(failures, fmt.Errorf("sink %s: the table and its ledger disagree about %s", result.Sink, count(len(result.Problems), "file")))
		}
		if !f.asJSON {
			if len(results) > 0 {
				fmt.Fprintln(cmd.OutOrStdout())
			}
			failures = append(failures, printVerified(cmd.OutOrStdout(), result, f.replayPrefix(cmd, pipeline, sink.Name)))
		}
		results = append(results, result)
	}
	if f.asJSON {
		failures = append(failures, printJSON(cmd.OutOrStdout(), results))
	}
	return errors.Join(failures...)
}

// tables returns the sinks to check.
func (f *verifyFlags) tables(pipeline *spec.Pipeline) ([]spec.Sink, error) {
	if f.sink != "" {
		sink, err := findSink(pipeline, f.sink)
		return []spec.Sink{sink}, err
	}
	sinks := slices.DeleteFunc(slices.Clone(pipeline.Sinks), func(sink spec.Sink) bool {
		_, keepsTable := sink.Connector.(table.Sink)
		return !keepsTable
	})
	if len(sinks) == 0 {
		return nil, usagef("pipeline %s has no sink that keeps a table", pipeline.Name)
	}
	return sinks, nil
}

// replayPrefix returns the start of a replay command for the same table and log.
func (t *target) replayPrefix(cmd *cobra.Command, pipeline *spec.Pipeline, sink string) string {
	command := fmt.Sprintf("logchute replay %s --sink %s", shellWord(pipeline.File), sink)
	switch {
	case cmd.Flags().Changed("brokers"):
		return command + " --brokers " + shellWord(strings.Join(t.brokers, ","))
	case cmd.Flags().Changed("data-dir"):
		return command + " --data-dir " + shellWord(t.dataDir)
	}
	return command
}

var plainWord = regexp.MustCompile(`^[\w./:,@%+=-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func printVerified(w io.Writer, result connect.VerifyResult, replay string) error {
	rows := [][]any{{"PARTITION", "LANDED", "LAG"}}
	for _, covered := range result.Partitions {
		lag := "unknown"
		if covered.Lag != nil {
			lag = grouped(*covered.Lag)
		}
		rows = append(rows, []any{partitionOf(covered.Range), spans([]connect.Range{covered.Range}), lag})
	}
	fmt.Fprintf(w, "Sink %s, in %s:\n\n", result.Sink, nearby(result.Location))
	if err := printTable(w, rows); err != nil {
		return err
	}
	fmt.Fprintf(w, "\n%s, %s, %s, %s%s%s%s%s.\n", count(result.Commits, "commit"), count(result.Files, "file"), count(result.Rows, "row"), roughSize(result.Bytes),
		ifAny("filtered", result.Filtered), ifAny("dead", result.Dead), ifAny("tombstones", result.Tombstones), ifAny("late", result.Late))
	if len(result.Skipped) == 0 {
		fmt.Fprintln(w, "The offsets have no gap or overlap.")
	} else {
		fmt.Fprintln(w, "The offsets have no overlap, and no gap but what on_gap: skip passed over:")
	}
	for _, gap := range result.Skipped {
		fmt.Fprintf(w, "  %s\n", gap.Reason)
	}
	if result.LagUnknown != "" {
		fmt.Fprintf(w, "The lag is unknown: %s.\n", result.LagUnknown)
	}
	for _, note := range result.Notes {
		fmt.Fprintf(w, "Note: %s.\n", note)
	}
	if result.Unpublished > 0 {
		fmt.Fprintf(w, "The sink has yet to publish %s, and will at the latest when it next starts.\n", count(result.Unpublished, "committed file"))
	}
	_, err := io.WriteString(w, describeProblems(result.Problems, replay))
	return err
}

// describeProblems names each file, and then what repairs them.
func describeProblems(problems []connect.Problem, replay string) string {
	if len(problems) == 0 {
		return "Every file is as the ledger says, and there is no other.\n"
	}
	var files, repairs strings.Builder
	listed := map[string]bool{}
	for _, problem := range problems {
		fmt.Fprintf(&files, "%s %s\n", problem.Path, problem.Cause)
		if step := repair(problem, replay); !listed[step] {
			listed[step] = true
			fmt.Fprintf(&repairs, "  %s\n", step)
		}
	}
	return fmt.Sprintf("\n%s\nTo repair the table:\n%s", &files, &repairs)
}

func repair(problem connect.Problem, replay string) string {
	if problem.Unfinished {
		return "# Run the sink, which finishes the replay."
	}
	if len(problem.Ranges) == 0 {
		return "# Move the files that are not in the ledger out of the table."
	}
	// One range is enough, since a replay widens to the whole commit.
	r := problem.Ranges[0]
	return fmt.Sprintf("%s --from %[2]s:%[3]d:%[4]d --to %[2]s:%[3]d:%[5]d --restore", replay, r.Topic, r.Partition, r.From, r.To)
}
