"""Measures what a Go plugin's process boundary adds to file -> log -> Parquet, beside DuckDB's whole conversion."""

import argparse
import statistics
import subprocess
from pathlib import Path

from inputs import Input, generated
from lander import Options, duckdb, logchute, summarise
from measure import ROOT, WORK
from report import Report

PLUGINS = WORK / "plugins"
# The most that the boundary may add, as a share of DuckDB's CPU.
BUDGET = 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--input", type=Path, help="records to use in place of generated ones")
    args, _ = parser.parse_known_args()  # `make bench` gives every benchmark the same options.
    source, report = Input(args.input or generated(args.records)), Report()
    subprocess.run(["go", "build", "-o", PLUGINS / "logchute-served", "./test/bench/plugin"], cwd=ROOT, check=True)

    # The CPU is that of both processes, since Logchute waits for its plugins. The peak is the larger one's.
    served, flags = Options(sink_type="served"), ["--plugin-dir", str(PLUGINS)]
    runs = [(logchute(source), logchute(source, served, flags), duckdb(source)) for _ in range(args.rounds)]

    work = "the parquet sink"
    summarise(report, work, "built in", [run[0] for run in runs])
    summarise(report, work, "as a plugin", [run[1] for run in runs])
    peer = summarise(report, work, "DuckDB", [run[2] for run in runs])
    added = statistics.median(run[1].cost.cpu - run[0].cost.cpu for run in runs)
    report.at_most(work, "added CPU against DuckDB's", added / peer.cost.cpu, BUDGET)
    report.finish("plugin")
    if added >= BUDGET * peer.cost.cpu:
        raise SystemExit("the process boundary is over its budget")


if __name__ == "__main__":
    main()
