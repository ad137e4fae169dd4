"""DuckDB and pyarrow behind one interface, each reading a table as its users would."""

import json
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
from landing import VIEW

Row = dict[str, Any]

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {"=": operator.eq, "<": operator.lt, ">": operator.gt}
IS_NULL = "IS NULL"


@dataclass(frozen=True)
class Filter:
    """A comparison of one column with a value, or a test for null."""

    column: str  # with dots between the names of nested fields
    test: str
    value: object = None

    def holds(self, found: object) -> bool:
        if self.test == IS_NULL:
            return found is None
        return found is not None and bool(COMPARISONS[self.test](found, self.value))


class Reader(Protocol):
    def rows(self) -> list[Row]:
        """Returns every row in order of id, without null members, and with _rescued decoded."""

    def ids(self, where: Filter) -> list[int]:
        """Returns the sorted ids of the rows that match. The reader is free to use statistics."""


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})


class DuckDB:
    def __init__(self, table: Path, *, file_by_file: bool = False) -> None:
        """Reading file by file avoids a fault in DuckDB 2.0.1, which docs/connectors/querying.md describes."""
        self.db = _connect()
        paths = sorted(table.rglob("*.parquet")) if file_by_file else [table / "**" / "*.parquet"]
        scans = [f"FROM read_parquet('{path}', union_by_name = true, hive_partitioning = true)" for path in paths]
        self.db.execute("CREATE VIEW landed AS " + " UNION ALL BY NAME ".join(scans))

    def rows(self) -> list[Row]:
        result = self.db.execute("FROM landed")
        names = [column[0] for column in result.description]
        return tidy(dict(zip(names, values, strict=True)) for values in result.fetchall())

    def ids(self, where: Filter) -> list[int]:
        column = ".".join(f'"{name}"' for name in where.column.split("."))
        test, values = (IS_NULL, []) if where.test == IS_NULL else (f"{where.test} ?", [where.value])
        found = self.db.execute(f"SELECT id FROM landed WHERE {column} {test}", values).fetchall()
        return sorted(row[0] for row in found)


class DuckDBView(DuckDB):
    """Reads through the DDL of `logchute schema`."""

    def __init__(self) -> None:
        self.db = _connect()

    def run(self, script: str) -> None:
        self.db.execute(script)
        self.db.execute(f"CREATE OR REPLACE VIEW landed AS FROM {VIEW}")


class PyArrow:
    def __init__(self, table: Path) -> None:
        found = ds.dataset(table, partitioning="hive")
        schemas = [found.schema, *(fragment.physical_schema for fragment in found.get_fragments())]
        options = ds.ParquetFragmentScanOptions(page_checksum_verification=True)
        self.dataset = ds.dataset(
            table,
            schema=pa.unify_schemas(schemas),
            format=ds.ParquetFileFormat(default_fragment_scan_options=options),
            partitioning="hive",
        )

    def rows(self) -> list[Row]:
        return tidy(self.dataset.to_table().to_pylist(maps_as_pydicts="strict"))

    def ids(self, where: Filter) -> list[int]:
        column = ds.field(*where.column.split("."))
        test = column.is_null() if where.test == IS_NULL else COMPARISONS[where.test](column, pa.scalar(where.value))
        return sorted(self.dataset.to_table(columns=["id"], filter=test)["id"].to_pylist())


def tidy(rows: Iterable[Row]) -> list[Row]:
    tidied = [without_nulls(row) for row in rows]
    for row in tidied:
        if "_rescued" in row:
            row["_rescued"] = json.loads(row["_rescued"])
    return sorted(tidied, key=lambda row: row.get("id", -1))


def without_nulls(value: Any) -> Any:
    """Drops null members: a table cannot tell them from missing ones."""
    if isinstance(value, dict):
        return {name: without_nulls(member) for name, member in value.items() if member is not None}
    if isinstance(value, list):
        return [without_nulls(element) for element in value]
    return value


def both(table: Path) -> list[Reader]:
    return [DuckDB(table), PyArrow(table)]


def check_filters(
    readers: Sequence[Reader], rows: Sequence[Row], columns: Iterable[str], *, brief: bool = False
) -> None:
    """Compares each reader's answers with rows, around the least, middle and greatest value of each column.

    A brief check, for slow readers, asks only for nulls and for the middle value.
    """
    for column in columns:
        found: list[Any] = list(rows)
        for name in column.split("."):
            found = [None if parent is None else parent.get(name) for parent in found]
        values = sorted({value for value in found if not isinstance(value, dict | list | None)})
        middle = values[len(values) // 2 :][:1]
        tests, probes = (["="], {*middle}) if brief else ([*COMPARISONS], {*values[:1], *middle, *values[-1:]})
        for where in [Filter(column, IS_NULL), *(Filter(column, t, probe) for t in tests for probe in probes)]:
            want = [row["id"] for row, value in zip(rows, found, strict=True) if where.holds(value)]
            for reader in readers:
                if (got := reader.ids(where)) != want:
                    raise AssertionError(f"{type(reader).__name__} finds {len(got)} rows, not {len(want)}: {where}")


def check_rows(readers: Sequence[Reader], rows: Sequence[Row]) -> None:
    """Compares each reader's full scan with rows, which are in order of id and have no null members."""
    for reader in readers:
        for got, want in zip(reader.rows(), rows, strict=True):
            if got != want:
                raise AssertionError(f"{type(reader).__name__} reads\n{got}\nand not\n{want}")
