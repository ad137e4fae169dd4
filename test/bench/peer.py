"""DuckDB's side of the benchmark. It has a process of its own, since Linux counts
a parent's memory in the peak of each child that it starts.

peer.py convert INPUT OUTPUT    prints the CPU and wall seconds of the conversion alone
peer.py check INPUT TABLE       fails unless the table holds exactly the input's rows
"""

import sys
import time

import duckdb

COLUMNS = {
    "id": "BIGINT",
    "ts": "TIMESTAMPTZ",
    "user_id": "BIGINT",
    "session": "VARCHAR",
    "event": "VARCHAR",
    "url": "VARCHAR",
    "referrer": "VARCHAR",
    "country": "VARCHAR",
    "device": "VARCHAR",
    "user_agent": "VARCHAR",
    "status": "BIGINT",
    "latency_ms": "DOUBLE",
    "bytes": "BIGINT",
    "is_bot": "BOOLEAN",
}


def connect(threads: int) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    return db


def records(path: str) -> str:
    return f"read_json('{path}', format = 'newline_delimited', columns = {COLUMNS})"


def convert(source: str, output: str) -> None:
    db = connect(threads=1)
    cpu, wall = time.process_time(), time.monotonic()
    db.execute(f"COPY (FROM {records(source)}) TO '{output}' (FORMAT parquet, COMPRESSION snappy)")
    print(time.process_time() - cpu, time.monotonic() - wall)


def check(source: str, table: str) -> None:
    db = connect(threads=2)
    digest = f"SELECT count(*), sum(hash({', '.join(COLUMNS)})) FROM "
    landed = f"read_parquet('{table}/**/*.parquet', union_by_name = true) WHERE _rescued IS NULL"
    want, got = db.execute(digest + records(source)).fetchone(), db.execute(digest + landed).fetchone()
    if got != want:
        sys.exit(f"{table} has (rows, digest) {got}, and {source} has {want}")


if __name__ == "__main__":
    {"convert": convert, "check": check}[sys.argv[1]](sys.argv[2], sys.argv[3])
