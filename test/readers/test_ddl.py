"""The DDL of `logchute schema` runs, and reads what landed. Hive's runs in Spark, with its Hive support."""

import random
from datetime import date
from pathlib import Path

import pytest
from declared import DECLARED, as_record, declared_row
from landing import VIEW, Pipeline
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from readers import DuckDBView, Filter, Row, check_filters, check_rows, without_nulls
from spark import SparkView

View = DuckDBView | SparkView


@pytest.fixture(params=["duckdb", "spark", "hive"])
def engine(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def view(engine: str, request: pytest.FixtureRequest) -> View:
    return DuckDBView() if engine == "duckdb" else SparkView(request.getfixturevalue("session"), engine)


def test_every_type_reads_back(tmp_path: Path, engine: str, view: View) -> None:
    pipeline = Pipeline(tmp_path, columns={name: types[0] for name, types in DECLARED.items()})
    rng = random.Random(2)
    rows: list[Row] = []
    for sign in (-1, 1):
        batch = [{"id": len(rows) + i, **declared_row(rng, sign)} for i in range(50)]
        pipeline.land_lines(map(as_record, batch))
        rows += without_nulls(batch)

    view.run(pipeline.ddl(engine))
    check_rows([view], rows)
    check_filters([view], rows, [name for name in DECLARED if name != "doc"], brief=engine != "duckdb")


def test_running_it_again_follows_the_schema_and_deletes_nothing(tmp_path: Path, engine: str, view: View) -> None:
    pipeline = Pipeline(tmp_path, partition={"fields": ["k"]})
    first = [{"id": i, "k": "a", "v": v, "o": v and {"a": i}, "l": [{"x": i}]} for i, v in enumerate([None, "x", "y"])]
    pipeline.land(first)
    view.run(pipeline.ddl(engine))
    assert view.ids(Filter("v", "=", "x")) == [1]
    assert view.ids(Filter("v", "IS NULL")) == [0]

    grown = [
        {"id": 3, "k": "a", "o": {"inner": {"b": "deep"}, "a": 7}, "l": [{"y": [1.5]}, None], "late": True},
        {"id": 4, "k": "b", "o": None},
    ]
    same_schema = [{"id": 5, "k": "b"}, {"id": 6, "k": "c"}]
    rows = first
    for records in (grown, same_schema):
        pipeline.land(records)
        rows = without_nulls(rows + records)
        files = sorted(pipeline.table.rglob("*"))
        view.run(pipeline.ddl(engine))
        check_rows([view], rows)
        assert sorted(pipeline.table.rglob("*")) == files
    check_filters([view], rows, ["o", "o.a", "o.inner.b", "late"], brief=engine != "duckdb")


def test_partition_columns_keep_their_values(tmp_path: Path, engine: str, view: View) -> None:
    values = ["01234", "1234", "a/b", "x=y", "9%", "%41", "08:15", "..", "a b+é", "it's", "NULL", None]
    times = ["2026-01-01T09:30:00", "2026-01-02T00:00:00", None]
    records = [{"id": i, "Zip code": value, "ts": times[i % 3]} for i, value in enumerate(values)]
    folder = tmp_path / ("it's; 9%20 k=v" + ("" if engine == "hive" else " ${a} [b]*"))
    folder.mkdir()
    pipeline = Pipeline(folder, partition={"time": "ts", "by": "hour", "fields": ["Zip code"]})
    pipeline.land(records)

    periods = [{"dt": date(2026, 1, 1), "hour": 9}, {"dt": date(2026, 1, 2), "hour": 0}, {}]
    rows = without_nulls([record | periods[record["id"] % 3] for record in records])
    view.run(pipeline.ddl(engine))
    check_rows([view], rows)
    check_filters([view], rows, ["dt", "hour", "Zip code"], brief=engine != "duckdb")
    for i, value in enumerate(values[:-1]):
        assert view.ids(Filter("Zip code", "=", value)) == [i]


def test_partition_columns_of_numbers_and_booleans_have_their_types(tmp_path: Path, engine: str, view: View) -> None:
    records = [
        {"id": 0, "shard-id": 9007199254740993, "x": 1.5, "ok": True, "mixed": 1},
        {"id": 1, "shard-id": -7, "x": 1e300, "ok": False, "mixed": "one"},
        {"id": 2},
    ]
    fields = ["shard-id", "x", "ok", "mixed"]
    pipeline = Pipeline(tmp_path, partition={"fields": fields})
    pipeline.land(records)

    rows = [records[0] | {"mixed": "1"}, *records[1:]]
    view.run(pipeline.ddl(engine))
    check_rows([view], rows)
    check_filters([view], rows, fields, brief=engine != "duckdb")


def test_awkward_names_are_quoted_or_said_to_be_left_out(tmp_path: Path, engine: str, view: View) -> None:
    words = ["select", "Upper"]
    unusual = ["a b", "q'\"`", "é", "x-y(1)", "back\\slash"]
    punctuated = ["a.b", "a,b", "a;b", "a:b"]
    names = [*words, *unusual, *punctuated, "${x}"]
    top, nested = {
        "duckdb": (names, names),
        "spark": (names[:-1], names[:-1]),
        "hive": (words + unusual, words),
    }[engine]

    def fields(kept: list[str]) -> Row:
        return {name: names.index(name) for name in kept}

    pipeline = Pipeline(tmp_path)
    pipeline.land([{"id": 0, **fields(names), "o": fields(names)}])
    script = pipeline.ddl(engine)
    view.run(script)
    check_rows([view], [{"id": 0, **fields(top), "o": fields(nested)}])
    assert script.count("-- Left out: ") == 2 * len(names) - len(top) - len(nested)


@pytest.mark.parametrize("engine", ["spark", "hive"])
def test_a_table_that_has_the_name_of_the_view_survives(tmp_path: Path, engine: str, session: SparkSession) -> None:
    pipeline, view = Pipeline(tmp_path), SparkView(session, engine)
    pipeline.land([{"id": 0}])
    view.run(f"CREATE TABLE {VIEW} USING parquet AS SELECT 7 AS id;\n")
    with pytest.raises(AnalysisException, match="EXPECT_VIEW_NOT_TABLE"):
        view.run(pipeline.ddl(engine))
    assert view.rows() == [{"id": 7}]
