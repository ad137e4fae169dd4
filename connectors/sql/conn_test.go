//go:build integration

package sql

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/test/testdb"
)

func TestValuesAreExact(t *testing.T) {
	each(t, func(r *rig) {
		cases := []struct{ kind, literal, want string }{
			{r.Either("timestamptz", "timestamp(3)"), "'2026-03-29 02:30:00.123+05:30'", `"2026-03-28T21:00:00.123Z"`},
			{r.Either("timestamp", "datetime"), "'2026-03-29 02:30:00'", `"2026-03-29T02:30:00"`},
			{"date", "'2026-02-01'", `"2026-02-01"`},
			{"decimal(30,10)", "12345678901234567890.0123456789", `"12345678901234567890.0123456789"`},
			{r.Either("bigint", "bigint unsigned"), r.Either("-1", "18446744073709551615"), r.Either("-1", "18446744073709551615")},
			{r.Either("int", "int(5) zerofill"), "42", "42"},
			{"double precision", "0.30000000000000004", "0.30000000000000004"},
			{"double precision", "2", "2.0"},
			{"boolean", "true", r.Either("true", "1")},
			{r.Either("int[]", "bit(12)"), r.Either("'{1,NULL}'", "b'100000001'"), r.Either("[1,null]", "257")},
			{"json", `'{"a": [1, null]}'`, `{"a": [1, null]}`},
			{r.Either("bytea", "blob"), r.Either(`'\x00ff10'`, "x'00ff10'"), `"AP8Q"`},
			{r.Either("bytea", "varbinary(4)"), "''", `""`},
			{"text", "'é\"😀'", `"é\"😀"`},
			{r.Either("text", "varchar(9) CHARACTER SET latin1"), "'é'", `"é"`},
			{"text", "''", `""`},
			{"text", "NULL", `null`},
		}
		var columns, literals, fields []string
		for i, c := range cases {
			columns, literals = append(columns, fmt.Sprintf("c%d %s", i, c.kind)), append(literals, c.literal)
			fields = append(fields, fmt.Sprintf(`"c%d":%s`, i, c.want))
		}
		r.Table, r.Timestamp = r.Either(`"Order"`, "`Order`"), "C0"
		r.Run(fmt.Sprintf("CREATE TABLE %s (%s); INSERT INTO %[1]s VALUES (%[3]s)", r.Table, strings.Join(columns, ", "), strings.Join(literals, ", ")))
		r.Read(testdb.All)
		if got, want := strings.Join(r.Values(), "\n"), "{"+strings.Join(fields, ",")+"}"; got != want {
			r.t.Errorf("got  %s\nwant %s", got, want)
		}
	}, byTime)
}

func TestMistakesAreNamed(t *testing.T) {
	each(t, func(r *rig) {
		r.Run(insertSQL(now, 1))
		sound := r.options
		for want, mistake := range map[string]func(){
			"no column idd; set increasing to one of id, at, v": func() { r.Increasing = "idd" },
			"column v is not an integer":                        func() { r.Increasing = "v" },
			"column v is not a date with a time":                func() { r.Timestamp = "v" },
			"missing.*does ?n.t exist":                          func() { r.Table = "missing" },
			"(?i)two columns are named v|duplicate column":      func() { r.Table, r.Query = "", "SELECT id, v, v FROM t" },
			`column .id. holds "1.5"`:                           func() { r.Table, r.Query = "", "SELECT id + 0.5 AS id FROM t" },
			"check the user, password and database":             func() { r.URL += "_missing" },
		} {
			r.options, r.Position = sound, nil
			mistake()
			r.WantRefusal(want)
		}
	}, byID)
}

func TestAWrongPasswordIsNotShown(t *testing.T) {
	each(t, func(r *rig) {
		u := r.DB.URL
		u.User = url.UserPassword(u.User.Username(), "hunter2/@")
		r.URL = u.String()
		if r.WantRefusal("check the user, password"); strings.Contains(r.Try(testdb.All).Error(), "hunter2") {
			r.t.Error(r.Try(testdb.All))
		}
	}, byID)
}

func TestReadingStopsBeforeARowThatIsTooLarge(t *testing.T) {
	each(t, func(r *rig) {
		r.Run(`INSERT INTO t (v) VALUES ('a'), (repeat('b', 2000)), ('c')`)
		r.MaxRecordBytes = 1000
		if tooLarge, ok := errors.AsType[*sdk.RecordTooLargeError](r.Try(testdb.All)); !ok || tooLarge.Where != "the row whose id is 2" {
			r.t.Fatalf("got %v", tooLarge)
		}
		r.MaxRecordBytes = 3000
		r.wantTable()
	}, byID, byBoth)
}

func TestACutConnectionOrARebuiltTableIsNeitherFinalNorTheEnd(t *testing.T) {
	each(t, func(r *rig) {
		wantPassing := func(err error) {
			r.t.Helper()
			if err == nil || sdk.IsPermanent(err) || errors.Is(err, io.EOF) {
				r.t.Errorf("got %v", err)
			}
		}
		r.Run(insertSQL(now, numbers(1, 20, 1)...))
		reader, err := r.TryOpen(false)
		check(r.t, err)
		check(r.t, r.Take(reader, 3))
		for _, id := range r.Column(r.Either(
			`SELECT pid FROM pg_stat_activity WHERE application_name = 'logchute' AND datname = current_database()`,
			`SELECT id FROM performance_schema.processlist WHERE db = database() AND id <> connection_id()`)) {
			r.Run(fmt.Sprintf(r.Either("SELECT pg_terminate_backend(%s)", "KILL %s"), id))
		}
		wantPassing(r.Take(reader, testdb.All))
		check(r.t, reader.Close())

		r.Run(`ALTER TABLE t RENAME TO rebuilding`)
		wantPassing(r.Try(testdb.All))
		r.Run(`ALTER TABLE rebuilding RENAME TO t`)
		r.wantTable()
	}, byID)
}
