"""One small local Spark session, and readers on it."""

import os
import sys
import uuid
from pathlib import Path

from landing import VIEW
from pyspark.sql import DataFrame, SparkSession, functions
from readers import COMPARISONS, IS_NULL, Filter, Row, tidy


def start(folder: Path) -> SparkSession:
    """Starts a session with Hive support that listens on loopback, and writes only under folder."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable)
    java = f"-Dderby.system.home={folder} -Djava.io.tmpdir={folder} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.master": "local[2]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": java,
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.sources.parallelPartitionDiscovery.threshold": "1000",
        "spark.hadoop.hive.exec.scratchdir": str(folder / "scratch"),
        "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
    }
    return SparkSession.builder.config(map=dict(settings)).enableHiveSupport().getOrCreate()


class Spark:
    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame

    def rows(self) -> list[Row]:
        return tidy(self.frame.toArrow().to_pylist(maps_as_pydicts="strict"))

    def ids(self, where: Filter) -> list[int]:
        return sorted(row.id for row in self._select(where).collect())

    def files_read(self, where: Filter) -> int:
        """Runs a query, and returns the number of files that its scan reports."""
        query = self._select(where)
        query.collect()
        scan = query._jdf.queryExecution().executedPlan().collectLeaves().head()
        return int(scan.metrics().apply("numFiles").value())

    def _select(self, where: Filter) -> DataFrame:
        column = functions.col(".".join(f"`{name}`" for name in where.column.split(".")))
        test = column.isNull() if where.test == IS_NULL else COMPARISONS[where.test](column, functions.lit(where.value))
        return self.frame.where(test).select("id")


class SparkView(Spark):
    """Reads through the DDL of `logchute schema`, in a database of its own."""

    def __init__(self, session: SparkSession, engine: str) -> None:
        self._session = session
        # In Hive, a cast that fails gives null. A view keeps the setting that it was made with.
        self._ansi = engine != "hive"
        self._database = f"db_{uuid.uuid4().hex}"
        session.sql(f"CREATE DATABASE {self._database}")

    def run(self, script: str) -> None:
        self._session.conf.set("spark.sql.ansi.enabled", self._ansi)
        self._session.sql(f"USE {self._database}")
        for statement in script.split(";\n")[:-1]:
            self._session.sql(statement)
        self.frame = self._session.table(VIEW)
