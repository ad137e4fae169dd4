"""DuckDB's side of the benchmark. It has a process of its own, since Linux counts
a parent's memory in the peak of each child that it starts.

peer.py convert LAYOUT INPUT OUTPUT    prints the CPU and wall seconds of the conversion alone
peer.py check LAYOUT INPUT TABLE       fails unless the table holds exactly the input's rows
"""

import sys
import time

import duckdb

FLAT = {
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


def struct(names: str) -> str:
    return f"STRUCT({', '.join(f'{name} {FLAT[name]}' for name in names.split())})"


LAYOUTS = {
    "flat": FLAT,
    "shuffled": FLAT,
    "nested": {
        "id": FLAT["id"],
        "ts": FLAT["ts"],
        "visitor": struct("user_id session country device user_agent is_bot"),
        "page": struct("event url referrer"),
        "response": struct("status latency_ms bytes"),
        "tags": "VARCHAR[]",
        "items": "STRUCT(sku VARCHAR, quantity BIGINT, price DOUBLE)[]",
    },
    "wide": {f"{name}{copy}": kind for copy in range(10) for name, kind in FLAT.items()},
}


def connect(threads: int) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    return db


def records(layout: str, path: str) -> str:
    return f"read_json('{path}', format = 'newline_delimited', columns = {LAYOUTS[layout]})"


def convert(layout: str, source: str, output: str) -> None:
    db = connect(threads=1)
    cpu, wall = time.process_time(), time.monotonic()
    db.execute(f"COPY (FROM {records(layout, source)}) TO '{output}' (FORMAT parquet, COMPRESSION snappy)")
    print(time.process_time() - cpu, time.monotonic() - wall)


def check(layout: str, source: str, table: str) -> None:
    db = connect(threads=2)
    # A cast puts a struct's fields in order.
    columns = ", ".join(f"{name}::{kind}" for name, kind in LAYOUTS[layout].items())
    digest = f"SELECT count(*), sum(hash({columns})) FROM "
    landed = f"read_parquet('{table}/**/*.parquet', union_by_name = true)"
    if "_rescued" in db.sql(f"FROM {landed}").columns:
        landed += " WHERE _rescued IS NULL"
    want, got = db.execute(digest + records(layout, source)).fetchone(), db.execute(digest + landed).fetchone()
    if got != want:
        sys.exit(f"{table} has (rows, digest) {got}, and {source} has {want}")


if __name__ == "__main__":
    {"convert": convert, "check": check}[sys.argv[1]](*sys.argv[2:5])
