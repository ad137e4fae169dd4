"""Declared types, awkward values and awkward partitions read back in both readers."""

import random
from pathlib import Path

from declared import DECLARED, as_record, declared_row
from landing import Pipeline
from readers import DuckDB, PyArrow, Row, both, check_filters, check_rows, without_nulls


def test_every_declared_type(tmp_path: Path) -> None:
    pipeline = Pipeline(tmp_path, columns={name: types[0] for name, types in DECLARED.items()})
    rng = random.Random(1)
    rows: list[Row] = []
    for signs in ([-1], [1], [-1, 1]):
        batch = [{"id": len(rows) + i, **declared_row(rng, rng.choice(signs))} for i in range(200)]
        pipeline.land_lines(map(as_record, batch))
        rows += without_nulls(batch)

    duckdb_types = {column[0]: column[1] for column in DuckDB(pipeline.table).db.execute("DESCRIBE landed").fetchall()}
    arrow_schema = PyArrow(pipeline.table).dataset.schema
    for name, (_, duckdb_type, arrow_type) in DECLARED.items():
        assert (duckdb_types[name], str(arrow_schema.field(name).type)) == (duckdb_type, arrow_type)
    check_rows(both(pipeline.table), rows)
    check_filters(both(pipeline.table), rows, [name for name in DECLARED if name != "doc"])


def test_a_null_among_strings_is_found_by_filters(tmp_path: Path) -> None:
    records = [{"id": i, "v": value} for i, value in enumerate([None, "x", "y"])]
    pipeline = Pipeline(tmp_path)
    pipeline.land(records)
    check_filters(both(pipeline.table), without_nulls(records), ["v"])


def test_what_fits_no_column_is_in_rescued(tmp_path: Path) -> None:
    pipeline = Pipeline(tmp_path)
    pipeline.land_lines(
        [
            "[1]",
            '{"id":1,"v":1,"n":9007199254740993,"a b":{"c.d":"x"}}',
            '{"id":2,"v":1.5,"n":18446744073709551615,"N":1,"":2}',
            r'{"id":3,"v":"x","a b":{"c.d":"\ud800"}}',
            '{"id":4,"v":[1],"id":5}',
            r'{"id":5,"v":1e400,"n":"\u0000"}',
        ]
    )
    rows = [
        {"_rescued": {"$": [1]}},
        {"id": 1, "v": 1, "n": 9007199254740993, "a b": {"c.d": "x"}},
        {"id": 2, "v": 1.5, "_rescued": {"n": 18446744073709551615, "N": 1, '[""]': 2}},
        {"id": 3, "a b": {}, "_rescued": {"v": "x", '["a b"]["c.d"]': r"\ud800"}},
        {"id": 4, "_rescued": {"v": [1], "id": 5}},
        {"id": 5, "_rescued": {"v": float("inf"), "n": "\0"}},
    ]
    check_rows(both(pipeline.table), rows)


def test_metadata_columns(tmp_path: Path) -> None:
    pipeline = Pipeline(tmp_path, metadata=True)
    pipeline.land([{"id": 0, "_offset": "mine"}, {"id": 1}])
    for reader in (DuckDB, PyArrow):
        rows = reader(pipeline.table).rows()
        assert all(row.pop("_timestamp").tzinfo is not None for row in rows)
        assert rows == [
            {"id": 0, "_offset_": "mine", "_topic": "records", "_partition": 0, "_offset": 0},
            {"id": 1, "_topic": "records", "_partition": 0, "_offset": 1},
        ]


def test_awkward_partition_values(tmp_path: Path) -> None:
    values = ["a/b", "x=y", "9%", "08:15", "..", "a b+é", "", None]
    records = [{"id": i, "place": value} for i, value in enumerate(values)]
    pipeline = Pipeline(tmp_path, partition={"fields": ["place"]})
    pipeline.land(records)

    rows = without_nulls(records)
    rows[values.index("")] = {"id": values.index(""), "_rescued": {"place": ""}}
    check_rows(both(pipeline.table), rows)
    check_filters(both(pipeline.table), rows, ["place"])
    assert {file.parent.parent for file in tmp_path.rglob("*.parquet")} == {pipeline.table}
