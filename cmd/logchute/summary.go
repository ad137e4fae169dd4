package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/logchute/logchute/connect"
)

// printSummary says what a run did.
func printSummary(w io.Writer, status connect.Status, elapsed time.Duration, asJSON bool) error {
	if asJSON {
		return printJSON(w, struct {
			connect.Status
			Seconds float64 `json:"seconds"`
		}{status, elapsed.Seconds()})
	}
	var rows [][]any
	outcome := "Done in"
	for _, source := range status.Sources {
		counts := fmt.Sprintf("read %s into topic %s", count(source.Read, "record"), source.Topic)
		if out := source.Filtered + source.Dead; out > 0 {
			counts = fmt.Sprintf("read %s, wrote %s to topic %s, filtered %s, dead %s",
				grouped(source.Read), grouped(source.Read-out), source.Topic, grouped(source.Filtered), grouped(source.Dead))
		}
		rows = append(rows, []any{"source", source.Name, counts})
		if source.Dead > 0 {
			rows = append(rows, []any{"", "", "dead letters are in topic " + source.DeadTopic})
		}
		if source.Error != "" {
			outcome = "Failed after"
		}
	}
	for _, sink := range status.Sinks {
		counts := fmt.Sprintf("read %s, landed %s, rescued %s, dead %s",
			grouped(sink.Read), grouped(sink.Landed), grouped(sink.Rescued), grouped(sink.Dead))
		if sink.Filtered > 0 {
			counts += ", filtered " + grouped(sink.Filtered)
		}
		if sink.Tombstones > 0 {
			counts += ", tombstones " + grouped(sink.Tombstones)
		}
		if sink.Late > 0 {
			counts += ", late " + grouped(sink.Late)
		}
		rows = append(rows, []any{"sink", sink.Name, counts})
		if sink.Location != "" {
			rows = append(rows, []any{"", "", fmt.Sprintf("%s in %s", count(sink.Files, "new file"), nearby(sink.Location))})
		}
		if sink.Dead > 0 {
			rows = append(rows, []any{"", "", "dead letters are in topic " + sink.DeadTopic})
		}
		if sink.Error != "" {
			outcome = "Failed after"
		}
	}
	if err := printTable(w, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "%s %.1fs.\n", outcome, elapsed.Seconds())
	return err
}

// nearby shortens a path that is under the working folder.
func nearby(location string) string {
	if here, err := os.Getwd(); err == nil {
		return strings.TrimPrefix(location, here+string(filepath.Separator))
	}
	return location
}
