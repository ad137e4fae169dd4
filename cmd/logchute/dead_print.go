package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/connect"
)

// shownBytes is how much of a letter's value a list shows.
const shownBytes = 200

func titleOf(kind, connector string) string {
	return strings.ToUpper(kind[:1]) + kind[1:] + " " + connector
}

func printDeadList(w io.Writer, list connect.DeadList, page connect.DeadConfig) error {
	letters, settled := "no dead letters", ""
	if list.Outstanding > 0 {
		letters = count(list.Outstanding, "dead letter") + " in topic " + list.DeadTopic
	}
	if list.Settled > 0 {
		settled = ", and " + grouped(list.Settled) + " settled"
	}
	if _, err := fmt.Fprintf(w, "%s has %s%s.\n", titleOf(list.Kind, list.Connector), letters, settled); err != nil {
		return err
	}
	if err := printReasons(w, list.Reasons); err != nil {
		return err
	}
	for _, letter := range list.Letters {
		value := letter.Value
		if letter.ValueBytes != nil {
			value = string(letter.ValueBytes)
		}
		cut := ""
		if len(value) < letter.Size {
			cut = "… (" + roughSize(int64(letter.Size)) + ")"
		}
		fmt.Fprintf(w, "\n%s  %s  %s\n  reason  %s\n  value   %s%s\n",
			inert(letter.Origin), letter.Time.Format(time.RFC3339), letter.State, inert(letter.Reason), inert(value), cut)
	}
	total := list.Outstanding
	if page.All {
		total += list.Settled
	}
	if shown := int64(len(list.Letters)); shown < total {
		fmt.Fprintf(w, "\nListed %s of %s; --limit and --skip choose others.\n", grouped(shown), grouped(total))
	}
	return nil
}

func printReasons(w io.Writer, reasons []connect.DeadReason) error {
	if len(reasons) == 0 {
		return nil
	}
	rows := [][]any{{"LETTERS", "REASON"}}
	for _, reason := range reasons {
		rows = append(rows, []any{grouped(reason.Letters), inert(reason.Reason)})
	}
	fmt.Fprintln(w)
	return printTable(w, rows)
}

// inert escapes what would break a line, or command a terminal.
func inert(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(quoted[1 : len(quoted)-1])
}

func printRetried(w io.Writer, result connect.RetryResult, dryRun bool, replay string) error {
	title, tried := titleOf(result.Kind, result.Connector), result.Written+result.Filtered+result.Failing
	if tried == 0 {
		fmt.Fprintf(w, "%s has no dead letters that can be retried.\n", title)
	} else {
		written, changed := "landed", ""
		if result.Kind == "source" {
			written = "sent to its topic"
		}
		if dryRun {
			changed = " This was a dry run: nothing was changed."
		}
		fmt.Fprintf(w, "%s: tried %s, %s %s%s, still dead %s.%s\n",
			title, count(tried, "letter"), written, grouped(result.Written), ifAny("filtered", result.Filtered), grouped(result.Failing), changed)
	}
	unsure := "the ledger cannot say what has landed since, and the log no longer has the records."
	if result.ReplayFrom != "" {
		unsure = "the ledger cannot say what has landed since. This lands each record once:\n  " + replay
	}
	for _, left := range [][2]string{
		{"uncommitted", "the sink has yet to commit that far, and may read it again."},
		{"unparsed", "input that the source could make no record of. Correct that, and feed it in again."},
		{"foreign", "written to the dead-letter topic by something other than this connector."},
		{"unsure", unsure},
	} {
		if n := result.Left[left[0]]; n > 0 {
			fmt.Fprintf(w, "Left %s: %s\n", count(n, left[0]+" letter"), left[1])
		}
	}
	return printReasons(w, result.Reasons)
}
