package main

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/logchute/logchute/plugins/sdk"
)

var _ sdk.Rewinder = (*writer)(nil)

// writer holds rows in memory until the commit. An open transaction would lock
// out the other tasks, and a successor too.
type writer struct {
	db     *sql.DB
	table  string
	task   sdk.SinkTask
	number int64
	resume positions

	// What has been written since the last commit.
	written    positions
	rows       [][]any
	bytes      int64
	tombstones int64
}

func (w *writer) Resume() positions { return w.resume }

func (w *writer) Write(_ context.Context, batch sdk.SinkBatch) (result sdk.WriteResult, _ error) {
	const rowOverhead = 250
	for i, r := range batch.Records {
		switch {
		case r.Value == nil:
			w.tombstones++
		case !json.Valid(r.Value) || !utf8.Valid(r.Value):
			result.Rejected = append(result.Rejected, sdk.Rejection{Index: i, Reason: "the value is not JSON"})
		default:
			w.rows = append(w.rows, []any{
				batch.Partition.Topic, batch.To.TopicID, batch.Partition.Index, r.Offset,
				r.Timestamp.UTC().Format("2006-01-02T15:04:05.000Z"), bytes.Clone(r.Key), string(r.Value),
			})
			w.bytes += int64(len(r.Key) + len(r.Value) + rowOverhead)
		}
	}
	w.written[batch.Partition] = batch.To
	if result.Pending = w.bytes; w.bytes > w.task.Memory {
		result.Pending = math.MaxInt64 // This asks for a commit now.
	}
	return result, nil
}

func (w *writer) Commit(ctx context.Context) (sdk.CommitResult, error) {
	result := sdk.CommitResult{Landed: int64(len(w.rows)), Tombstones: w.tombstones}
	err := w.transact(ctx, func(tx *sql.Tx) error {
		if err := w.move(tx, w.written); err != nil {
			return err
		}
		insert, err := tx.Prepare(fmt.Sprintf(`INSERT INTO "%s" (topic, topic_id, "partition", "offset", timestamp, key, value) VALUES (?, ?, ?, ?, ?, ?, ?)`, w.table))
		if err != nil {
			return err
		}
		for _, row := range w.rows {
			if _, err := insert.Exec(row...); err != nil {
				return err
			}
		}
		// Rows lie past the position only after a gap where the log was truncated. They
		// stay, but their offsets will be other records', and no replay brings them back.
		return w.onward(tx, `UPDATE "%s" SET topic_id = NULL`, w.written)
	})
	w.written, w.rows, w.bytes, w.tombstones = positions{}, nil, 0, 0
	return result, err
}

func (w *writer) Rewind(ctx context.Context, to positions) error {
	return w.transact(ctx, func(tx *sql.Tx) error {
		if err := w.move(tx, to); err != nil {
			return err
		}
		return w.onward(tx, `DELETE FROM "%s"`, to)
	})
}

// onward applies a statement to the rows from some positions on.
func (w *writer) onward(tx *sql.Tx, statement string, from positions) error {
	statement = fmt.Sprintf(statement, w.table) + ` WHERE (topic, topic_id, "partition") = (?, ?, ?) AND "offset" >= ?`
	for p, at := range from {
		if _, err := tx.Exec(statement, p.Topic, at.TopicID, p.Index, at.Offset); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := w.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

func (w *writer) Close() error { return w.db.Close() }
