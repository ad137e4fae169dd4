"""A column of every type that can be declared, and seeded rows for them."""

import base64
import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from readers import Row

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
