package sql

import (
	"context"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/connectors/internal/database"
	"github.com/logchute/logchute/plugins/sdk"
)

// A timestamp with no zone can be this far ahead of UTC, or behind it.
const (
	eastmost = 14 * time.Hour
	westmost = 12 * time.Hour
)

// query is the table or query as it is now, and the SQL that polls it.
type query struct {
	from    string
	columns []database.Column
	// cells, time and id are expressions: for each column, and for a cursor's parts.
	// time is empty if the source has no timestamp.
	cells    []string
	time, id string
	// dated is a condition that time can be read.
	dated string
	// hashed is set if id is a hash of the row, and zoneless if time has no zone.
	hashed, zoneless bool
}

// describe learns the columns.
func (s *source) describe(ctx context.Context, c conn) (_ *query, err error) {
	q := &query{from: " FROM " + s.Table + " polled"}
	if s.Query != "" {
		q.from = " FROM (\n" + s.Query + "\n) polled" // It may end in a comment.
	}
	if q.columns, err = c.describe(ctx, "SELECT *"+q.from); err != nil {
		return nil, err
	}
	for _, column := range q.columns {
		cell := "polled." + c.quote(column.Name)
		if slices.Contains(q.cells, cell) {
			return nil, sdk.Permanent(fmt.Errorf("two columns are named %s; rename one with AS", column.Name))
		}
		q.cells = append(q.cells, cell)
	}
	if s.Timestamp != "" {
		i, err := q.find("timestamp", s.Timestamp, "a date with a time", database.Instant, database.LocalTime)
		if err != nil {
			return nil, err
		}
		q.time, q.zoneless = q.cells[i], q.columns[i].Kind == database.LocalTime
		q.dated = c.isDate(q.time)
	}
	if s.Increasing == "" {
		q.id, q.hashed = c.hash(q.cells), true
		return q, nil
	}
	i, err := q.find("increasing", s.Increasing, "an integer", database.Integer, database.Decimal)
	if err != nil {
		return nil, err
	}
	q.id = q.cells[i]
	return q, nil
}

// find returns the index of the column that a key of the pipeline file names.
func (q *query) find(key, name, kind string, kinds ...database.Kind) (int, error) {
	var names []string
	for _, column := range q.columns {
		names = append(names, column.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	}
	switch {
	case i < 0:
		return 0, sdk.Permanent(fmt.Errorf("there is no column %s; set %s to one of %s", name, key, strings.Join(names, ", ")))
	case !slices.Contains(kinds, q.columns[i].Kind):
		return 0, sdk.Permanent(fmt.Errorf("column %s is not %s; set %s to another, or convert it in a query", name, kind, key))
	}
	return i, nil
}

// shape is a digest of what the hash of a row is made from.
func (q *query) shape() uint64 {
	digest := fnv.New64a()
	for _, column := range q.columns {
		fmt.Fprintf(digest, "%q %d,", column.Name, column.Kind)
	}
	return digest.Sum64()
}

// present is the latest timestamp that a row can honestly have. Reading one from the
// future would take the floor with it, past all the rows to come. The extra second
// is for a column that rounds.
func (q *query) present() string {
	ahead := time.Second
	if q.zoneless {
		ahead += eastmost
	}
	return fmt.Sprintf("CURRENT_TIMESTAMP(6) + INTERVAL '%d' SECOND", ahead/time.Second)
}

// surveySQL asks for the time, and how far the rows go.
func (q *query) surveySQL() string {
	top := "SELECT max(" + q.id + ")" + q.from
	if q.time != "" { // With max and isDate together, MySQL would read the whole index.
		top = fmt.Sprintf("SELECT %s%s WHERE %[1]s BETWEEN %[3]s AND %[4]s AND %[5]s ORDER BY 1 DESC LIMIT 1",
			q.time, q.from, timeLiteral(earliest), q.present(), q.dated)
	}
	return "SELECT CURRENT_TIMESTAMP(6), (" + top + ")"
}

// straySQL looks for a row that no poll would find now.
func (q *query) straySQL() string {
	var stray []string
	if !q.hashed {
		stray = append(stray, q.id+" IS NULL")
	}
	if q.time != "" {
		before := " < "
		if !q.zoneless {
			before = " <= " // MySQL takes the earliest time for a timestamp's zero.
		}
		stray = append(stray, q.time+" IS NULL", q.time+before+timeLiteral(earliest), q.time+" > "+q.present())
	}
	return "SELECT 1" + q.from + " WHERE " + strings.Join(stray, " OR ") + " LIMIT 1"
}

// aheadSQL asks for the timestamp so many rows on.
func (q *query) aheadSQL(from, to cursor, rows int) string {
	return fmt.Sprintf("SELECT %s%s WHERE %[1]s > %[3]s AND %[1]s <= %[4]s AND %[5]s ORDER BY 1 LIMIT 1 OFFSET %[6]d",
		q.time, q.from, timeLiteral(from.Time), timeLiteral(to.Time), q.dated, rows)
}

// pageSQL selects rows in order, each followed by its cursor's parts. It starts at
// the first row that is like from, since SQL cannot count them off.
func (q *query) pageSQL(from, to cursor, limit int64) string {
	above := " >= "
	if from.Nth == math.MaxInt64 {
		above = " > "
	}
	parts, where := q.id, q.id+above+strconv.FormatInt(from.ID, 10)
	switch fromTime := timeLiteral(from.Time); {
	case q.time == "":
		where += " AND " + q.id + " <= " + strconv.FormatInt(to.ID, 10)
	case from == endOfTime(from.Time):
		where = q.time + " > " + fromTime
	default:
		where = fmt.Sprintf("%s >= %s AND (%[1]s > %[2]s OR %s)", q.time, fromTime, where)
	}
	if q.time != "" {
		parts, where = q.time+", "+q.id, where+" AND "+q.time+" <= "+timeLiteral(to.Time)+" AND "+q.dated
		if !q.hashed {
			where += " AND " + q.id + " IS NOT NULL"
		}
	}
	order := strconv.Itoa(len(q.cells) + 1)
	if q.time != "" {
		order += ", " + strconv.Itoa(len(q.cells)+2)
	}
	return fmt.Sprintf("SELECT %s, %s%s WHERE %s ORDER BY %s LIMIT %d", strings.Join(q.cells, ", "), parts, q.from, where, order, limit)
}

// cursorOf reads the end of a page's row. It leaves Nth to the caller.
func (q *query) cursorOf(row [][]byte) (c cursor, err error) {
	if q.time != "" {
		if c.Time, err = parseTime(row[len(row)-2]); err != nil {
			return c, unreadable(err, q.time, row[len(row)-2])
		}
	}
	c.ID, err = strconv.ParseInt(string(row[len(row)-1]), 10, 64)
	return c, unreadable(err, q.id, row[len(row)-1])
}

// endOf returns the place after every row that has a timestamp, or if there is none an id.
func (q *query) endOf(cell []byte) (cursor, error) {
	if q.time != "" {
		micros, err := parseTime(cell)
		return endOfTime(micros), unreadable(err, q.time, cell)
	}
	id, err := strconv.ParseInt(string(cell), 10, 64)
	return endOfID(id), unreadable(err, q.id, cell)
}

// unreadable explains the error of parsing a cell, if there is one.
func unreadable(err error, expression string, cell []byte) error {
	if err == nil {
		return nil
	}
	return sdk.Permanent(fmt.Errorf("column %s holds %q, and rows can be polled only by real times and 64-bit integers; correct that row, or leave it out with a query",
		strings.TrimPrefix(expression, "polled."), cell))
}
