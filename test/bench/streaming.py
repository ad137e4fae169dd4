"""Measures topic -> hourly Parquet partitions on HDFS beside Spark Structured Streaming, from one broker."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import jars
from inputs import Input, count_lines, generated
from kafka_brokers import Logchute
from lander import RUN, Landed, checked, summarise
from measure import LOGCHUTE, WORK, Cost, cpu_seconds, peak_mib, run
from pyspark.sql import SparkSession, functions
from report import Report

PARTITIONS = 2
WARM_UPS = 2
TARGET = 4

SCHEMA = """id long, ts timestamp, user_id long, session string, event string, url string, referrer string,
    country string, device string, user_agent string, status long, latency_ms double, bytes long, is_bot boolean"""

FILL = """\
name: fill
topics: {{events: {{partitions: {partitions}}}}}
sources:
  - {{name: in, type: file, paths: ["{path}"], topic: events}}
"""

LAND = """\
name: {name}
sinks:
  - {{name: out, type: hdfs, topics: [events], path: "{table}", partition: {{time: ts, by: hour}}}}
"""


class Contest:
    """Spark keeps one session, so that its code is compiled and its start-up is not counted."""

    def __init__(self, source: Path, brokers: str, work: Path) -> None:
        self.source, self.brokers, self.work = source, brokers, work
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable)
        settings = {
            "spark.master": f"local[{PARTITIONS}]",
            "spark.driver.memory": "2g",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraClassPath": jars.spark_connector(),
            "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
            "spark.local.dir": str(work),
            "spark.sql.warehouse.dir": str(work / "warehouse"),
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
            # The records are in order of time, so Spark need not sort them by partition.
            "spark.sql.maxConcurrentOutputFileWriters": "16",
            "spark.log.level": "ERROR",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        self.session = SparkSession.builder.config(map=dict(settings)).getOrCreate()
        self.jvm = self.session._jvm
        assert self.jvm is not None
        self.pid = int(self.jvm.java.lang.ProcessHandle.current().pid())

    def run_once(self, pipeline: str) -> Cost:
        path = Path(tempfile.mkdtemp(dir=self.work)) / "pipeline.yaml"
        path.write_text(pipeline)
        return run([LOGCHUTE, "run", path, "--once", "--brokers", self.brokers, "--log-level", "warn"])[0]

    def logchute(self) -> Landed:
        table = new_table()
        return self.collect(table, self.run_once(LAND.format(name=table.rpartition("/")[2], table=table)))

    def spark(self) -> Landed:
        table, cpu, began = new_table(), cpu_seconds(self.pid), time.monotonic()
        options = {"kafka.bootstrap.servers": self.brokers, "kafka.isolation.level": "read_committed"}
        topic = self.session.readStream.format("kafka").options(
            **options, subscribe="events", startingOffsets="earliest"
        )
        events = topic.load().select(functions.from_json(functions.col("value").cast("string"), SCHEMA).alias("event"))
        rows = events.selectExpr("event.*").selectExpr("*", "to_date(ts) AS dt", "hour(ts) AS hour")
        writer = rows.writeStream.trigger(availableNow=True).partitionBy("dt", "hour")
        writer.start(table, "parquet", checkpointLocation=f"{table}/_checkpoint").awaitTermination()
        return self.collect(table, Cost(cpu_seconds(self.pid) - cpu, time.monotonic() - began, peak_mib(self.pid)))

    def collect(self, table: str, cost: Cost) -> Landed:
        """Moves a table out of HDFS, with Hadoop's own client, and checks it."""
        assert self.jvm is not None
        shutil.rmtree(RUN, ignore_errors=True)
        path = self.jvm.org.apache.hadoop.fs.Path
        files = path(table).getFileSystem(self.session._jsc.hadoopConfiguration())
        files.copyToLocalFile(True, path(table), path((RUN / "table").as_uri()), True)
        return checked(Input(self.source), cost)


def new_table() -> str:
    return f"{os.environ['HDFS_URL'].rstrip('/')}/bench-{uuid.uuid4().hex}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--input", type=Path, help="flat records to use in place of generated ones")
    args = parser.parse_args()
    source, report = (args.input or generated(args.records)).resolve(), Report()

    with tempfile.TemporaryDirectory(dir=WORK) as work, Logchute(1, Path(work), LOGCHUTE, fsync=True) as broker:
        broker.prepare()
        broker.start()
        listing: list[str | Path] = [LOGCHUTE, "topic", "list", "--brokers", broker.brokers]
        broker.wait_until("it serves", lambda: subprocess.run(listing, capture_output=True).returncode == 0)
        contest = Contest(source, broker.brokers, Path(work))
        with contest.session:
            contest.run_once(FILL.format(partitions=PARTITIONS, path=source))
            runs = [(contest.logchute(), contest.spark()) for _ in range(WARM_UPS + args.rounds)][WARM_UPS:]

    work = f"{count_lines(source):,} records to HDFS"
    ours = summarise(report, work, "Logchute", [run[0] for run in runs])
    theirs = summarise(report, work, "Spark", [run[1] for run in runs])
    report.at_least(work, "records per CPU-second", theirs.cost.cpu / ours.cost.cpu, TARGET)
    report.finish("streaming")


if __name__ == "__main__":
    main()
