package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/logchute/logchute/connectors/internal/lake/partition"
	"github.com/logchute/logchute/plugins/sdk"
)

// SuccessMark is the empty file that tells readers that a period is complete.
const SuccessMark = "_SUCCESS"

// periods tracks the table's folders of time, such as "dt=2026-01-01/hour=09/".
type periods struct {
	// Open holds, in order, those that have gained files since they were marked.
	Open []string `json:"open,omitempty"`
	// Complete is the latest that has been marked.
	Complete string              `json:"complete,omitempty"`
	Clocks   map[Partition]clock `json:"clocks,omitempty"`
}

// clock is how far a partition has come in event time, and when it last landed
// a row that had one.
type clock struct {
	EventTime int64     `json:"event_time"`
	At        time.Time `json:"at"`
}

// period returns the period of a file, or "" if it is in none.
func (l Layout) period(path string) string {
	depth := 1
	switch l.By {
	case "":
		return ""
	case "hour":
		depth = 2
	}
	folders := strings.SplitAfterN(path, "/", depth+1)
	if len(folders) <= depth || strings.Contains(folders[0], partition.Default) {
		return ""
	}
	return strings.Join(folders[:depth], "")
}

func (p *periods) apply(e entry, layout Layout) {
	for _, file := range e.files() {
		p.open(layout.period(file.Path))
	}
	if e.Replace != nil && e.Replace.Reopen != nil {
		p.Complete = e.Replace.Reopen.Complete
		for _, period := range e.Replace.Reopen.Periods {
			p.open(period)
		}
	}
	if marked := e.completes(); len(marked) > 0 {
		p.Complete = max(p.Complete, slices.Max(marked))
		p.Open = slices.DeleteFunc(p.Open, func(period string) bool { return period <= slices.Max(marked) })
	}
	if e.Replace != nil {
		// What was dropped has yet to land again.
		maps.DeleteFunc(p.Clocks, func(partition Partition, _ clock) bool { _, rewound := e.Replace.Rewind[partition]; return rewound })
	}
	if e.Commit == nil {
		return
	}
	for _, r := range e.Commit.Ranges {
		if r.EventTime > 0 {
			if p.Clocks == nil {
				p.Clocks = map[Partition]clock{}
			}
			p.Clocks[r.Partition] = clock{EventTime: max(p.Clocks[r.Partition].EventTime, r.EventTime), At: e.Time}
		}
	}
}

func (p *periods) open(period string) {
	if i, found := slices.BinarySearch(p.Open, period); period != "" && !found {
		p.Open = slices.Insert(p.Open, i, period)
	}
}

// markedSince returns the periods of commits' files that are later than complete,
// and marked.
func (s *state) markedSince(complete string, commits []Landed) []string {
	marked := map[string]bool{}
	for _, commit := range commits {
		for _, file := range commit.Files {
			if period := s.Layout.period(file.Path); period > complete && period <= s.Periods.Complete {
				marked[period] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(marked))
}

func (p *periods) latest() (eventTime int64) {
	for _, c := range p.Clocks {
		eventTime = max(eventTime, c.EventTime)
	}
	return eventTime
}

// passed returns the open periods that an event time has left behind.
func (p *periods) passed(scheme *partition.Scheme, eventTime int64) []string {
	if eventTime == 0 {
		return nil
	}
	count, _ := slices.BinarySearch(p.Open, scheme.Period(eventTime-int64(scheme.Lateness/time.Second)))
	return slices.Clone(p.Open[:count])
}

// watermark returns the event time that every partition has reached, the idle
// ones aside, or 0. A partition is idle when all of it has landed and it has
// been quiet for a while. When all are, the table is as far on as its latest
// row, and no further: silence may be a source that is down.
func (s *state) watermark(ends map[sdk.Partition]sdk.Position, quietSince time.Time) int64 {
	watermark := s.Periods.latest()
	for p, end := range ends {
		at, clock := s.Positions[Partition(p)], s.Periods.Clocks[Partition(p)]
		landed := end.Offset == 0 || at.TopicID == end.TopicID && at.Offset >= end.Offset
		if !landed || clock.At.After(quietSince) {
			watermark = min(watermark, clock.EventTime)
		}
	}
	return watermark
}

// sighting is where the log ended when the table had reached an event time. A busy
// partition whose records are all filtered is never at the log's end, but it does
// pass an earlier one, and so was idle up to that event time.
type sighting struct {
	ends      map[sdk.Partition]sdk.Position
	eventTime int64
}

func (s *state) watermarkAt(seen sighting, quietSince time.Time) int64 {
	return min(seen.eventTime, s.watermark(seen.ends, quietSince))
}

var errNothingToMark = errors.New("no period is complete")

// Complete marks the periods that every partition has left behind. It calls
// ends, for the log's, only if some partition has left one.
func (w *Writer) Complete(ctx context.Context, scheme *partition.Scheme, ends func() (map[sdk.Partition]sdk.Position, error)) error {
	if len(w.state.Periods.passed(scheme, w.state.Periods.latest())) == 0 {
		return nil
	}
	log, err := ends()
	if err != nil {
		return err
	}
	earlier, quietSince := w.sighted, time.Now().Add(-scheme.Idle)
	if w.state.watermarkAt(earlier, quietSince) == earlier.eventTime {
		w.sighted = sighting{ends: log, eventTime: w.state.Periods.latest()}
	}
	propose := func() (entry, error) {
		complete := w.state.Periods.passed(scheme, max(w.state.watermark(log, quietSince), w.state.watermarkAt(earlier, quietSince)))
		if len(complete) == 0 {
			return entry{}, errNothingToMark
		}
		return entry{Commit: &Commit{Writer: w.id, Ranges: []Range{}, Complete: complete}}, nil
	}
	e, err := propose() // Finding nothing here spares the store a reading.
	if err == nil {
		e, err = w.append(ctx, propose)
	}
	if _, invalid := errors.AsType[invalidError](err); invalid {
		return fmt.Errorf("%w: %w", sdk.ErrConflict, err)
	} else if errors.Is(err, errNothingToMark) {
		return nil
	} else if err != nil {
		return err
	}
	return w.settle(ctx, e.Number)
}

// Late counts the rows of files that are for periods already marked complete.
func (w *Writer) Late(files []File) (rows int64) {
	for _, file := range files {
		if period := w.state.Layout.period(file.Path); period != "" && period <= w.state.Periods.Complete {
			rows += file.Rows
		}
	}
	return rows
}

func successMarks(periods []string) []string {
	paths := make([]string, len(periods))
	for i, period := range periods {
		paths[i] = period + SuccessMark
	}
	return paths
}
