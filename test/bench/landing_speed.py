"""Measures file -> log -> Parquet beside DuckDB in three layouts, without transactions, and after kill -9."""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

from inputs import Input, generated, reshaped
from lander import Options, duckdb, fresh_pipeline, logchute, parquet_files, summarise
from measure import LOGCHUTE
from report import Report


def restart_seconds(source: Input, rounds: int) -> list[float]:
    """Kills a busy pipeline again and again, and times each start to the next commit's files."""
    pipeline = fresh_pipeline(source, Options(sink="flush: {every: 200ms}"))
    command: list[str | Path] = [LOGCHUTE, "run", pipeline, "--listen", "127.0.0.1:0", "--http", "off"]
    seconds = []
    for _ in range(rounds + 1):
        # One more file may be the last run's commit, which this one only publishes.
        enough, began = len(parquet_files()) + 2, time.monotonic()
        with subprocess.Popen([*command, "--log-level", "error"]) as process:
            try:
                while len(parquet_files()) < enough:
                    if process.poll() is not None or time.monotonic() - began > 60:
                        sys.exit("the pipeline did not land anything after a restart")
                    time.sleep(0.01)
                seconds.append(time.monotonic() - began)
            finally:
                process.kill()
    return seconds[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--input", type=Path, help="flat records to use in place of generated ones")
    args = parser.parse_args()
    flat, report = args.input or generated(args.records), Report()

    for source, target in (Input(flat), 1.0), (reshaped(flat, "shuffled"), 1.3), (reshaped(flat, "nested"), 1.3):
        runs = [(logchute(source), duckdb(source)) for _ in range(args.rounds)]
        work = f"{source.layout} file to Parquet"
        ours = summarise(report, work, "Logchute", [run[0] for run in runs])
        theirs = summarise(report, work, "DuckDB", [run[1] for run in runs])
        report.at_most(work, "CPU against DuckDB's", ours.cost.cpu / theirs.cost.cpu, target)
        report.at_most(work, "size against DuckDB's", ours.parquet_mib / theirs.parquet_mib, 1.1)
        report.at_most(work, "peak MiB", ours.cost.peak_mib, 256)

    loose = Options(source="delivery: at-least-once")
    pairs = [(logchute(Input(flat)), logchute(Input(flat), loose)) for _ in range(args.rounds)]
    summarise(report, "the source's delivery", "exactly-once", [pair[0] for pair in pairs])
    summarise(report, "the source's delivery", "at-least-once", [pair[1] for pair in pairs])

    restarts = restart_seconds(Input(generated(10 * args.records)), args.rounds)
    report.figure("landing again after kill -9", "Logchute", median=statistics.median(restarts), worst=max(restarts))
    report.finish("landing")


if __name__ == "__main__":
    main()
