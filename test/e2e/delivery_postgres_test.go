//go:build integration

package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/logchute/logchute/test/testdb"
)

// Rows are only inserted, so each must land once, from the copy or from the stream.
func TestPostgresLandsExactlyOnceThroughKillsOfWorkersAndBrokers(t *testing.T) {
	onOneNodeAndThree(t, func(t *testing.T, b *battlefield) {
		db, d, written := testdb.Postgres(t), b.destination, 0
		insert := func(rows int) {
			db.Run(fmt.Sprintf(`INSERT INTO events SELECT n, md5(n::text) FROM generate_series(%d, %d) n`, written, written+rows-1))
			written += rows
		}
		db.Run(`CREATE TABLE events (n bigint PRIMARY KEY, note text)`)
		insert(50_000)
		b.setPipeline(d.head("partitions: 4") + fmt.Sprintf(`
sources: [{name: in, type: postgres, url: %q, tables: events, slot: %s, topic: %s}]
sinks: [{name: out, type: parquet, topics: %[3]s, path: %q, metadata: true, flush: {every: 100ms}}]
`, db.URL.String(), db.Name, d.topic(), d.path))
		b.fight(2, insert)
		b.finish()

		var landed []int64
		for _, change := range b.landedChanges() {
			n, err := strconv.ParseInt(string(change.After["n"]), 10, 64)
			if err != nil {
				t.Fatalf("a change inserts no row: %+v", change)
			}
			landed = append(landed, n)
		}
		b.wantSequence("the rows", landed, int64(written))
	})
}
