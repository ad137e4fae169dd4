"""An exactly-once sink that uses what the scaffolds do not, for the conformance suite to drive."""

import json
import sqlite3
from collections.abc import Mapping
from pathlib import Path

import logchute
from logchute import Partition, Position

SCHEMA = """
CREATE TABLE IF NOT EXISTS positions (partition PRIMARY KEY, topic_id, at, epoch, writer);
CREATE TABLE IF NOT EXISTS rows (partition, topic_id, at, record)"""


class Ledger(logchute.Sink):
    spec = logchute.Spec("ledger", "Keeps records in SQLite.", [logchute.Option("path", "The file.", required=True)])
    delivery = "exactly-once"

    def open(self, task: logchute.SinkTask) -> logchute.Writer:
        return Writer(self.config.dir / self.config["path"], task)


class Writer(logchute.Rewinder):
    def __init__(self, path: Path, task: logchute.SinkTask) -> None:
        # The connection refuses to be used from any other thread.
        self.db = sqlite3.connect(path, timeout=30, isolation_level="IMMEDIATE")
        self.db.executescript(SCHEMA)
        self.resumed: dict[Partition, Position] = {}
        self.written: dict[Partition, Position] = {}
        self.rows: list[tuple[str, str, int, str]] = []
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            [last] = self.db.execute("SELECT max(writer) FROM positions").fetchone()
            self.number = (last or 0) + 1
            for partition, at in (task.earliest if last else task.start).items():
                values = (str(partition), at.topic_id, at.offset, at.epoch)
                self.db.execute("INSERT OR IGNORE INTO positions VALUES (?, ?, ?, ?, 0)", values)
            for partition in task.partitions:
                claim = "UPDATE positions SET writer = ? WHERE partition = ? RETURNING topic_id, at, epoch"
                [stored] = self.db.execute(claim, (self.number, str(partition)))
                self.resumed[partition] = Position(*stored)

    def resume(self) -> Mapping[Partition, Position]:
        return self.resumed

    def write(self, batch: logchute.SinkBatch) -> logchute.WriteResult:
        rejected = []
        for index, record in enumerate(batch.records):
            try:
                json.loads(record.value or b"")
            except ValueError as error:
                rejected.append(logchute.Rejection(index, str(error)))
            else:
                self.rows.append((str(batch.partition), batch.end.topic_id, record.offset, repr(record)))
        self.written[batch.partition] = batch.end
        return logchute.WriteResult(rejected)

    def move(self, to: Mapping[Partition, Position]) -> None:
        for partition, at in to.items():
            update = "UPDATE positions SET topic_id = ?, at = ?, epoch = ? WHERE partition = ? AND writer = ?"
            if not self.db.execute(update, (at.topic_id, at.offset, at.epoch, str(partition), self.number)).rowcount:
                raise logchute.ConflictError

    def commit(self) -> logchute.CommitResult:
        rows, self.rows = self.rows, []
        with self.db:
            self.move(self.written)
            self.db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", rows)
        return logchute.CommitResult(landed=len(rows))

    def rewind(self, to: Mapping[Partition, Position]) -> None:
        with self.db:
            self.move(to)
            for partition, at in to.items():
                delete = "DELETE FROM rows WHERE partition = ? AND topic_id = ? AND at >= ?"
                self.db.execute(delete, (str(partition), at.topic_id, at.offset))

    def close(self) -> None:
        self.db.close()


if __name__ == "__main__":
    logchute.serve(Ledger)
