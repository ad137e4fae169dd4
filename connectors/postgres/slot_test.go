//go:build integration

package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/test/testdb"
)

const oneTable = `CREATE TABLE t (id serial PRIMARY KEY, v text); CREATE TABLE unwatched (v text)`

// slotSQL asks something of the source's slot, and of the process that serves it.
func (r *rig) slotSQL(expression string) string {
	return fmt.Sprintf("SELECT %s FROM pg_replication_slots LEFT JOIN pg_stat_replication ON pid = active_pid WHERE slot_name = '%s'", expression, r.Slot)
}

// awaitStatus returns once the server has had a status that was sent after the call.
func (r *rig) awaitStatus() {
	r.Await(r.slotSQL("reply_time > '"+r.Value("SELECT clock_timestamp()::text")+"'"), "true")
}

func TestTheSlotAdvancesWhenOnlyOtherTablesAreWritten(t *testing.T) {
	r := newRig(t, oneTable, "t")
	reader := r.Open(false)
	defer reader.Close()
	r.Run(`INSERT INTO unwatched SELECT generate_series(1, 1000)`)
	end := r.Value("SELECT pg_current_wal_lsn()")
	for {
		batch, err := reader.Read(t.Context())
		if check(t, err); len(batch.Records) > 0 {
			t.Fatalf("it read %s", batch.Records[0].Value)
		}
		check(t, reader.Ack(t.Context(), batch.Position))
		at, err := decodePosition(batch.Position)
		if check(t, err); r.Value(fmt.Sprintf("SELECT '%s'::pg_lsn >= '%s'", at.LSN, end)) == "true" {
			break
		}
	}
	r.Await(r.slotSQL("confirmed_flush_lsn >= '"+end+"'"), "true")
}

func TestUnderBackpressureTheServerWaitsAndReleasesNothing(t *testing.T) {
	r := newRig(t, oneTable, "t")
	r.want()
	confirmed := r.Value(r.slotSQL("confirmed_flush_lsn"))
	reader := r.Open(false)
	defer reader.Close()
	const rows = 600 // More than the sockets between can hold.
	for range 3 {
		r.Run(fmt.Sprintf(`INSERT INTO t (v) SELECT repeat('x', 100000) FROM generate_series(1, %d)`, rows/3))
	}
	for read := 0; read < rows/3+1; {
		batch, err := reader.Read(t.Context())
		check(t, err)
		read += len(batch.Records)
	}
	r.Await(r.slotSQL("(SELECT wait_event ILIKE 'WalSenderWriteData' FROM pg_stat_activity a WHERE a.pid = active_pid)"), "true")
	r.awaitStatus()
	if now := r.Value(r.slotSQL("confirmed_flush_lsn")); now != confirmed {
		t.Fatalf("with no Ack the slot went from %s to %s", confirmed, now)
	}
	check(t, r.Take(reader, rows-rows/3-1))
	r.Await(r.slotSQL("confirmed_flush_lsn > '"+confirmed+"'"), "true")
}

func TestACutConnectionIsNeitherFinalNorTheEnd(t *testing.T) {
	r := newRig(t, oneTable+`; INSERT INTO t (v) SELECT repeat('x', 100000) FROM generate_series(1, 300)`, "t")
	for range 2 { // In the copy, and in the stream.
		reader := r.Open(false)
		check(t, r.Take(reader, 1))
		r.Run(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'logchute' AND datname = current_database()`)
		if err := r.Take(reader, testdb.All); sdk.IsPermanent(err) || errors.Is(err, io.EOF) {
			t.Errorf("got %v", err)
		}
		check(t, reader.Close())
		r.Await(r.slotSQL("active"), "false")
		r.read(testdb.All)
		r.Run(`INSERT INTO t (v) VALUES ('a'), ('b')`)
	}
	r.read(testdb.All)
	r.wantReplica("t", true, "id")
}

func TestASlotInUseIsWaitedFor(t *testing.T) {
	r := newRig(t, oneTable, "t")
	defer r.Open(false).Close()
	if err := r.Try(testdb.All); err == nil || sdk.IsPermanent(err) || !strings.Contains(err.Error(), "is in use") {
		t.Errorf("got %v", err)
	}
}

func TestChangesThatAreGoneAreNeverSkippedInSilence(t *testing.T) {
	r := newRig(t, oneTable, "t")
	r.want()
	sound := r.Position
	at, err := decodePosition(sound)
	check(t, err)
	r.Position = bytes.Replace(sound, []byte(at.System), []byte("1"), 1)
	r.WantRefusal("another server")
	at.LSN <<= 16
	r.Position = at.encode()
	r.WantRefusal("as after a restore")

	r.Position = sound
	r.Run(`INSERT INTO t DEFAULT VALUES`)
	r.Run(`SELECT pg_replication_slot_advance('` + r.Slot + `', pg_current_wal_lsn())`)
	r.WantRefusal("something else has read the changes")
	r.Run(`SELECT pg_drop_replication_slot('` + r.Slot + `')`)
	r.WantRefusal("is gone.*give the source another slot")
}

func TestTablesThatCannotBeFollowedAreRefusedAndLeftAlone(t *testing.T) {
	r := newRig(t, oneTable+`; CREATE VIEW v AS SELECT 1; CREATE UNLOGGED TABLE fast (id int PRIMARY KEY);
		CREATE TABLE parts (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parts DEFAULT; ALTER TABLE parts REPLICA IDENTITY FULL`)
	for table, want := range map[string]string{
		"Missing":   "there is no table Missing",
		"a.b.c.d":   "too many dotted names",
		"public.t":  "t and public.t, which are one table",
		"v":         "v is not a table",
		"fast":      "is unlogged",
		"unwatched": "ALTER TABLE unwatched REPLICA IDENTITY FULL",
		"parts":     "ALTER TABLE part REPLICA IDENTITY FULL",
	} {
		r.Tables = []string{"t", table}
		r.WantRefusal(want)
	}
	if left := r.Value(`SELECT pubname FROM pg_publication UNION ` + r.slotSQL("slot_name")); left != "" {
		t.Errorf("it left %s behind", left)
	}
}

func TestAPlainUserIsToldEachRightThatItLacks(t *testing.T) {
	r := newRig(t, oneTable+`; INSERT INTO t DEFAULT VALUES`, "t")
	const password = "s3cr/et@#%"
	r.Run("CREATE ROLE " + r.Name + " LOGIN PASSWORD '" + password + "'")
	defer r.Run("DROP OWNED BY " + r.Name + "; DROP ROLE " + r.Name)
	u := r.DB.URL
	u.User = url.UserPassword(r.Name, password+"wrong")
	r.URL = u.String()
	r.WantRefusal("password authentication failed.*check the user")
	said := r.Try(testdb.All).Error()
	r.URL += "?sslmode=sometimes&password=s3cr"
	r.WantRefusal("sslmode is invalid")
	said += r.Try(testdb.All).Error()

	u.User = url.UserPassword(r.Name, password)
	r.URL = u.String()
	r.WantRefusal("ALTER ROLE with REPLICATION")
	r.Run("ALTER ROLE " + r.Name + " REPLICATION")
	r.WantRefusal("have their owner run: ")
	_, statements, _ := strings.Cut(r.Try(testdb.All).Error(), "have their owner run: ")
	r.Run(statements)
	r.WantRefusal("permission denied for table t")
	r.Run("GRANT SELECT ON t TO " + r.Name + "; ALTER TABLE t ENABLE ROW LEVEL SECURITY")
	r.WantRefusal("row-level security")
	r.Run("ALTER ROLE " + r.Name + " BYPASSRLS")
	r.want(`{"op":"read","table":"public.t","after":{"id":1,"v":null}}`)
	if said += r.Logged.String() + string(r.Position); strings.Contains(said, "s3cr") {
		t.Errorf("the password shows in:\n%s", said)
	}
}
