//go:build integration

package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/plugins/sdktest"
	"github.com/logchute/logchute/test/testdb"
)

func TestTheSourceConforms(t *testing.T) {
	sdktest.TestSource(t, Connector(), func(t *testing.T) sdktest.Upstream {
		db := testdb.Postgres(t)
		db.Run("CREATE TABLE t (id serial PRIMARY KEY, text text)")
		return sdktest.Upstream{
			Options: sdktest.Options{"url": db.URL.String(), "tables": "t", "slot": db.Name},
			Invalid: []sdktest.Options{{"url": "mysql://localhost/db"}, {"slot": "My-Slot"}, {"tables": "public.*"}, {"tables": []string{}}},
			Feed: func(ctx context.Context, texts []string) error {
				_, err := db.ExecContext(ctx, "INSERT INTO t (text) SELECT unnest($1::text[])", texts)
				return err
			},
		}
	})
}

func TestEachOperationIsARecord(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE unwatched (id int); INSERT INTO t VALUES (1, 'a')`, "t")
	r.want(`{"op":"read","table":"public.t","after":{"id":1,"v":"a"}}`)
	r.Run(`BEGIN; INSERT INTO t VALUES (9, 'never'); ROLLBACK`)
	r.Run(`INSERT INTO t VALUES (2, NULL); INSERT INTO unwatched VALUES (1); UPDATE t SET v = '' WHERE id = 2;
		UPDATE t SET id = 3 WHERE id = 2; DELETE FROM t WHERE id = 1; TRUNCATE t, unwatched`)
	r.want(
		`{"op":"insert","table":"public.t","after":{"id":2,"v":null}}`,
		`{"op":"update","table":"public.t","after":{"id":2,"v":""}}`,
		`{"op":"update","table":"public.t","before":{"id":2},"after":{"id":3,"v":""}}`,
		`{"op":"delete","table":"public.t","before":{"id":1}}`,
		`{"op":"truncate","table":"public.t"}`,
	)
	var keys []string
	for _, record := range r.Records {
		keys = append(keys, strings.TrimPrefix(string(record.Key), "public.t"))
	}
	if got, want := strings.Join(keys, " "), `{"id":1} {"id":2} {"id":2} {"id":3} {"id":1} `; got != want {
		t.Errorf("the keys end in %s; want %s", got, want)
	}
	r.wantReplica("t", true, "id")
}

func TestValuesAreExactAndAlikeInCopyAndStream(t *testing.T) {
	cases := []struct{ kind, literal, want string }{
		{"bigint", "-9223372036854775808", `-9223372036854775808`},
		{"numeric", "12345678901234567890.12345678901234567890", `"12345678901234567890.12345678901234567890"`},
		{"numeric(6,2)", "NaN", `"NaN"`},
		{"float8", "0.30000000000000004", `0.30000000000000004`},
		{"float8", "2", `2.0`},
		{"float4", "1e30", `1e+30`},
		{"float8", "-Infinity", `"-Infinity"`},
		{"boolean", "no", `false`},
		{"text", "é\"\\\n😀", `"é\"\\\n😀"`},
		{"bytea", `\x00ff10`, `"AP8Q"`},
		{"bytea", ``, `""`},
		{"timestamptz", "2026-03-29 02:30:00.123456+05:30", `"2026-03-28T21:00:00.123456Z"`},
		{"timestamptz", "infinity", `"infinity"`},
		{"timestamptz", "0044-03-15 12:00+00 BC", `"0044-03-15 12:00:00+00 BC"`},
		{"timestamp", "2026-03-29 02:30", `"2026-03-29T02:30:00"`},
		{"date", "2026-02-01", `"2026-02-01"`},
		{"timetz", "09:30+01", `"09:30:00+01"`},
		{"interval", "1 day 90 minutes", `"P1DT1H30M"`},
		{"json", "{\"a\":\n1.10, \"n\": 18446744073709551616}", `{"a": 1.10, "n": 18446744073709551616}`},
		{"jsonb", `["x", null]`, `["x", null]`},
		{"int[]", "{{1,2},{NULL,4}}", `[[1,2],[null,4]]`},
		{"int[]", "[0:1]={7,8}", `[7,8]`},
		{"text[]", `{"a,b","NULL",NULL,"","q\"\\{"}`, `["a,b","NULL",null,"","q\"\\{"]`},
		{"numeric[]", "{}", `[]`},
		{"bytea[]", `{"\\x01"}`, `["AQ=="]`},
		{"jsonb[]", `{"{\"a\": 1}"}`, `[{"a": 1}]`},
		{"timestamptz[]", `{"2026-01-01 01:00+01"}`, `["2026-01-01T00:00:00Z"]`},
		{"box[]", "{(1,1),(0,0);(2,2),(0,0)}", `["(1,1),(0,0)","(2,2),(0,0)"]`},
		{"mood[]", "{sad}", `["sad"]`},
		{"positive[]", "{5}", `[5]`},
		{"point", "(1,2)", `"(1,2)"`},
		{"int4range", "[1,5]", `"[1,6)"`},
	}
	var columns, literals, fields []string
	for i, c := range cases {
		columns, literals = append(columns, fmt.Sprintf("c%d %s", i, c.kind)), append(literals, quoteLiteral(c.literal))
		fields = append(fields, fmt.Sprintf(`"c%d":%s`, i, c.want))
	}
	insert := "INSERT INTO t VALUES (" + strings.Join(literals, ", ") + ")"
	r := newRig(t, `CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
		CREATE TABLE t (`+strings.Join(columns, ", ")+`, doubled numeric GENERATED ALWAYS AS (c1 * 2) STORED);
		ALTER TABLE t REPLICA IDENTITY FULL; `+insert, "t")
	for _, setting := range []string{"TimeZone = 'Asia/Tokyo'", "DateStyle = 'German'", "bytea_output = 'escape'", "extra_float_digits = -3"} {
		r.Run("ALTER DATABASE " + r.Name + " SET " + setting)
	}
	after := `","table":"public.t","after":{` + strings.Join(fields, ",") + `}}`
	r.want(`{"op":"read` + after)
	r.Run(insert)
	r.want(`{"op":"insert` + after)
}

func TestColumnsComeAndGo(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, old text)`, "t")
	r.want()
	r.Run(`INSERT INTO t VALUES (1, 'a'); ALTER TABLE t ADD tags text[]; INSERT INTO t VALUES (2, 'b', '{x}');
		ALTER TABLE t DROP old; INSERT INTO t VALUES (3, NULL)`)
	r.want(
		`{"op":"insert","table":"public.t","after":{"id":1,"old":"a"}}`,
		`{"op":"insert","table":"public.t","after":{"id":2,"old":"b","tags":["x"]}}`,
		`{"op":"insert","table":"public.t","after":{"id":3,"tags":null}}`,
	)
}

// noise is SQL for 100 KB that the server cannot compress into a row.
const noise = `(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 3200) g)`

func TestAnUntouchedToastedValueIsMarkedOrGiven(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, n int, body text, doc jsonb, nothing text);
		INSERT INTO t VALUES (1, 0, `+noise+`, to_jsonb(`+noise+`))`, "t")
	r.read(testdb.All)
	r.Run(`UPDATE t SET n = 1`)
	r.want(`{"op":"update","table":"public.t","after":{"id":1,"n":1,"body":"__unchanged__","nothing":null},"unchanged":["body","doc"]}`)
	r.wantReplica("t", true, "id")

	r.Run(`ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET n = 2`)
	row := fmt.Sprintf(`,"body":%q,"doc":%[1]q,"nothing":null}`, r.Value("SELECT body FROM t"))
	r.want(`{"op":"update","table":"public.t","before":{"id":1,"n":1` + row + `,"after":{"id":1,"n":2` + row + `}`)
	if key := string(r.Records[2].Key); key != `public.t{"id":1}` {
		t.Errorf("under a full identity the key is %.100s", key)
	}
}

func TestPartitionsAreTheirTableAndHeirsAreNot(t *testing.T) {
	r := newRig(t, `CREATE SCHEMA "A b"; CREATE TABLE "A b"."T""" ("I d" int PRIMARY KEY) PARTITION BY RANGE ("I d");
		CREATE TABLE low PARTITION OF "A b"."T""" FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF "A b"."T""" DEFAULT;
		CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent);
		INSERT INTO high VALUES (11); INSERT INTO low VALUES (1); INSERT INTO heir VALUES (1)`, `"A b"."T"""`, "parent")
	r.Publication = `It's "mine"`
	r.want(`{"op":"read","table":"A b.T\"","after":{"I d":1}}`, `{"op":"read","table":"A b.T\"","after":{"I d":11}}`)
	r.Run(`INSERT INTO low VALUES (2); UPDATE heir SET id = 2`)
	r.want(`{"op":"insert","table":"A b.T\"","after":{"I d":2}}`)
}

func TestAPublicationsFiltersHoldForTheCopyToo(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, v text, secret text); CREATE TABLE other (id int PRIMARY KEY);
		CREATE PUBLICATION few FOR TABLE t (id, v) WHERE (id > 1), other; INSERT INTO t VALUES (1, 'a', 's'), (2, 'b', 's')`, "t")
	r.Publication = "few"
	r.want(`{"op":"read","table":"public.t","after":{"id":2,"v":"b"}}`)
	r.Run(`INSERT INTO t VALUES (0, 'c', 's'), (3, 'd', 's'); INSERT INTO other VALUES (1)`)
	r.want(`{"op":"insert","table":"public.t","after":{"id":3,"v":"d"}}`)
}

func TestWithNoSnapshotOnlyChangesAreRead(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)`, "t")
	r.Snapshot = false
	r.want()
	r.Run(`SET LOCAL synchronous_commit = off; INSERT INTO t VALUES (2)`)
	r.want(`{"op":"insert","table":"public.t","after":{"id":2}}`)
}

func TestReadingStopsBeforeARecordThatIsTooLarge(t *testing.T) {
	const insert = `INSERT INTO t (v) VALUES ('a'), (repeat('b', 5000)), ('c')`
	r := newRig(t, `CREATE TABLE t (id serial PRIMARY KEY, v text); `+insert, "t")
	for _, want := range []string{`the read of public.t{"id":2} at`, `the insert of public.t{"id":5} at`} {
		r.MaxRecordBytes = 1000
		if tooLarge, ok := errors.AsType[*sdk.RecordTooLargeError](r.Try(testdb.All)); !ok || !strings.HasPrefix(tooLarge.Where, want) {
			t.Fatalf("got %v; want %s", tooLarge, want)
		}
		r.MaxRecordBytes = 10_000
		r.read(testdb.All)
		r.wantReplica("t", true, "id")
		r.Run(insert)
	}
}
