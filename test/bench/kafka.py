"""Measures the broker beside Apache Kafka: throughput, latency, the price of fsync, and the time to start."""

import argparse
import contextlib
import os
import random
import statistics
import string
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import kafka_clients as clients
from kafka_brokers import Cluster, Kafka, Logchute, jars
from kafka_clients import Load
from kafka_probe import offer
from measure import LOGCHUTE, MIB, WORK, Cost, median
from report import Report

ROWS = ("throughput", "latency", "fsync", "start")
MB = 1_000_000
LATENCY_RECORD_BYTES = 1000


def payloads(work: Path, size: int) -> Path:
    path, letters = work / f"payloads-{size}", random.Random(size)
    path.write_text("\n".join("".join(letters.choices(string.ascii_letters, k=size)) for _ in range(1000)))
    return path


def disk_seconds(work: Path, size: int) -> float:
    """The time to write that many bytes to a new file, with an fdatasync after each MiB."""
    block, began = os.urandom(MIB), time.monotonic()
    with tempfile.TemporaryFile(dir=work, buffering=0) as file:
        for _ in range(size // MIB):
            file.write(block)
            os.fdatasync(file.fileno())
        return time.monotonic() - began


def in_turns(clusters: Sequence[Cluster], rounds: int) -> Iterator[Cluster]:
    """Reverses the order each round, so that none always follows another."""
    for number in range(rounds):
        yield from clusters[:: -1 if number % 2 else 1]


def summarise(report: Report, label: str, who: Cluster, loads: Sequence[Load], size: int) -> Load:
    load = Load(median([load.broker for load in loads]), statistics.median(load.client_cpu for load in loads))
    rates = {"mb_per_s": size / MB / load.broker.wall, "mb_per_cpu_s": size / MB / load.broker.cpu}
    report.figure(label, who.name, **asdict(load.broker), client_cpu=load.client_cpu, **rates)
    return load


def compare(report: Report, label: str, ours: Load, theirs: Load) -> None:
    share = ours.client_cpu / (ours.client_cpu + ours.broker.cpu)
    note = f"the client limits it: it takes {share:.0%} of the CPU" if share > 2 / 3 else ""
    report.at_least(label, "bytes per CPU-second / Kafka's", theirs.broker.cpu / ours.broker.cpu, 1.5)
    report.at_least(label, "throughput / Kafka's", theirs.broker.wall / ours.broker.wall, 1, note)
    report.at_most(label, "peak memory / Kafka's", ours.broker.peak_mib / theirs.broker.peak_mib, 0.2)


def throughput(report: Report, args: argparse.Namespace, work: Path, clusters: Sequence[Cluster], size: int) -> None:
    """clusters has Logchute first, then Kafka or Logchute with fsync, or both."""
    ours, nodes = clusters[0], clusters[0].nodes
    records, lines = args.megabytes * MB // size, payloads(work, size)
    produced: dict[Cluster, list[Load]] = {cluster: [] for cluster in clusters}
    consumed: dict[Cluster, list[Load]] = {cluster: [] for cluster in clusters}
    for cluster in in_turns(clusters, args.warm_ups + args.rounds):
        with clients.topic(cluster) as name:
            produced[cluster].append(clients.produce(cluster, name, records, lines, args.producer))
            if "throughput" in args.rows and not syncs(cluster):
                consumed[cluster].append(clients.consume(cluster, name, records, size))

    for verb, loads in ("produce", produced), ("consume", consumed):
        label = f"{verb}, {size} B, {describe(nodes)}"
        medians = {c: summarise(report, label, c, loads[c][args.warm_ups :], records * size) for c in loads if loads[c]}
        for other in list(medians)[1:]:
            if not syncs(other):
                compare(report, label, medians[ours], medians[other])
                continue
            # Every replica writes to the one disk.
            disk = statistics.median(disk_seconds(work, records * size) for _ in range(args.rounds)) * nodes
            report.figure(label, "the disk", wall=disk, mb_per_s=records * size / MB / disk)
            on, off = medians[other].broker.wall, medians[ours].broker.wall
            note = f"{off / on:.2f} of fsync off, {disk / on:.2f} of the disk"
            report.at_least(label, "fsync on / the slower of the two", max(off, disk) / on, 0.7, note)


def latency(report: Report, args: argparse.Namespace, clusters: Sequence[Cluster]) -> None:
    label = f"latency, {args.rate}/s, {describe(clusters[0].nodes)}"
    runs: dict[Cluster, list[tuple[float, float]]] = {cluster: [] for cluster in clusters}
    for cluster in in_turns(clusters, args.warm_ups + args.rounds):
        runs[cluster].append(clients.latency(cluster, args.rate, args.seconds, LATENCY_RECORD_BYTES))
    tails = []
    for cluster in clusters:
        p50, p99 = map(statistics.median, zip(*runs[cluster][args.warm_ups :], strict=True))
        report.figure(label, cluster.name, p50_ms=p50, p99_ms=p99)
        tails.append(p99)
    report.at_most(label, "p99 / Kafka's", tails[0] / tails[1], 1)


def first_record(cluster: Cluster, topic: str) -> tuple[Cost, int]:
    """Starts a stopped broker, and returns the cost of getting one record accepted, and its offset."""
    offsets: list[int | None] = []

    def accepted() -> bool:
        offsets.append(offer(cluster.ports[0], topic))
        return offsets[-1] is not None

    began = time.monotonic()
    cluster.start()
    cluster.wait_until("it accepts a record", accepted, pause=0.002)
    assert offsets[-1] is not None
    return cluster.cost_since(0, time.monotonic() - began), offsets[-1]


def start(report: Report, args: argparse.Namespace, work: Path) -> None:
    """Logchute has its default of fsync on. An empty Kafka has been formatted, and that is not timed."""
    with Logchute(1, work, args.logchute, fsync=True) as ours, Kafka(1, work) as theirs:
        empty: dict[Cluster, list[Cost]] = {ours: [], theirs: []}
        for cluster in in_turns([ours, theirs], args.rounds):
            cluster.prepare()
            cost, offset = first_record(cluster, "first")
            clients.expect(cluster, "the first offset", offset, 0)
            empty[cluster].append(cost)
            cluster.discard()

        # One at a time, so that the disk holds one log.
        full: dict[Cluster, list[Cost]] = {ours: [], theirs: []}
        records, size = round(args.log_gigabytes * 1e9 / 50_000), 50_000
        for cluster in full:
            cluster.prepare()
            first_record(cluster, "first")
            name = clients.create_topic(cluster, clients.PARTITIONS)
            clients.produce(cluster, name, records, payloads(work, size), ["batch.size=1000000"])
            for number in range(1, args.rounds + 1):
                cluster.stop()
                full[cluster].append(first_record(cluster, name)[0])
                clients.expect(cluster, "records after a restart", clients.stored(cluster, name), records + number)
            cluster.discard()

    for label, costs in ("start, empty", empty), (f"start, {args.log_gigabytes:g} GB", full):
        for cluster in costs:
            report.figure(label, cluster.name, **asdict(median(costs[cluster])))
        report.at_most(label, "time / Kafka's", median(costs[ours]).wall / median(costs[theirs]).wall, 0.1)


def syncs(cluster: Cluster) -> bool:
    return isinstance(cluster, Logchute) and cluster.fsync


def describe(nodes: int) -> str:
    return "one node" if nodes == 1 else f"{nodes} replicas"


def under_load(report: Report, args: argparse.Namespace, work: Path, nodes: int) -> None:
    rows = set(args.rows)
    clusters: list[Cluster] = [Logchute(nodes, work, args.logchute, fsync=False)]
    if rows & {"throughput", "latency"}:
        clusters.append(Kafka(nodes, work))
    if "fsync" in rows:
        clusters.append(Logchute(nodes, work, args.logchute, fsync=True))
    with contextlib.ExitStack() as running:
        for cluster in clusters:
            running.enter_context(cluster).prepare()
            cluster.start()
            clients.await_brokers(cluster)
        if rows & {"throughput", "fsync"}:
            loaded = [cluster for cluster in clusters if "throughput" in rows or isinstance(cluster, Logchute)]
            for size in args.sizes:
                throughput(report, args, work, loaded, size)
        if "latency" in rows:
            latency(report, args, clusters)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="what to measure")
    parser.add_argument("--rounds", type=int, default=3, help="rounds that count")
    parser.add_argument("--warm-ups", type=int, default=3, help="rounds before those")
    parser.add_argument("--nodes", nargs="+", type=int, default=[1, 3], help="cluster sizes")
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 1000], help="bytes in a record")
    parser.add_argument("--megabytes", type=int, default=200, help="of records in each run")
    parser.add_argument("--producer", nargs="+", default=[], metavar="K=V", help="properties other than the defaults")
    parser.add_argument("--rate", type=int, default=1000, help="records a second, for latency")
    parser.add_argument("--seconds", type=int, default=4, help="of each latency run")
    parser.add_argument("--log-gigabytes", type=float, default=10, help="to start on")
    parser.add_argument("--logchute", type=Path, default=LOGCHUTE, help="the binary")
    parser.add_argument("--smoke", action="store_true", help="default to sizes that only show that every row runs")
    if parser.parse_args().smoke:
        parser.set_defaults(rounds=1, warm_ups=0, sizes=[100], megabytes=10, rate=200, seconds=1, log_gigabytes=0.01)
    args = parser.parse_args()
    if sys.platform != "linux":
        parser.error("this reads /proc, so it needs Linux")

    report = Report()
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="kafka-", dir=WORK) as work:
        if set(args.rows) - {"start"}:
            for nodes in args.nodes:
                under_load(report, args, Path(work), nodes)
        if "start" in args.rows:
            start(report, args, Path(work))
    version = next(jars().glob("kafka-server-[0-9]*.jar")).stem.removeprefix("kafka-server-")
    report.finish("kafka-smoke" if args.smoke else "kafka", kafka=version, options=vars(args))


if __name__ == "__main__":
    main()
