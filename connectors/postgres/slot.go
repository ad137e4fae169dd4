package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/logchute/logchute/connectors/internal/database"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	oldestServer = "13"

	serverSQL = `SELECT current_setting('server_version_num')::int >= ` + oldestServer + `0000, current_setting('wal_level')`

	slotSQL = `
SELECT plugin = 'pgoutput' AND database = current_database(), wal_status, active_pid, coalesce(confirmed_flush_lsn, '0/0')
FROM pg_replication_slots WHERE slot_name = $1`

	// endSQL finds the end of the WAL. Taking a transaction id has the server write
	// a commit beyond it, so that it is flushed and sent without delay.
	endSQL = `
SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() WHEN txid_current() > 0 THEN pg_current_wal_insert_lsn() END`

	startAgain = "To start again with a new copy, give the source another slot, and drop this one if it exists"
)

// slot is the state of a replication slot.
type slot struct {
	// user is the server's process that is reading it, if any.
	user      string
	confirmed pglogrepl.LSN
}

func (r *reader) checkServer(ctx context.Context) error {
	rows, err := r.conn.Query(ctx, serverSQL)
	switch {
	case err != nil:
		return err
	case rows[0][0] != "t":
		return sdk.Permanent(fmt.Errorf("the server is PostgreSQL %s, and this source needs %s or later; poll it with the sql source",
			r.conn.ParameterStatus("server_version"), oldestServer))
	case rows[0][1] != "logical":
		return sdk.Permanent(fmt.Errorf("the server's wal_level is %s; run ALTER SYSTEM SET wal_level = logical and restart it, or poll it with the sql source", rows[0][1]))
	}
	return nil
}

// findSlot returns nil if there is no slot yet.
func (r *reader) findSlot(ctx context.Context) (*slot, error) {
	rows, err := r.conn.Query(ctx, slotSQL, r.Slot)
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0 && r.at.LSN == 0:
		return nil, nil
	case len(rows) == 0:
		return nil, sdk.Permanent(fmt.Errorf("slot %s is gone, as after a failover, and with it the changes since %s. %s", r.Slot, r.at.LSN, startAgain))
	case rows[0][0] != "t":
		return nil, sdk.Permanent(fmt.Errorf("slot %s belongs to another database, or does not use pgoutput; give the source another slot", r.Slot))
	case rows[0][1] == "lost":
		return nil, sdk.Permanent(fmt.Errorf("the server has removed WAL that slot %s needed; see its max_slot_wal_keep_size. %s", r.Slot, startAgain))
	}
	found := &slot{user: rows[0][2]}
	if found.confirmed, err = pglogrepl.ParseLSN(rows[0][3]); err != nil {
		return nil, err
	}
	// The server would start at the slot's place without a word.
	if r.at.LSN != 0 && found.confirmed > r.at.LSN {
		return nil, sdk.Permanent(fmt.Errorf("slot %s is at %s, and the source only at %s: something else has read the changes between, or made the slot anew. %s",
			r.Slot, found.confirmed, r.at.LSN, startAgain))
	}
	return found, nil
}

// identify makes sure that the position is one in this server's WAL.
func (r *reader) identify(ctx context.Context) error {
	system, err := pglogrepl.IdentifySystem(ctx, r.stream.conn.PgConn)
	switch {
	case err != nil:
		return database.ExplainPostgres(err)
	case r.at.System != "" && r.at.System != system.SystemID:
		return sdk.Permanent(fmt.Errorf("url leads to another server than the one that slot %s was read from. %s", r.Slot, startAgain))
	case r.at.LSN > system.XLogPos:
		return sdk.Permanent(fmt.Errorf("the server's WAL ends at %s, and the source has read to %s, as after a restore from a backup. %s", system.XLogPos, r.at.LSN, startAgain))
	}
	r.at.System = system.SystemID
	return nil
}

// createSlot returns the LSN at which the new slot starts. With export set, it
// also starts a transaction on the reader's connection that sees the database as of that LSN.
func (r *reader) createSlot(ctx context.Context, name string, temporary, export bool) (pglogrepl.LSN, error) {
	r.log.Info("creating a slot, which waits for the transactions that are writing now", "slot", name)
	options := pglogrepl.CreateReplicationSlotOptions{Temporary: temporary, Mode: pglogrepl.LogicalReplication, SnapshotAction: "NOEXPORT_SNAPSHOT"}
	if export {
		options.SnapshotAction = "EXPORT_SNAPSHOT"
	}
	created, err := pglogrepl.CreateReplicationSlot(ctx, r.stream.conn.PgConn, database.QuotePostgres(name), "pgoutput", options)
	if err != nil {
		return 0, fmt.Errorf("create slot %s: %w", name, database.ExplainPostgres(err))
	}
	if export {
		// Row security would hide rows from the copy and not from the stream. Turned off, it fails the query instead.
		err := r.conn.Run(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+
			quoteLiteral(created.SnapshotName)+"; SET LOCAL row_security = off")
		if err != nil {
			return 0, fmt.Errorf("take a snapshot: %w", err)
		}
	}
	return pglogrepl.ParseLSN(created.ConsistentPoint)
}

// borrowSnapshot takes a snapshot when the source's slot already exists. Only a new
// slot can tell which LSN a snapshot stands for.
func (r *reader) borrowSnapshot(ctx context.Context) (pglogrepl.LSN, error) {
	name := "logchute_" + strings.ToLower(rand.Text())
	lsn, err := r.createSlot(ctx, name, true, true)
	if err != nil {
		return 0, err
	}
	return lsn, database.ExplainPostgres(pglogrepl.DropReplicationSlot(ctx, r.stream.conn.PgConn, name, pglogrepl.DropReplicationSlotOptions{}))
}

func (r *reader) endOfWAL(ctx context.Context) (pglogrepl.LSN, error) {
	end, err := r.conn.Value(ctx, endSQL)
	if err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(end)
}

func quoteLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
