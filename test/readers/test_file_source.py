"""The file source reads the Parquet files of other writers."""

import datetime
import decimal
import json
import subprocess
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from landing import BINARY

ROWS = 20_000


def records(folder: Path) -> list[object]:
    pipeline = folder / "pipeline.yaml"
    pipeline.write_text("name: p\nsources: [{name: in, type: file, paths: in.parquet, topic: t}]\n")
    subprocess.run([BINARY, "run", pipeline, "--once"], check=True, timeout=300)
    consume: list[str | Path] = [BINARY, "consume", "t", "--once", "--data-dir", folder / ".logchute"]
    lines = subprocess.run(consume, check=True, timeout=300, capture_output=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def nested(i: int) -> dict[str, object]:
    return {
        "n": i,
        "word": f"w{i % 50}" if i % 7 else None,
        "grid": [[i, None], None, []][: i % 4] if i % 5 else None,
        "user": {"tags": [{"k": i / 4}] * (i % 3), "ok": i % 2 == 0} if i % 11 else None,
    }


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data_page_version": "2.0", "compression": "lz4"},
        {"compression": "brotli", "use_dictionary": False, "use_compliant_nested_type": False},
    ],
)
def test_pyarrow_rows_come_back_across_pages_and_row_groups(tmp_path: Path, options: dict[str, object]) -> None:
    rows = [nested(i) for i in range(ROWS)]
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, tmp_path / "in.parquet", data_page_size=2000, row_group_size=7000, **options)
    assert records(tmp_path) == rows


def test_int96_times_wide_decimals_and_maps(tmp_path: Path) -> None:
    columns = {
        "at": pa.array([datetime.datetime(1900, 1, 2, 3, 4, 5, 6, datetime.UTC)]),
        "sum": pa.array([decimal.Decimal("-1234567890123456789.012")]),
        "map": pa.array([[("a", 1), ("b", None)]], pa.map_(pa.string(), pa.uint32())),
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet", use_deprecated_int96_timestamps=True)
    assert records(tmp_path) == [
        {"at": "1900-01-02T03:04:05.000006Z", "sum": "-1234567890123456789.012", "map": {"a": 1, "b": None}}
    ]


def test_duckdb_rows_in_its_newer_encodings(tmp_path: Path) -> None:
    query = f"SELECT i, i / 4 AS f, 's' || i AS s, json_object('a', i) AS j FROM range({ROWS}) t(i)"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute(f"COPY ({query}) TO '{tmp_path / 'in.parquet'}' (PARQUET_VERSION v2)")
    assert records(tmp_path) == [{"i": i, "f": i / 4, "s": f"s{i}", "j": {"a": i}} for i in range(ROWS)]
