//go:build integration

package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/logchute/logchute/test/testdb"
)

const accountRows = 30_000

// busyAccounts returns a database whose table accounts is written to until stop.
func busyAccounts(t *testing.T, random *rand.Rand) (db *testdb.DB, stop func()) {
	db = testdb.Postgres(t)
	db.Run(fmt.Sprintf(`CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint, note text);
		INSERT INTO accounts SELECT n * 2, 0, repeat(md5(n::text), 8) FROM generate_series(1, %d) n`, accountRows))
	random = rand.New(rand.NewPCG(random.Uint64(), 0))
	return db, keepWriting(t, func(n int) error {
		id := func() int { return random.IntN(2 * accountRows) }
		statements := fmt.Sprintf(`
			INSERT INTO accounts VALUES (%d, 0, 'new') ON CONFLICT (id) DO UPDATE SET balance = accounts.balance + 1;
			DELETE FROM accounts WHERE id = %d;
			UPDATE accounts SET id = %d WHERE id = %d AND NOT EXISTS (SELECT FROM accounts WHERE id = %[3]d)`, id(), id(), id(), id())
		if n%500 == 499 { // A transaction of several batches.
			statements += fmt.Sprintf(`; UPDATE accounts SET balance = balance + 1 WHERE id %% 10 = %d`, random.IntN(10))
		}
		_, err := db.Exec(statements)
		return err
	})
}

func accountsPipeline(db *testdb.DB, host string) string {
	u := db.URL
	u.Host, u.RawQuery = host, "sslmode=disable"
	return fmt.Sprintf(`
name: p
sources: [{name: in, type: postgres, url: %q, tables: accounts, slot: %s, topic: t}]
sinks: [{name: out, type: parquet, topics: t, path: table, flush: {every: 1s}}]
`, u.String(), db.Name)
}

func TestPostgresChangesReproduceATableThatIsWrittenDuringItsCopy(t *testing.T) {
	random := seeded(t)
	db, stopWriting := busyAccounts(t, random)
	p := newProject(t, accountsPipeline(db, db.URL.Host))
	for round := range scale(3, 20) {
		run := p.run()
		run.await(`msg=running`)
		if round == 0 {
			run.await(`copied a table`)
		}
		<-time.After(time.Duration(random.Int64N(int64(700 * time.Millisecond))))
		run.signal(syscall.SIGTERM)
		run.summary()
	}
	stopWriting()
	p.once()
	p.wantReplica(db, true)
}

func TestPostgresKillsInTheCopyAndTheStreamLoseNothing(t *testing.T) {
	random := seeded(t)
	db, stopWriting := busyAccounts(t, random)
	address, stalled := stallCopies(t, db.URL.Host, 1<<20)
	p := newProject(t, accountsPipeline(db, address))
	through := regexp.MustCompile(`"through":\["\d+"\]`)
	for round := range 4 {
		run := p.run()
		run.await(`msg=running`)
		if round == 1 {
			run.await(`copying a table.*resumed=true`)
		}
		eventually(t, "the copy stalls", func() bool { return len(stalled) > round })
		if round == 0 {
			eventually(t, "a position within the copy is stored", func() bool {
				return through.MatchString(p.succeed("consume", "p.in.positions", "--once"))
			})
		}
		if run.kill(); strings.Contains(run.stderr.String(), "copied a table") {
			t.Fatal("the kill came after the copy")
		}
	}

	p.setPipeline(accountsPipeline(db, db.URL.Host))
	for round := range scale(6, 50) {
		run := p.run()
		if run.await(`msg=running`); round == 0 {
			run.await(`copied a table`)
		}
		<-time.After(time.Duration(random.Int64N(int64(1200 * time.Millisecond))))
		run.kill()
	}
	stopWriting()
	p.once()
	p.wantReplica(db, false)
}

func TestPostgresAnOutageIsOutlasted(t *testing.T) {
	db := testdb.Postgres(t)
	db.Run(`CREATE TABLE notes (text text PRIMARY KEY)`)
	outlastADatabaseOutage(t, db, "type: postgres, tables: notes, slot: "+db.Name, func(text string) {
		db.Run(`INSERT INTO notes VALUES ('` + text + `')`)
	})
}

func TestPostgresTheShippedPipelineLands(t *testing.T) {
	db := testdb.Postgres(t)
	landShippedOrders(t, db, "pipelines/postgres.yaml", "POSTGRES_URL="+db.URL.String(), "POSTGRES_SLOT="+db.Name)
}
