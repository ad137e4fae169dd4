//go:build integration

package postgres

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/logchute/logchute/test/testdb"
)

// subject is a table whose key is made from a number.
type subject struct {
	name, schema string
	key          []string
	// value is SQL for the key of the number n.
	value string
}

func subjects() []subject {
	return []subject{
		{"ints", `(id int PRIMARY KEY, v int, body text)`, []string{"id"}, `n - 20`},
		{"texts", `(id text COLLATE "und-x-icu" PRIMARY KEY, v int, body text)`, []string{"id"}, `substr('aB_cD', n % 5 + 1, 1) || n`},
		{"pairs", `(a uuid, b float8, v int, body text, PRIMARY KEY (a, b))`, []string{"a", "b"}, `md5((n % 7)::text)::uuid, n + 0.5`},
		{"keyless", `(id int, v int, body text); ALTER TABLE keyless REPLICA IDENTITY FULL`, []string{"id"}, `n`},
	}
}

// write returns a statement that never fails, on rows whose numbers are below 60.
func (s subject) write(random *rand.Rand) string {
	key := "(" + strings.Join(s.key, ", ") + ")"
	of := func(n int) string { return fmt.Sprintf("(SELECT %s FROM (SELECT %d) numbers (n))", s.value, n) }
	one, other := of(random.IntN(60)), of(random.IntN(60))
	free := fmt.Sprintf("NOT EXISTS (SELECT FROM %s WHERE %s = %s)", s.name, key, other)
	switch n := random.IntN(200); {
	case n < 70:
		return fmt.Sprintf("INSERT INTO %s SELECT *, 0, repeat('x', %d) FROM %s made WHERE %s", s.name, n%2*3000, other, free)
	case n < 130:
		return fmt.Sprintf("UPDATE %s SET v = v + 1 WHERE %s = %s", s.name, key, one)
	case n < 165:
		return fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s = %[4]s AND %s", s.name, key, other, one, free)
	case n < 199:
		return fmt.Sprintf("DELETE FROM %s WHERE %s = %s", s.name, key, one)
	}
	return "TRUNCATE " + s.name
}

// interrupt stops reader after reader at a random record, with writes in between.
// With overshoot, some get further records into the log than their position says.
func interrupt(t *testing.T, s subject, overshoot bool) {
	seed, err := strconv.ParseUint(os.Getenv("LOGCHUTE_SEED"), 10, 64)
	if err != nil {
		seed = rand.Uint64()
	}
	t.Logf("LOGCHUTE_SEED=%d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	r := newRig(t, fmt.Sprintf(`CREATE TABLE %s %s; ALTER TABLE %[1]s ALTER body SET STORAGE EXTERNAL;
		INSERT INTO %[1]s SELECT %[3]s, 0, repeat('y', (n %% 9 / 8) * 3000) FROM generate_series(0, 59) n WHERE n %% 4 > 0`, s.name, s.schema, s.value), s.name)
	for range 12 {
		reader := r.Open(true)
		_ = r.Take(reader, random.IntN(16)) // If it fails, so does the last read.
		if overshoot {
			for range random.IntN(8) {
				batch, _ := reader.Read(t.Context())
				r.Records = append(r.Records, batch.Records...)
			}
		}
		check(t, reader.Close())
		for range random.IntN(4) {
			r.Run(s.write(random) + ";" + s.write(random) + ";" + s.write(random) + ";" + s.write(random))
		}
	}
	r.read(testdb.All)
	r.wantReplica(s.name, !overshoot, s.key...)
}

func TestResumingAtAnyRecordRepeatsAndSkipsNothing(t *testing.T) {
	for _, s := range subjects() {
		t.Run(s.name, func(t *testing.T) { t.Parallel(); interrupt(t, s, false) })
	}
}

func TestRecordsBeyondThePositionSpoilNothing(t *testing.T) {
	for _, s := range subjects() {
		t.Run(s.name, func(t *testing.T) { t.Parallel(); interrupt(t, s, true) })
	}
}

func TestRowsCopiedBeyondThePositionAreTakenBackOnceRemoved(t *testing.T) {
	for name, stored := range map[string]int{"no position": 0, "one within the copy": 1} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 5)`, "t")
			reader := r.Open(true)
			check(t, r.Take(reader, stored))
			for range 3 {
				batch, err := reader.Read(t.Context())
				check(t, err)
				r.Records = append(r.Records, batch.Records...)
			}
			check(t, reader.Close())
			r.Run(`DELETE FROM t WHERE id = 2; UPDATE t SET id = 9 WHERE id = 3`)
			r.read(testdb.All)
			r.wantReplica("t", false, "id")
		})
	}
}

func TestAResumedCopyFollowsOnlyTheRowsThatItHas(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (id int PRIMARY KEY);
		INSERT INTO t SELECT generate_series(10, 60, 10), 0`, "t", "u")
	r.read(3)
	r.Run(`UPDATE t SET v = 1 WHERE id IN (30, 40); INSERT INTO t VALUES (5, 0), (70, 0); INSERT INTO u VALUES (1);
		UPDATE t SET id = 80 WHERE id = 10; UPDATE t SET id = 15 WHERE id = 50; DELETE FROM t WHERE id = 60`)
	r.want(
		`{"op":"update","table":"public.t","after":{"id":30,"v":1}}`,
		`{"op":"insert","table":"public.t","after":{"id":5,"v":0}}`,
		`{"op":"delete","table":"public.t","before":{"id":10}}`,
		`{"op":"update","table":"public.t","before":{"id":50},"after":{"id":15,"v":0}}`,
		`{"op":"delete","table":"public.t","before":{"id":60}}`,
		`{"op":"read","table":"public.t","after":{"id":40,"v":1}}`,
		`{"op":"read","table":"public.t","after":{"id":70,"v":0}}`,
		`{"op":"read","table":"public.t","after":{"id":80,"v":0}}`,
		`{"op":"read","table":"public.u","after":{"id":1}}`,
	)
}

func TestACopyThatCannotGoOnStartsAgainWithATruncate(t *testing.T) {
	for name, meanwhile := range map[string]string{
		"the key is replaced":           `ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v)`,
		"the key is dropped":            `ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL`,
		"a large row moves behind it":   `UPDATE t SET id = 0 WHERE id = 3`,
		"the table is made anew":        `ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL); INSERT INTO t SELECT * FROM old WHERE id > 1`,
		"the identity changes and back": `CREATE UNIQUE INDEX i ON t (v); ALTER TABLE t REPLICA IDENTITY USING INDEX i; UPDATE t SET id = 9 WHERE id = 1; ALTER TABLE t REPLICA IDENTITY DEFAULT`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL, body text); INSERT INTO t SELECT n, -n, `+noise+` FROM generate_series(1, 4) n`, "t")
			r.read(2)
			r.Run(meanwhile)
			if got := r.read(testdb.All); got[0] != `{"op":"truncate","table":"public.t"}` {
				t.Errorf("it went on with %.100s", got[0])
			}
			r.wantReplica("t", true, "id")
		})
	}
}

func TestALargeTransactionResumesInItsMiddle(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY); CREATE PUBLICATION p FOR ALL TABLES`, "t")
	r.Publication = "p"
	r.want()
	commit := r.Hold(`INSERT INTO t VALUES (0); INSERT INTO other VALUES (0); INSERT INTO t SELECT generate_series(1, 2000)`)
	r.Run(`INSERT INTO t VALUES (-1)`)
	commit()
	for _, records := range []int{1, 1, 700, 1299, 1, testdb.All} {
		r.read(records)
	}
	r.wantReplica("t", true, "id")
}

func TestATableThatIsRewrittenUnderTheSnapshotIsStillCopied(t *testing.T) {
	r := newRig(t, `CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)`, "a", "b")
	reader := r.Open(true)
	r.Run(`ALTER TABLE b ALTER id TYPE bigint`)
	if err := r.Take(reader, testdb.All); err == nil || !strings.Contains(err.Error(), "copy table b: it was altered") {
		t.Errorf("got %v", err)
	}
	check(t, reader.Close())
	r.want(`{"op":"read","table":"public.b","after":{"id":1}}`)
}

func TestTablesAreAddedRemovedAndRespelled(t *testing.T) {
	r := newRig(t, `CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); INSERT INTO b VALUES (1)`, "a")
	r.want()
	r.Run(`INSERT INTO a VALUES (1)`)
	r.Tables = []string{"public.a", "b"}
	r.want(`{"op":"insert","table":"public.a","after":{"id":1}}`, `{"op":"read","table":"public.b","after":{"id":1}}`)

	r.Tables = []string{"a"}
	r.Run(`UPDATE b SET id = 2`)
	r.want()
	r.Tables = []string{"a", "b"}
	r.want(`{"op":"truncate","table":"public.b"}`, `{"op":"read","table":"public.b","after":{"id":2}}`)

	r.Run(`INSERT INTO b VALUES (3); DROP TABLE b; INSERT INTO a VALUES (2)`)
	r.want(`{"op":"insert","table":"public.b","after":{"id":3}}`, `{"op":"insert","table":"public.a","after":{"id":2}}`)
	if !strings.Contains(r.Logged.String(), "a table has been dropped") {
		t.Errorf("it logged only:\n%s", &r.Logged)
	}
}

func TestARunningReaderNoticesThatItsTableHasSlippedAway(t *testing.T) {
	for name, statements := range map[string]string{
		"dropped and made again": `DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (2)`,
		"unpublished for a time": `ALTER PUBLICATION p DROP TABLE t; UPDATE t SET id = 2; ALTER PUBLICATION p ADD TABLE t`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)`, "t")
			r.Publication = "p"
			r.read(testdb.All)
			reader := r.Open(false)
			r.Run(statements)
			if err := r.Take(reader, testdb.All); err == nil || !strings.Contains(err.Error(), "table t was replaced") {
				t.Errorf("got %v", err)
			}
			check(t, reader.Close())
			if got := r.read(testdb.All); !slices.Contains(got, `{"op":"read","table":"public.t","after":{"id":2}}`) {
				t.Errorf("got %q", got)
			}
			r.wantReplica("t", true, "id")
		})
	}
}
