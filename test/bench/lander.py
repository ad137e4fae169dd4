"""Lands a file with Logchute or with DuckDB, and checks the table."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from inputs import Input
from measure import LOGCHUTE, MIB, WORK, Cost, median, run
from report import Report

RUN = WORK / "run"
PEER: list[str | Path] = [sys.executable, Path(__file__).with_name("peer.py")]

PIPELINE = """\
name: bench
topics: {{events: {{{topic}}}}}
sources:
  - {{name: in, type: file, paths: ["{path}"], topic: events, {source}}}
sinks:
  - {{name: out, type: {sink_type}, topics: [events], path: table, {sink}}}
"""


@dataclass(frozen=True)
class Options:
    """What a pipeline has beyond the defaults, as YAML."""

    topic: str = ""
    source: str = ""
    sink: str = ""
    sink_type: str = "parquet"


@dataclass(frozen=True)
class Landed:
    cost: Cost
    parquet_mib: float


DEFAULTS = Options()


def fresh_pipeline(source: Input, options: Options = DEFAULTS) -> Path:
    shutil.rmtree(RUN, ignore_errors=True)
    RUN.mkdir()
    pipeline = RUN / "pipeline.yaml"
    pipeline.write_text(PIPELINE.format(path=source.path.resolve(), **vars(options)))
    return pipeline


def parquet_files() -> list[Path]:
    return list(RUN.rglob("*.parquet"))


def parquet_mib() -> float:
    return sum(path.stat().st_size for path in parquet_files()) / MIB


def checked(source: Input, cost: Cost) -> Landed:
    run([*PEER, "check", source.layout, source.path, RUN / "table"])
    return Landed(cost, parquet_mib())


def logchute(source: Input, options: Options = DEFAULTS, flags: Sequence[str | Path] = ()) -> Landed:
    cost, _ = run([LOGCHUTE, "run", fresh_pipeline(source, options), "--once", "--log-level", "warn", *flags])
    return checked(source, cost)


def duckdb(source: Input) -> Landed:
    output = fresh_pipeline(source).with_name("duckdb.parquet")
    cost, printed = run([*PEER, "convert", source.layout, source.path, output])
    cpu, wall = map(float, printed.split())
    return Landed(replace(cost, cpu=cpu, wall=wall), parquet_mib())


def summarise(report: Report, work: str, who: str, runs: Sequence[Landed]) -> Landed:
    cost, size = median([landed.cost for landed in runs]), runs[-1].parquet_mib
    report.figure(work, who, **vars(cost), parquet_mib=size)
    return Landed(cost, size)
