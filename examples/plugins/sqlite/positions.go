package main

import (
	"database/sql"
	"fmt"

	"github.com/logchute/logchute/plugins/sdk"
)

type positions = map[sdk.Partition]sdk.Position

const schema = `
CREATE TABLE IF NOT EXISTS logchute_tables (name TEXT PRIMARY KEY, owner TEXT NOT NULL, writers INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS logchute_positions (
	name TEXT, topic TEXT, "partition" INTEGER,
	topic_id TEXT NOT NULL, "offset" INTEGER NOT NULL, epoch INTEGER NOT NULL, writer INTEGER,
	PRIMARY KEY (name, topic, "partition"));
CREATE TABLE IF NOT EXISTS "%[1]s" (
	topic TEXT NOT NULL, topic_id TEXT, "partition" INTEGER NOT NULL, "offset" INTEGER NOT NULL,
	timestamp TEXT NOT NULL, key BLOB, value TEXT NOT NULL,
	UNIQUE (topic, topic_id, "partition", "offset"))`

// claim gives the writer a number, and puts it on the writer's partitions. That
// fences whoever had them, even a process that is frozen and wakes up later.
func (w *writer) claim(tx *sql.Tx) error {
	if _, err := tx.Exec(fmt.Sprintf(schema, w.table)); err != nil {
		return err
	}
	var owner string
	err := tx.QueryRow(`INSERT INTO logchute_tables VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET writers = writers + 1 RETURNING owner, writers`,
		w.table, w.task.Group).Scan(&owner, &w.number)
	if err != nil {
		return err
	} else if owner != w.task.Group {
		return sdk.Permanent(fmt.Errorf("table %s is written by sink %s; give this one another", w.table, owner))
	}
	// The first writer fixes where every partition starts. One that is not known
	// after that was added since, and none of it may be skipped.
	initial := w.task.Earliest
	if w.number == 1 {
		initial = w.task.Start
	}
	for p, at := range initial {
		if _, err := tx.Exec(`INSERT OR IGNORE INTO logchute_positions VALUES (?, ?, ?, ?, ?, ?, NULL)`,
			w.table, p.Topic, p.Index, at.TopicID, at.Offset, at.Epoch); err != nil {
			return err
		}
	}
	for _, p := range w.task.Partitions {
		var at sdk.Position
		if err := tx.QueryRow(`UPDATE logchute_positions SET writer = ? WHERE (name, topic, "partition") = (?, ?, ?) RETURNING topic_id, "offset", epoch`,
			w.number, w.table, p.Topic, p.Index).Scan(&at.TopicID, &at.Offset, &at.Epoch); err != nil {
			return err
		}
		w.resume[p] = at
	}
	return nil
}

// move stores positions, unless a later writer has claimed one of the partitions.
func (w *writer) move(tx *sql.Tx, to positions) error {
	for p, at := range to {
		result, err := tx.Exec(`UPDATE logchute_positions SET topic_id = ?, "offset" = ?, epoch = ? WHERE (name, topic, "partition", writer) = (?, ?, ?, ?)`,
			at.TopicID, at.Offset, at.Epoch, w.table, p.Topic, p.Index, w.number)
		if err != nil {
			return err
		}
		if changed, err := result.RowsAffected(); err != nil {
			return err
		} else if changed == 0 {
			return fmt.Errorf("%s: %w", p, sdk.ErrConflict)
		}
	}
	return nil
}
