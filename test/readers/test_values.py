"""Declared types, awkward values and awkward partitions read back in both readers."""

import base64
import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from landing import Pipeline
from readers import DuckDB, PyArrow, Row, both, check_filters, check_rows, without_nulls

# Each declaration, with the type that DuckDB and pyarrow must give it.
DECLARED = {
    "flag": ("boolean", "BOOLEAN", "bool"),
    "small": ("int32", "INTEGER", "int32"),
    "big": ("int64", "BIGINT", "int64"),
    "real": ("double", "DOUBLE", "double"),
    "text": ("string", "VARCHAR", "string"),
    "instant": ("timestamp", "TIMESTAMP WITH TIME ZONE", "timestamp[us, tz=UTC]"),
    "day": ("date", "DATE", "date32[day]"),
    "d9": ("decimal(9,2)", "DECIMAL(9,2)", "decimal128(9, 2)"),
    "d18": ("decimal(18,4)", "DECIMAL(18,4)", "decimal128(18, 4)"),
    "d38": ("decimal(38,10)", "DECIMAL(38,10)", "decimal128(38, 10)"),
    "raw": ("binary", "BLOB", "binary"),
    "doc": ("json", "JSON", "string"),
    "counts": ("map<string,int32>", "MAP(VARCHAR, INTEGER)", "map<string, int32 ('counts')>"),
    "days": ("list<date>", "DATE[]", "list<element: date32[day]>"),
}


def declared_row(rng: random.Random, sign: int) -> Row:
    def decimal(precision: int, scale: int) -> Decimal:
        return Decimal(f"{sign * rng.randrange(10 ** rng.randint(1, precision))}e-{scale}")

    day = date(1970, 1, 1) + timedelta(days=sign * rng.randrange(50_000))
    row = {
        "flag": sign > 0,
        "small": sign * rng.randrange(2**31),
        "big": sign * rng.randrange(2**63),
        "real": sign * rng.randrange(10),
        "text": f"{day}T00:00:00+01:00",
        "instant": datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=sign * rng.randrange(2**52)),
        "day": day,
        "d9": decimal(9, 2),
        "d18": decimal(18, 4),
        "d38": decimal(38, 10),
        "raw": rng.randbytes(rng.choice([0, 2, 100])),
        "doc": json.dumps(rng.choice([1, "x", [None], {"a": {}}])),
        "counts": {key: rng.choice([1, None]) for key in rng.sample(["", "k", "K", "a.b"], rng.randrange(4))},
        "days": [day, None][: rng.randrange(3)],
    }
    return {name: value for name, value in row.items() if rng.random() < 0.8}


def as_record(row: Row) -> str:
    def spell(value: object) -> str:
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        return value.isoformat() if isinstance(value, date) else str(value)

    return json.dumps(row | {"doc": json.loads(row.get("doc", "null"))}, default=spell)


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
