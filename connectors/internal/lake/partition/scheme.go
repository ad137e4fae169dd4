// Package partition chooses the folder of a table that a record lands in, and
// names it as Hive does: dt=2026-01-01/hour=09/country=de/. It does no I/O, and
// imports only package column and plugins/sdk.
package partition

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// maxComponent is the longest name that local file systems and HDFS take.
	maxComponent = 255
	// maxFieldsPath is shared among the fields' folders. It leaves room for the
	// table's own path within the 1,024 bytes that S3 and macOS allow. A path
	// that proved too long only after its commit could never be published.
	maxFieldsPath = 3 * maxComponent
	maxFields     = 8
	maxName       = 64
)

// Config is the `partition` option.
type Config struct {
	Time   sdk.FieldPath   `json:"time"`
	By     string          `json:"by"`
	Zone   string          `json:"zone"`
	Unit   string          `json:"unit"`
	Fields []sdk.FieldPath `json:"fields"`
	// Lateness and Idle say when a period is complete.
	Lateness time.Duration `json:"lateness"`
	Idle     time.Duration `json:"idle"`
}

// Option describes [Config].
func Option() sdk.Option {
	return sdk.Option{
		Name: "partition", Type: sdk.Object, Doc: "How records are divided among folders.",
		Options: []sdk.Option{
			{Name: "time", Type: sdk.Field, Doc: "The field that holds the event time. Without it, `by` uses the log's timestamp."},
			{Name: "by", Type: sdk.String, Choices: []string{"hour", "day", "month"}, Doc: "The period of a folder; day if only `time` is set."},
			{Name: "zone", Type: sdk.String, Doc: "The time zone of folder names, such as Europe/Berlin; UTC if not set."},
			{Name: "unit", Type: sdk.String, Choices: []string{"s", "ms", "us"}, Doc: "The unit of an event time that is a number, counted from 1970."},
			{Name: "fields", Type: sdk.Field, List: true, Doc: "Fields whose values name folders, below those of time."},
			{Name: "lateness", Type: sdk.Duration, Default: "10m", Doc: "How far event time must be past a period's end before it gets its _SUCCESS."},
			{Name: "idle", Type: sdk.Duration, Default: "1m", Doc: "How long a log partition must have had nothing new before _SUCCESS stops waiting for it."},
		},
	}
}

// Scheme is a checked [Config], with By and Zone filled in if it goes by time.
// It never changes, so tasks may share it.
type Scheme struct {
	Config
	zone *time.Location
	// unitsPerSecond is 0 if no unit was given.
	unitsPerSecond int64
	// timeColumns, and timeLayout for time.Format, are empty without By.
	timeColumns []string
	timeLayout  string
}

// NewScheme reports each mistake in c as an [*sdk.OptionError].
func NewScheme(c Config) (*Scheme, error) {
	var mistakes []error
	blame := func(err error, keys ...string) {
		if err != nil {
			mistakes = append(mistakes, &sdk.OptionError{Path: append([]string{"partition"}, keys...), Err: err})
		}
	}
	s := &Scheme{Config: c}
	blame(s.setPeriod(), "by")
	blame(s.setZone(), "zone")
	blame(s.setUnit(), "unit")
	if len(c.Fields) > maxFields {
		blame(fmt.Errorf("a table can be partitioned by at most %d fields", maxFields), "fields")
	}
	columns := s.Columns()
	for i := range c.Fields {
		at := len(s.timeColumns) + i
		blame(checkName(columns[at], columns[:at]), "fields", strconv.Itoa(i))
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	return s, nil
}

func (s *Scheme) setPeriod() error {
	if s.By == "" && s.Time != nil {
		s.By = "day"
	}
	switch s.By {
	case "":
	case "hour":
		s.timeColumns, s.timeLayout = []string{"dt", "hour"}, "dt=2006-01-02/hour=15/"
	case "day":
		s.timeColumns, s.timeLayout = []string{"dt"}, "dt=2006-01-02/"
	case "month":
		s.timeColumns, s.timeLayout = []string{"month"}, "month=2006-01/"
	default:
		return fmt.Errorf("%q is not hour, day or month", s.By)
	}
	return nil
}

func (s *Scheme) setZone() (err error) {
	if s.By == "" {
		if s.Zone != "" {
			return errors.New("a zone needs `time` or `by`")
		}
		return nil
	}
	s.Zone = cmp.Or(s.Zone, "UTC")
	// Local would differ from one worker to the next.
	if s.zone, err = time.LoadLocation(s.Zone); err != nil || s.Zone == "Local" {
		return fmt.Errorf("%q is not a time zone; use a name such as UTC or Europe/Berlin", s.Zone)
	}
	return nil
}

func (s *Scheme) setUnit() error {
	s.unitsPerSecond = map[string]int64{"s": 1, "ms": 1e3, "us": 1e6}[s.Unit]
	switch {
	case s.Unit != "" && s.unitsPerSecond == 0:
		return fmt.Errorf("%q is not s, ms or us", s.Unit)
	case s.Unit != "" && s.Time == nil:
		return errors.New("a unit needs `time`, the field that holds the number")
	}
	return nil
}

// Clash reports whether two names would share a column. A field that has a
// partition column's name lands as name_, so that one is taken too.
func Clash(a, b string) bool {
	return strings.EqualFold(strings.TrimRight(a, "_"), strings.TrimRight(b, "_"))
}

func checkName(name string, earlier []string) error {
	clash := slices.IndexFunc(earlier, func(other string) bool { return Clash(other, name) })
	switch {
	case name == "" || len(name) > maxName:
		return fmt.Errorf("a partition's name has 1 to %d bytes", maxName)
	case name[0] == '_' || name[0] == '.':
		return fmt.Errorf("%q cannot name a partition: Hive and Spark pass over folders that start with %q", name, name[:1])
	case slices.ContainsFunc([]byte(name), isSpecial):
		return fmt.Errorf("%q cannot name a partition: it has a character that folder names must escape", name)
	case clash >= 0:
		return fmt.Errorf("%q clashes with the partition column %q; leave one of them out", name, earlier[clash])
	}
	return nil
}

// Period returns the folder, with its slash, of the period that holds a time on
// the wall clock. Periods sort as their folders' names do.
func (s *Scheme) Period(wall int64) string { return time.Unix(wall, 0).UTC().Format(s.timeLayout) }

// Wall returns the seconds from 1970 that the table's wall clock shows at t.
func (s *Scheme) Wall(t time.Time) int64 { return wallClock(t.Unix(), s.zone) }

// Columns returns the columns that readers make from folder names, outermost
// first. A nested field goes by its last name.
func (s *Scheme) Columns() []string {
	columns := slices.Clone(s.timeColumns)
	for _, field := range s.Fields {
		columns = append(columns, field[len(field)-1])
	}
	return columns
}
