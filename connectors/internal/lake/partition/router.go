package partition

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/jsonscan"
)

// Router finds the folders of one task's records.
type Router struct {
	scheme *Scheme
	warn   func(cause, fix string)
	warned [problems]bool

	// folder starts with timeSize bytes that name the period of hour.
	folder   []byte
	timeSize int
	hour     int64
	wall     int64

	// seen holds, for each field, the types of the values that have named folders.
	seen []map[string]bool
}

// hour counts wall-clock hours from the year 1, and these are the exceptions.
const (
	noHourYet   = math.MinInt64
	defaultHour = -1
)

// problem is a reason why a record has no time.
type problem int

const (
	noProblem problem = iota
	timeMissing
	unitMissing
	timeOutOfRange
	timeUnreadable
	problems
)

// NewRouter returns a router that calls warn the first time that it meets each
// kind of event time that it cannot read.
func (s *Scheme) NewRouter(warn func(cause, fix string)) *Router {
	r := &Router{scheme: s, warn: warn, hour: noHourYet}
	for range s.Fields {
		r.seen = append(r.seen, map[string]bool{})
	}
	return r
}

// Folder returns a record's folder, which is empty or ends with a slash, and is
// valid until the next call. It marks for rescue each partition value that the
// name does not preserve. It does not allocate.
func (r *Router) Folder(record *column.Record, logTime time.Time) []byte {
	if r.scheme.By != "" {
		r.setTime(record, logTime)
	}
	r.folder = r.folder[:r.timeSize]
	for i, path := range r.scheme.Fields {
		r.appendField(i, path[len(path)-1], record.Lookup(path))
	}
	return r.folder
}

// Wall returns the event time of the latest record, in seconds from 1970 on the
// table's wall clock, or 0 if it had none.
func (r *Router) Wall() int64 { return r.wall }

func (r *Router) setTime(record *column.Record, logTime time.Time) {
	wall, problem := r.wallTime(record, logTime)
	if problem == noProblem && (wall < firstSecond || wall > lastSecond) {
		problem = timeOutOfRange
	}
	hour := (wall - firstSecond) / secondsPerHour
	if problem != noProblem {
		hour, wall = defaultHour, 0
		r.report(problem)
	}
	if r.wall = wall; hour == r.hour {
		return
	}
	r.hour, r.folder = hour, r.folder[:0]
	if hour == defaultHour {
		for _, name := range r.scheme.timeColumns {
			r.folder = append(append(r.folder, name...), "="+Default+"/"...)
		}
	} else {
		r.folder = time.Unix(wall, 0).UTC().AppendFormat(r.folder, r.scheme.timeLayout)
	}
	r.timeSize = len(r.folder)
}

func (r *Router) wallTime(record *column.Record, logTime time.Time) (int64, problem) {
	s := r.scheme
	if s.Time == nil {
		if logTime.Unix() < 0 { // The log's word for none is -1.
			return 0, timeMissing
		}
		return wallClock(logTime.Unix(), s.zone), noProblem
	}
	value := record.Lookup(s.Time)
	if value.Kind() == jsonscan.Null {
		return 0, timeMissing
	}
	text := value.Text()
	if wall, ok := parseText(text, s.zone); ok {
		return wall, noProblem
	}
	switch {
	case value.Kind() != jsonscan.Number && !isDecimal(text):
		return 0, timeUnreadable
	case s.unitsPerSecond == 0:
		return 0, unitMissing
	}
	second, ok := parseNumber(text, s.unitsPerSecond)
	if !ok {
		return 0, timeOutOfRange
	}
	return wallClock(second, s.zone), noProblem
}

func (r *Router) report(p problem) {
	if r.warned[p] {
		return
	}
	r.warned[p] = true
	switch field := r.scheme.Time; {
	case field == nil:
		r.warn("the log has no usable timestamp for a record", "set partition.time to a field that holds the time")
	case p == timeMissing:
		r.warn(fmt.Sprintf("a record has no %s", field), "check that partition.time names the right field")
	case p == unitMissing:
		r.warn(fmt.Sprintf("%s is a number", field), "set partition.unit to s, ms or us")
	case p == timeOutOfRange:
		r.warn(fmt.Sprintf("%s is outside the years 1 to 9999", field), "check partition.unit")
	default:
		r.warn(fmt.Sprintf("%s is not a time", field), "send a time such as 2026-01-01T09:30:00Z, or a number with partition.unit")
	}
}

func (r *Router) appendField(i int, name string, value column.Value) {
	start := len(r.folder)
	r.folder = append(append(r.folder, name...), '=')
	valueStart := len(r.folder)
	limit := min(maxComponent, maxFieldsPath/len(r.scheme.Fields))

	text := value.Text()
	kind := typeOf(value.Kind(), text)
	fits := kind != "" && len(text) > 0 && len(text) < limit && string(text) != Default
	if fits {
		r.folder = appendEscaped(r.folder, text)
		fits = len(r.folder)-start <= limit
	}
	switch {
	case !fits:
		r.folder = append(r.folder[:valueStart], Default...)
		if value.Kind() != jsonscan.Null {
			value.Rescue()
		}
	case !r.seen[i][kind]:
		r.seen[i][kind] = true
	}
	r.folder = append(r.folder, '/')
}

// typeOf names the type that reads a value back from a folder's name without
// loss. It is empty for a value that cannot name a folder.
func typeOf(kind jsonscan.Kind, text []byte) string {
	const maxInt64 = "9223372036854775807"
	switch kind {
	case jsonscan.String:
		return "string"
	case jsonscan.Bool:
		return "boolean"
	case jsonscan.Number:
		if bytes.ContainsAny(text, ".eE") {
			return "double"
		}
		if n := bytes.TrimPrefix(text, []byte("-")); len(n) < len(maxInt64) || len(n) == len(maxInt64) && string(n) <= maxInt64 {
			return "int64"
		}
		return "string"
	default:
		return ""
	}
}

// Types returns, for each partition column that comes from a field, the types
// of the values that have named its folders so far.
func (r *Router) Types() map[string][]string {
	types := map[string][]string{}
	for i, name := range r.scheme.Columns()[len(r.scheme.timeColumns):] {
		if len(r.seen[i]) > 0 {
			types[name] = slices.Sorted(maps.Keys(r.seen[i]))
		}
	}
	return types
}
