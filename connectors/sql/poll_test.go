//go:build integration

package sql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdktest"
	"github.com/logchute/logchute/test/testdb"
)

func TestTheSourceConforms(t *testing.T) {
	for name, create := range map[string]func(testing.TB) *testdb.DB{"postgres": testdb.Postgres, "mysql": testdb.MySQL} {
		for _, m := range []mode{byID, byTime, byBoth} {
			t.Run(name+" by "+m.name, func(t *testing.T) {
				t.Parallel()
				db := create(t)
				sdktest.TestSource(t, Connector(), func(*testing.T) sdktest.Upstream {
					db.Run("DROP TABLE IF EXISTS t")
					createTable(db)
					return upstream(db, m)
				})
			})
		}
	}
}

func upstream(db *testdb.DB, m mode) sdktest.Upstream {
	return sdktest.Upstream{
		Options: sdktest.Options{"url": db.URL.String(), "table": "t", "increasing": m.increasing, "timestamp": m.timestamp, "every": "10ms"},
		Invalid: []sdktest.Options{
			{"url": "sqlite://a.db"},
			{"url": "mysql://db/shop?parseTime=true"},
			{"url": "mysql://db/shop?tls=maybe"},
			{"table": nil},
			{"query": "SELECT 1"},
			{"increasing": nil, "timestamp": nil},
			{"every": "0s"},
		},
		Feed: func(ctx context.Context, texts []string) error {
			for _, text := range texts { // One at a time, so that their timestamps put them in order.
				if _, err := db.ExecContext(ctx, "INSERT INTO t (v) VALUES ('"+text+"')"); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func TestARowThatCommitsAfterALaterOneLands(t *testing.T) {
	each(t, func(r *rig) {
		commit := r.Hold(`INSERT INTO t (v) VALUES ('first')`)
		r.Run(`INSERT INTO t (v) VALUES ('second')`)
		r.want("second")
		r.want("second")
		commit()
		r.want("first", "second")
		r.want("first", "second")
	}, byID, byTime, byBoth)
}

func TestALateRowIsFoundHoweverLongTheSourceWasStopped(t *testing.T) {
	each(t, func(r *rig) {
		r.Run(insertSQL(noon, append(numbers(1, 150, 1), numbers(153, 300, 1)...)...))
		r.Read(testdb.All)
		r.Run(insertSQL(noon, 151))
		r.LookBack = time.Microsecond // As if an hour had passed.
		r.wantTable()
		if at := r.at(); len(at.runs) > 0 || at.Mark != nil {
			r.t.Errorf("past the look-back it still remembers %+v", at)
		}
		r.Run(insertSQL(noon, 152)) // Too late.
		r.want(r.Column("SELECT v FROM t WHERE id <> 152")...)
	}, byID, byTime, byBoth)
}

func TestTenRowsShareATimestampAndTheWorkerDiesAfterFour(t *testing.T) {
	each(t, func(r *rig) {
		for round, lookBack := range []time.Duration{time.Hour, 0} { // Above the floor, and at it.
			r.LookBack = lookBack
			r.Run(insertSQL(fmt.Sprintf("'202%d-01-01'", round), numbers(round*10+1, round*10+10, 1)...))
			if r.Read(4); len(r.Values()) != round*10+4 {
				r.t.Fatalf("it read %d records", len(r.Values()))
			}
			r.wantTable()
		}
	}, byTime, byBoth)
}

func TestRowsThatAreAlikeAllLand(t *testing.T) {
	each(t, func(r *rig) {
		r.Table, r.Query = "", "SELECT at, 'same' AS v FROM t -- Twins.\n;"
		r.Run(insertSQL(noon, numbers(1, 20, 1)...))
		r.Read(9)
		r.Read(testdb.All)
		r.Run(insertSQL(noon, 21))
		r.want(strings.Fields(strings.Repeat("same ", 21))...)
	}, byTime)
}

func TestAnUpdateLandsEvenWithinItsTimestampsPrecision(t *testing.T) {
	each(t, func(r *rig) {
		r.Run(insertSQL(noon, 1, 2))
		r.Read(testdb.All)
		r.Run(`UPDATE t SET v = 'same second' WHERE id = 1; UPDATE t SET v = 'later', at = ` + now + ` WHERE id = 2`)
		r.want("1", "2", "same second", "later")
		r.want("1", "2", "same second", "later")
	}, byTime, byBoth)
}

func TestMoreRecentRowsThanCanBeRememberedWait(t *testing.T) {
	each(t, func(r *rig) {
		r.maxRuns, r.LookBack = 5, 300*time.Millisecond
		r.dropZone() // Or else the database's clock would soon show the rows to be old.
		r.Run(insertSQL(now, numbers(2, 40, 2)...))
		if r.Read(5); len(r.at().runs) != 5 {
			r.t.Fatalf("the position is %+v", r.at())
		}
		r.Run(`INSERT INTO t SELECT 1, min(at), 'late' FROM t`)
		r.wantTable()
		r.wantLogged("the rest wait")
	}, byID, byTime, byBoth)
}

func TestNeitherDenseIDsNorOldTimestampsWait(t *testing.T) {
	each(t, func(r *rig) {
		r.maxRuns = 5
		r.Run(insertSQL(noon, numbers(1, 250, 1)...))
		r.wantTable()
	}, byID, byTime, byBoth)
}

func TestResumingAtAnyRecordRepeatsAndSkipsNothing(t *testing.T) {
	each(t, func(r *rig) {
		seed, err := strconv.ParseUint(os.Getenv("LOGCHUTE_SEED"), 10, 64)
		if err != nil {
			seed = rand.Uint64()
		}
		r.t.Logf("LOGCHUTE_SEED=%d", seed)
		random := rand.New(rand.NewPCG(seed, 0))
		// Four rows share each minute, and each commits up to half an hour out of turn.
		for block := range 6 {
			var statements []string
			for _, i := range random.Perm(120) {
				id := block*120 + i + 1
				statements = append(statements, insertSQL(fmt.Sprintf("TIMESTAMP %s + INTERVAL '%d' MINUTE", noon, id/4), id))
			}
			for _, part := range [][]string{statements[:60], statements[60:119], statements[119:]} {
				r.Run(strings.Join(part, ";"))
				r.Read(random.IntN(80))
			}
		}
		r.wantTable()
	}, byID, byTime, byBoth)
}

func TestRowsFromTheFutureOrWithNoTimeHoldNothingUp(t *testing.T) {
	each(t, func(r *rig) {
		r.LookBack = 0
		r.Run(insertSQL(now+" + INTERVAL '2' DAY", 1) + ";" + insertSQL("NULL", 2) + ";" + insertSQL(noon, 3))
		r.Run(r.Either(insertSQL("'infinity'", 4)+";"+insertSQL("'-infinity'", 5), "SET sql_mode = ''; "+insertSQL("0", 4)))
		r.want("3")
		r.Run(insertSQL(now, 6))
		r.want("3", "6")
		r.wantLogged("some rows are not read")
	}, byTime, byBoth)
}

func TestATimestampWithNoZoneMayBeAheadOfUTC(t *testing.T) {
	each(t, func(r *rig) {
		r.dropZone()
		r.Run(insertSQL(now+" + INTERVAL '9' HOUR", 1) + ";" + insertSQL("'0001-01-01'", 2))
		r.want("1", "2")
	}, byTime)
}

func TestAColumnAddedInTheMiddleOfATimestampLosesNoRow(t *testing.T) {
	each(t, func(r *rig) {
		r.LookBack = 0
		r.Run(insertSQL(noon, numbers(1, 20, 1)...))
		r.Read(10)
		r.Run(`ALTER TABLE t ADD more int DEFAULT 7`)
		r.Records = nil // Those ten come again, with the new column.
		if r.wantTable(); !strings.HasSuffix(r.Values()[0], `"more":7}`) {
			r.t.Errorf("got %s", r.Values()[0])
		}
	}, byTime)
}

func TestNumberingThatStartsAgainIsWarnedOf(t *testing.T) {
	each(t, func(r *rig) {
		r.LookBack = 0
		r.Run(insertSQL(now, 50))
		r.Read(testdb.All)
		r.Run(`DELETE FROM t; ` + insertSQL(now, 1))
		r.want("50")
		r.wantLogged("if the numbering has started again")
	}, byID)
}
