"""Measures file -> log -> Parquet beside DuckDB, how that cost grows, and a restart after kill -9."""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from measure import MIB, Cost, median, run

ROOT = Path(__file__).resolve().parents[2]
LOGCHUTE = ROOT / "bin" / "logchute"
WORK = ROOT / ".cache" / "bench"
PEER: list[str | Path] = [sys.executable, Path(__file__).with_name("peer.py")]

PIPELINE = """\
name: bench
sources:
  - {{name: in, type: file, paths: ["{source}"], topic: events}}
sinks:
  - {{name: out, type: parquet, topics: [events], path: table{options}}}
"""


def generated(count: int) -> Path:
    path = WORK / f"events-{count}.jsonl"
    if not path.exists():
        partial = path.with_suffix(".partial")
        with partial.open("wb") as out:
            subprocess.run([WORK / "events", str(count), "1"], stdout=out, check=True)
        partial.rename(path)
    return path


def fresh_pipeline(source: Path, options: str = "") -> Path:
    shutil.rmtree(WORK / "run", ignore_errors=True)
    (WORK / "run").mkdir()
    pipeline = WORK / "run" / "pipeline.yaml"
    pipeline.write_text(PIPELINE.format(source=source.resolve(), options=options))
    return pipeline


def parquet_files() -> list[Path]:
    return list((WORK / "run").rglob("*.parquet"))


def parquet_mib() -> float:
    return sum(path.stat().st_size for path in parquet_files()) / MIB


def logchute(source: Path) -> tuple[Cost, float]:
    cost, _ = run([LOGCHUTE, "run", fresh_pipeline(source), "--once"])
    run([*PEER, "check", source, WORK / "run" / "table"])
    return cost, parquet_mib()


def duckdb(source: Path) -> tuple[Cost, float]:
    output = fresh_pipeline(source).with_name("duckdb.parquet")
    cost, printed = run([*PEER, "convert", source, output])
    cpu, wall = map(float, printed.split())
    return replace(cost, cpu=cpu, wall=wall), parquet_mib()


def restart_seconds(source: Path, rounds: int) -> list[float]:
    """Kills a busy pipeline again and again, and times each start to the next commit's files."""
    pipeline = fresh_pipeline(source, ", flush: {every: 200ms}")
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


def report(name: str, runs: list[tuple[Cost, float]]) -> Cost:
    cost = median([cost for cost, _ in runs])
    print(f"{name:<28}{cost.cpu:>8.2f}{cost.wall:>8.2f}{cost.peak_mib:>10.0f}{runs[-1][1]:>13.1f}")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--input", type=Path, help="records to use in place of generated ones")
    parser.add_argument("--large-input", type=Path, help="ten times as many")
    args = parser.parse_args()
    small = args.input or generated(args.records)
    large = args.large_input or generated(args.records * 10)

    ours, theirs, ours_large = [], [], []
    for _ in range(args.rounds):
        ours.append(logchute(small))
        theirs.append(duckdb(small))
        ours_large.append(logchute(large))
    restarts = restart_seconds(large, args.rounds)
    shutil.rmtree(WORK / "run")

    print(f"{f'medians of {args.rounds} rounds':<28}{'CPU s':>8}{'wall s':>8}{'peak MiB':>10}{'Parquet MiB':>13}")
    base = report("Logchute", ours)
    peer = report("DuckDB, one thread", theirs)
    tenfold = report("Logchute, 10x the records", ours_large)
    print(f"\nCPU against DuckDB: {base.cpu / peer.cpu:.2f}x")
    print(f"CPU for 10x the records: {tenfold.cpu / base.cpu:.1f}x")
    print(f"Landing again after kill -9: median {statistics.median(restarts):.2f} s, worst {max(restarts):.2f} s")


if __name__ == "__main__":
    main()
