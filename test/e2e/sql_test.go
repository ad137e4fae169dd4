//go:build integration

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/logchute/logchute/test/testdb"
)

func TestSQLKillsAtRandomMomentsLoseNoRow(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		db.Run(`CREATE TABLE events (n bigint PRIMARY KEY, at ` + db.Either("timestamptz(0)", "timestamp") + ` DEFAULT CURRENT_TIMESTAMP)`)
		modes := map[string]string{"ids": "increasing: n", "times": "timestamp: at", "both": "increasing: n, timestamp: at"}
		pipeline, sinks := "name: p\nsources:\n", "sinks:\n"
		for name, keys := range modes {
			pipeline += fmt.Sprintf("  - {name: %s, type: sql, url: %q, table: events, %s, every: 100ms, topic: %[1]s}\n", name, db.URL.String(), keys)
			sinks += fmt.Sprintf("  - {name: land-%s, type: parquet, topics: %[1]s, path: %[1]s, flush: {every: 1s}}\n", name)
		}
		p, random, written := newProject(t, pipeline+sinks), seeded(t), 0

		// Each pair of rows commits in the wrong order.
		stopWriting := keepWriting(t, func(int) error {
			commit := db.Hold(fmt.Sprintf("INSERT INTO events (n) VALUES (%d)", written))
			_, err := db.Exec(fmt.Sprintf("INSERT INTO events (n) VALUES (%d)", written+1))
			time.Sleep(10 * time.Millisecond)
			commit()
			written += 2
			return err
		})
		for range scale(5, 25) {
			run := p.run()
			run.await(`msg=running`)
			<-time.After(time.Duration(random.Int64N(int64(time.Second))))
			run.kill()
		}
		stopWriting()
		p.once()
		for name := range modes {
			p.destination = folderAt(p.path(name))
			p.wantEveryRecord(written)
		}
	})
}

func TestSQLAnOutageIsOutlasted(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		db.Run(`CREATE TABLE notes (id serial, note text)`)
		outlastADatabaseOutage(t, db, "type: sql, table: notes, increasing: id, every: 50ms", func(text string) {
			db.Run(`INSERT INTO notes (note) VALUES ('` + text + `')`)
		})
	})
}

func TestSQLTheShippedPipelineLands(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		landShippedOrders(t, db, "pipelines/sql.yaml", "DATABASE_URL="+db.URL.String())
	})
}
