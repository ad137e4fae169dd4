"""Full scans and filtered queries agree with the input while the schema grows."""

import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from landing import Pipeline
from readers import DuckDB, PyArrow, Row, both, check_filters, check_rows, without_nulls
from records import Generator

CODECS = {"snappy": "SNAPPY", "zstd": "ZSTD", "gzip": "GZIP", "none": "UNCOMPRESSED"}
SEEDS = range(40 if os.environ.get("LOGCHUTE_SOAK") else len(CODECS))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("structs_gain_structs", [False, True])
def test_random_nested_records_read_back(tmp_path: Path, seed: int, structs_gain_structs: bool) -> None:
    codec = list(CODECS)[seed % len(CODECS)]
    pipeline, generator = (
        Pipeline(tmp_path, compression=codec),
        Generator(seed, structs_gain_structs=structs_gain_structs),
    )
    rows: list[Row] = []
    for _ in range(3):
        generator.grow()
        records, landed = generator.batch(300)
        pipeline.land(records)
        rows += landed

    files = list(pipeline.table.glob("*.parquet"))
    assert [pq.read_metadata(file).row_group(0).column(0).compression for file in files] == [CODECS[codec]] * 3
    readers = [DuckDB(pipeline.table, file_by_file=structs_gain_structs), PyArrow(pipeline.table)]
    check_rows(readers, rows)
    check_filters(readers, rows, generator.columns())


def test_one_file_of_several_row_groups_whose_schema_changes_late(tmp_path: Path) -> None:
    count, late = 135_000, 133_000
    records = [
        {
            "id": i,
            "widens": i if i < late else i + 0.5,
            "o": None if i % 7 == 0 else {"name": f"n{i // 1000:03}", "late": i if i >= late else None},
            "waits": [i] if i >= late else [None] * (i % 3),
        }
        for i in range(count)
    ]
    pipeline = Pipeline(tmp_path, flush={"every": "1h"})
    pipeline.land(records)

    [file] = pipeline.table.glob("*.parquet")
    assert pq.read_metadata(file).num_row_groups == 2
    rows = without_nulls(records)
    check_rows(both(pipeline.table), rows)
    check_filters(both(pipeline.table), rows, ["widens", "o", "o.name", "o.late"])


def test_cut_statistics_are_not_taken_for_values(tmp_path: Path) -> None:
    rows = [{"id": i, "s": letter * 200} for i, letter in enumerate("aéz")]
    pipeline = Pipeline(tmp_path)
    pipeline.land(rows)
    check_filters(both(pipeline.table), rows, ["s"])
    assert DuckDB(pipeline.table).db.execute("SELECT min(s), max(s) FROM landed").fetchall() == [("a" * 200, "é" * 200)]
