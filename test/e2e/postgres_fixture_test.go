//go:build integration

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xitongsys/parquet-go-source/buffer"
	"github.com/xitongsys/parquet-go/reader"

	"github.com/logchute/logchute/test/testdb"
)

// keepWriting calls write again and again, until stop returns.
func keepWriting(t *testing.T, write func(n int) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			if err := write(n); err != nil {
				t.Error(err)
				return
			}
			time.Sleep(2 * time.Millisecond)
		}
	})
	stop = func() { cancel(); writer.Wait() }
	t.Cleanup(stop)
	return stop
}

// stallCopies relays to a PostgreSQL server, but passes on only so many bytes of what
// it sends on a connection that is not for replication. A copy thus stays unfinished.
func stallCopies(t *testing.T, server string, budget int64) (address string, stalled <-chan struct{}) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	var relays sync.WaitGroup
	t.Cleanup(func() { listener.Close(); relays.Wait() })
	stalls := make(chan struct{}, 100)
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer upstream.Close()
		startup := make([]byte, 1024)
		n, _ := client.Read(startup)
		relays.Go(func() {
			if bytes.Contains(startup, []byte("replication")) {
				_, _ = io.Copy(client, upstream)
			} else if _, err := io.CopyN(client, upstream, budget); err == nil {
				stalls <- struct{}{}
				return
			}
			client.Close()
		})
		_, _ = io.Copy(upstream, io.MultiReader(bytes.NewReader(startup[:n]), client))
	}
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() { relay(client) })
		}
	})
	return listener.Addr().String(), stalls
}

// landedChanges reads the table's Parquet files, whose text must all be in lower case.
func (p *project) landedChanges() (changes []testdb.Change) {
	for _, path := range p.files(".parquet") {
		data, err := p.destination.table.read(path)
		check(p.t, err)
		source, err := buffer.NewBufferFile(data)
		check(p.t, err)
		file, err := reader.NewParquetReader(source, nil, 1)
		check(p.t, err)
		rows, err := file.ReadByNumber(int(file.GetNumRows()))
		check(p.t, err)
		text, err := json.Marshal(rows)
		check(p.t, err)
		var more []testdb.Change
		check(p.t, json.Unmarshal(bytes.ToLower(text), &more)) // The reader gives names a capital.
		changes = append(changes, more...)
	}
	return changes
}

// wantReplica checks that the changes add up to table accounts: as the topic has
// them, and as they landed, sorted by LSN. If exactly is set, none may be repeated.
func (p *project) wantReplica(db *testdb.DB, exactly bool) {
	p.t.Helper()
	var logged []testdb.Change
	for line := range strings.Lines(p.succeed("consume", "t", "--once")) {
		logged = append(logged, testdb.Change{})
		check(p.t, json.Unmarshal([]byte(line), &logged[len(logged)-1]))
	}
	landed := p.landedChanges()
	slices.SortFunc(landed, testdb.Change.Compare)
	for _, changes := range [][]testdb.Change{logged, landed} {
		replica := testdb.Replica{Key: []string{"id"}}
		for _, c := range changes {
			if err := replica.Apply(c); exactly {
				check(p.t, err)
			}
		}
		check(p.t, replica.Differs(db, "accounts"))
	}
}

// landShippedOrders runs a shipped pipeline on the example table, before and after an update.
func landShippedOrders(t *testing.T, db *testdb.DB, pipeline string, env ...string) {
	p := newProjectAt(t, destination{env: env}, "")
	p.copyShipped()
	example, err := os.ReadFile(p.path("examples/orders.sql"))
	check(t, err)
	for _, step := range []struct {
		sql  string
		want int64
	}{
		{string(example), 3},
		{"UPDATE orders SET status = 'shipped', updated_at = CURRENT_TIMESTAMP(6) WHERE id = 2", 1},
		{"SELECT 1", 0},
	} {
		db.Run(step.sql)
		if landed := p.start("run", pipeline, "--once", "--json").summary().Sinks[0].Landed; landed != step.want {
			t.Fatalf("%d records landed; want %d", landed, step.want)
		}
	}
}

// outlastADatabaseOutage cuts a running source off, and waits for it to read by
// itself the row that insert adds meanwhile. No password may show.
func outlastADatabaseOutage(t *testing.T, db *testdb.DB, source string, insert func(text string)) {
	between, u := newProxy(t, db.URL.Host), db.URL
	u.Host = between.address
	p := newProject(t, "name: p\nsources: [{name: in, topic: t, url: '"+u.String()+"', "+source+"}]")
	run := p.run()
	run.await(`msg=running`)
	arrived := func(text string) func() bool {
		return func() bool { return strings.Contains(p.succeed("consume", "t", "--once"), text) }
	}
	insert("before")
	eventually(t, "the first row arrives", arrived("before"))
	between.startOutage()
	insert("during")
	run.await(`(?s)will try again.*will try again`)
	between.endOutage()
	eventually(t, "the second row arrives", arrived("during"))
	if records := p.succeed("consume", "t", "--once"); strings.Count(records, "\n") != 2 {
		t.Errorf("the topic has:\n%s", records)
	}
	password, _ := u.User.Password()
	if said := run.stderr.String() + p.succeed("consume", "p.in.positions", "--once", "--json"); strings.Contains(said, password) {
		t.Errorf("the password shows in:\n%s", said)
	}
}
