"""Spark reads tables straight from real HDFS, which `make up SERVICE=hdfs` starts."""

import json
import os
import random
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from declared import DECLARED, as_record, declared_row
from landing import Pipeline
from pyspark.sql import SparkSession
from readers import DuckDBView, Filter, Row, check_filters, check_rows, without_nulls
from spark import Spark, SparkView


@dataclass
class Folder:
    """A folder on HDFS, by way of Hadoop's own client."""

    session: SparkSession
    url: str

    def call(self, method: str, *arguments: object) -> None:
        path = self.session._jvm.org.apache.hadoop.fs.Path(self.url)
        getattr(path.getFileSystem(self.session._jsc.hadoopConfiguration()), method)(path, *arguments)

    def copy_to(self, local: Path) -> None:
        self.call("copyToLocalFile", self.session._jvm.org.apache.hadoop.fs.Path(local.as_uri()))


@pytest.fixture
def folder(session: SparkSession) -> Iterator[Folder]:
    url = os.environ.get("HDFS_URL")
    assert url, "HDFS_URL is not set; run `make test-integration`"
    made = Folder(session, f"{url.rstrip('/')}/readers-{uuid.uuid4().hex}")
    yield made
    made.call("delete", True)


@pytest.mark.parametrize("file_format", ["parquet", "jsonl"])
def test_spark_reads_the_table_and_prunes_partitions(
    tmp_path: Path, session: SparkSession, folder: Folder, file_format: str
) -> None:
    partition = {"time": "ts", "unit": "s", "fields": ["place"]}
    pipeline = Pipeline(tmp_path, type="hdfs", path=folder.url, format=file_format, partition=partition)
    days, places, commits = 3, ["a/b", "x=y é", None], [{"o": {"a": 1}}, {"o": {"a": 2, "b": ["new"]}, "late": 1.5}]
    rows: list[Row] = []
    for fields in commits:
        records = []
        for i in range(len(rows), len(rows) + 90):
            ts = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=i % days, seconds=i)
            records.append({"id": i, "ts": int(ts.timestamp()), "place": places[i // days % len(places)], **fields})
            rows.append(without_nulls(records[-1]) | {"dt": ts.date()})
        pipeline.land(records)

    by_path = session.read.option("mergeSchema", "true").format(file_format.removesuffix("l")).load(folder.url)
    readers = [Spark(by_path)]
    for engine in ["spark", "hive"] if file_format == "parquet" else ["spark"]:
        view = SparkView(session, engine)
        view.run(pipeline.ddl(engine))
        readers.append(view)

    check_rows(readers, rows)
    check_filters(readers, rows, ["dt", "place", "late"], brief=True)
    for reader in readers:
        assert reader.files_read(Filter("id", ">", -1)) == len(commits) * days * len(places)
        assert reader.files_read(Filter("dt", "=", date(2026, 1, 2))) == len(commits) * len(places)
        assert reader.files_read(Filter("place", "=", "a/b")) == len(commits) * days


@pytest.mark.parametrize("engine", ["duckdb", "spark", "hive"])
def test_json_lines_of_every_type_read_back(tmp_path: Path, session: SparkSession, folder: Folder, engine: str) -> None:
    columns = {name: types[0] for name, types in DECLARED.items()}
    sink = {"type": "hdfs", "path": folder.url, "format": "jsonl", "columns": columns, "partition": {"fields": ["zip"]}}
    rng = random.Random(3)
    rows: list[Row] = []
    # Hive's text reader needs Hadoop's native library for zstd, which Spark does not bring.
    for compression in ["none", "gzip"] if engine == "hive" else ["none", "gzip", "zstd"]:
        batch = [
            {"id": i, "zip": ["01234", None][i % 2], **declared_row(rng, rng.choice([-1, 1])), "doc": "[1]"}
            for i in range(len(rows), len(rows) + 20)
        ]
        misfit = {"id": len(rows) + 20, "big": 1.5, "small": "many", "flag": True}
        pipeline = Pipeline(tmp_path, compression=compression, **sink)
        pipeline.land_lines([*map(as_record, batch), json.dumps(misfit)])
        rows += without_nulls([as_hive_reads(row) if engine == "hive" else row for row in batch])
        rows.append({"id": misfit["id"], "flag": True})

    script = pipeline.ddl(engine)
    if engine == "duckdb":
        folder.copy_to(tmp_path / "copy")
        view, script = DuckDBView(), script.replace(folder.url, str(tmp_path / "copy"))
    else:
        view = SparkView(session, engine)
    view.run(script)
    check_rows([view], rows)
    check_filters([view], rows, ["zip", "big", "text", "day"], brief=True)


def as_hive_reads(row: Row) -> Row:
    """Turns the timestamp and the nested values into the record's text for them."""

    def text(value: object) -> str:
        return value.isoformat() if isinstance(value, date) else json.dumps(value, separators=(",", ":"), default=str)

    return row | {name: text(row[name]) for name in ("instant", "counts", "days") if name in row}
