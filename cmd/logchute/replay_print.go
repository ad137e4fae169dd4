package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/plugins/sdk"
)

// maxSpans bounds how many of a partition's ranges the plan lists.
const maxSpans = 4

func printPlan(w io.Writer, plan connect.ReplayPlan) error {
	if plan.Method != connect.ReplayReplace {
		return printMove(w, plan)
	}
	if plan.Commits == 0 {
		_, err := fmt.Fprintf(w, "Sink %s has landed nothing from that range in %s.\n", plan.Sink, nearby(plan.Location))
		return err
	}
	asked, widened := byPartition(plan.Asked), byPartition(plan.Ranges)
	rows := [][]any{{"PARTITION", "ASKED", "REPLAYED"}}
	for i, r := range plan.Ranges {
		if partition := partitionOf(r); i == 0 || partition != partitionOf(plan.Ranges[i-1]) {
			rows = append(rows, []any{partition, spans(asked[partition]), spans(widened[partition])})
		}
	}
	fmt.Fprintf(w, "Replay of sink %s, in %s:\n\n", plan.Sink, nearby(plan.Location))
	if err := printTable(w, rows); err != nil {
		return err
	}
	fmt.Fprintln(w)
	for _, column := range plan.Retyped {
		fmt.Fprintf(w, "Column %s changes from %s to %s.\n", column.Column, column.From, column.To)
	}
	if len(plan.Retyped) > 0 {
		fmt.Fprintln(w, "Whatever the sink commits meanwhile is dropped, and it lands those records again.")
	}
	for _, path := range plan.Missing {
		fmt.Fprintf(w, "%s is missing, and its rows come back.\n", path)
	}
	_, err := fmt.Fprintf(w, "It reads %s again and replaces %s: %s, %s, %s.\n",
		count(plan.Records, "record"), count(plan.Commits, "commit"), count(plan.Files, "file"), count(plan.Rows, "row"), roughSize(plan.Bytes))
	return err
}

// printMove prints the plan for a sink that keeps no table.
func printMove(w io.Writer, plan connect.ReplayPlan) error {
	if len(plan.Ranges) == 0 {
		_, err := fmt.Fprintf(w, "Sink %s has landed nothing from that point on.\n", plan.Sink)
		return err
	}
	rows := [][]any{{"PARTITION", "REPLAYED"}}
	for _, r := range plan.Ranges {
		rows = append(rows, []any{partitionOf(r), spans([]connect.Range{r})})
	}
	fmt.Fprintf(w, "Replay of sink %s:\n\n", plan.Sink)
	if err := printTable(w, rows); err != nil {
		return err
	}
	effect := "It is not exactly-once, so what it landed from them stays, and it lands them a second time."
	if plan.Method == connect.ReplayRewind {
		effect = "What it landed from them is removed now, and is missing until it next runs."
	}
	_, err := fmt.Fprintf(w, "\nThe sink moves back by %s. %s\n", count(plan.Records, "offset"), effect)
	return err
}

func printReplayResult(w io.Writer, result connect.ReplayResult, elapsed time.Duration) error {
	if result.Moved {
		_, err := fmt.Fprintln(w, "\nMoved the sink back. Run the pipeline to land those records again.")
		return err
	}
	if !result.Replaced {
		_, err := fmt.Fprintln(w, "Nothing was changed.")
		return err
	}
	fmt.Fprintf(w, "\nRead %s, landed %s, rescued %s, dead %s%s%s.\n", grouped(result.Read), grouped(result.Landed), grouped(result.Rescued),
		grouped(result.Dead), ifAny("filtered", result.Filtered), ifAny("tombstones", result.Tombstones))
	if result.Dead > 0 {
		fmt.Fprintf(w, "Dead letters are in topic %s.\n", result.DeadTopic)
	}
	_, err := fmt.Fprintf(w, "Replaced %s in %s with %s in %s, in %.1fs.\n", count(result.Plan.Rows, "row"), count(result.Plan.Files, "file"),
		count(result.Landed, "row"), count(result.Files, "file"), elapsed.Seconds())
	return err
}

// ifAny continues a list of counts with one that is usually zero.
func ifAny(name string, n int64) string {
	if n == 0 {
		return ""
	}
	return ", " + name + " " + grouped(n)
}

func partitionOf(r connect.Range) sdk.Partition {
	return sdk.Partition{Topic: r.Topic, Index: r.Partition}
}

func byPartition(ranges []connect.Range) map[sdk.Partition][]connect.Range {
	sorted := map[sdk.Partition][]connect.Range{}
	for _, r := range ranges {
		sorted[partitionOf(r)] = append(sorted[partitionOf(r)], r)
	}
	return sorted
}

// spans writes one partition's ranges, each by its first and last offset.
func spans(ranges []connect.Range) string {
	var words []string
	for _, r := range ranges {
		if r.From != r.To {
			words = append(words, fmt.Sprintf("%d to %d", r.From, r.To-1))
		}
	}
	switch {
	case len(words) == 0:
		return "none"
	case len(words) > maxSpans:
		return fmt.Sprintf("%s within %d to %d", count(len(words), "range"), ranges[0].From, ranges[len(ranges)-1].To-1)
	}
	return strings.Join(words, ", ")
}
