"""Reads a topic with Spark Structured Streaming, then again from its checkpoint, past an aborted transaction."""

import os
import sys
import tempfile
from pathlib import Path

import jars
from confluent_kafka import IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic
from nodes import PATIENCE, Cluster, eventually
from pyspark.sql import SparkSession

PARTITIONS = 3
RECORDS = 10_000  # in each transaction


def start_spark(folder: Path) -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable)
    return (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.extraClassPath", jars.spark_connector())
        .config("spark.driver.extraJavaOptions", " ".join(jars.JVM_FLAGS))
        .config("spark.sql.warehouse.dir", str(folder / "warehouse"))
        .config("spark.log.level", "ERROR")
        .config("spark.ui.enabled", False)
        .config("spark.ui.showConsoleProgress", False)
        .getOrCreate()
    )


def stream(spark: SparkSession, seeds: str, folder: Path) -> list[int]:
    """Adds what is new in the topic to a table, in several batches, and returns all that the table holds."""
    options = {"kafka.bootstrap.servers": seeds, "kafka.isolation.level": "read_committed", "subscribe": "numbers"}
    source = spark.readStream.format("kafka").options(**options, startingOffsets="earliest", maxOffsetsPerTrigger=6000)
    writer = source.load().selectExpr("int(string(value)) AS n").writeStream.trigger(availableNow=True)
    query = writer.start(str(folder / "table"), "parquet", checkpointLocation=str(folder / "checkpoint"))
    assert query.awaitTermination(PATIENCE)
    return sorted(row.n for row in spark.read.parquet(str(folder / "table")).collect())


def settled(admin: AdminClient) -> bool:
    """A commit may return before its markers are written, and until then a reader stops short of it."""
    latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]

    def end(level: IsolationLevel) -> int:
        asked = {TopicPartition("numbers", partition): latest for partition in range(PARTITIONS)}
        return sum(found.result().offset for found in admin.list_offsets(asked, isolation_level=level).values())

    return end(IsolationLevel.READ_COMMITTED) == end(IsolationLevel.READ_UNCOMMITTED)


def check(seeds: str, folder: Path) -> None:
    admin = AdminClient({"bootstrap.servers": seeds})
    admin.create_topics([NewTopic("numbers", PARTITIONS)])["numbers"].result(PATIENCE)
    producer = Producer({"bootstrap.servers": seeds, "transactional.id": "numbers"})
    producer.init_transactions(PATIENCE)

    def write(first: int) -> None:
        producer.begin_transaction()
        for n in range(first, first + RECORDS):
            producer.produce("numbers", str(n), partition=n % PARTITIONS)
        producer.flush(PATIENCE)

    with start_spark(folder) as spark:
        for first in 0, RECORDS:
            write(-RECORDS)
            producer.abort_transaction(PATIENCE)
            write(first)
            producer.commit_transaction(PATIENCE)
            eventually("the commit is visible", lambda: settled(admin))
            assert stream(spark, seeds, folder) == list(range(first + RECORDS))
            print(f"Spark {spark.version} has each of {first + RECORDS} committed records once, and none aborted")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name), 1) as cluster:
        check(cluster.seeds, Path(name))
