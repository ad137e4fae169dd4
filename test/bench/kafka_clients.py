"""The clients that load a broker. Each checks what the broker gave back, and exits if it is wrong."""

import contextlib
import itertools
import logging
import re
import socket
import statistics
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from kafka_brokers import PATIENCE, Cluster, java
from measure import MIB, Cost, run

PARTITIONS = 6
# The tools share the cores with the brokers, so they get the collector that takes least.
TOOL_JVM = ("-Xms512M", "-Xmx512M", "-XX:+UseSerialGC")


@dataclass(frozen=True)
class Load:
    """The brokers' cost, with the wall time that the tool reports, and the CPU of the tool's whole process."""

    broker: Cost
    client_cpu: float


def client_config(cluster: Cluster) -> dict[str, Any]:
    silent = logging.getLogger("librdkafka")
    silent.disabled = True
    return {"bootstrap.servers": cluster.brokers, "socket.nagle.disable": True, "logger": silent}


def await_brokers(cluster: Cluster) -> None:
    def listening(port: int) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def listed() -> bool:
        with contextlib.suppress(KafkaException):
            return len(admin.list_topics(timeout=2).brokers) == cluster.nodes
        return False

    cluster.wait_until("every broker listens", lambda: all(map(listening, cluster.ports)))
    admin = AdminClient(client_config(cluster))
    cluster.wait_until("every broker serves", listed)


def create_topic(cluster: Cluster, partitions: int) -> str:
    name, admin = f"bench-{uuid.uuid4().hex[:8]}", AdminClient(client_config(cluster))
    config = {"min.insync.replicas": str(min(2, cluster.nodes))}
    admin.create_topics([NewTopic(name, partitions, cluster.nodes, config=config)])[name].result(PATIENCE)
    cluster.wait_until(
        "every replica has its folder",
        lambda: len(list(cluster.folder.glob(f"data-*/{name}-*"))) == partitions * cluster.nodes,
    )
    return name


@contextlib.contextmanager
def topic(cluster: Cluster, partitions: int = PARTITIONS) -> Iterator[str]:
    """A topic with a replica on every node, whose files are gone before anything else is measured."""
    name = create_topic(cluster, partitions)
    yield name
    admin = AdminClient(client_config(cluster))
    admin.delete_topics([name])[name].result(PATIENCE)
    cluster.wait_until("the topic is gone", lambda: not any(cluster.folder.glob(f"data-*/{name}-*")))


def stored(cluster: Cluster, name: str) -> int:
    with contextlib.closing(Consumer(client_config(cluster) | {"group.id": "none"})) as consumer:
        partitions = consumer.list_topics(name, PATIENCE).topics[name].partitions
        return sum(consumer.get_watermark_offsets(TopicPartition(name, index), PATIENCE)[1] for index in partitions)


def expect(cluster: Cluster, what: str, got: object, want: object) -> None:
    if got != want:
        sys.exit(f"{cluster.name}: {what}: {got}, not {want}")


def produce(cluster: Cluster, name: str, records: int, payloads: Path, properties: Sequence[str]) -> Load:
    tool = java("org.apache.kafka.tools.ProducerPerformance", *TOOL_JVM)
    tool += ["--bootstrap-server", cluster.brokers, "--topic", name, "--num-records", str(records)]
    # With --record-size the tool spends most of its time making random bytes.
    tool += ["--throughput", "-1", "--payload-file", str(payloads), "--command-property", "acks=all", *properties]
    cpu = cluster.cpu()
    client, printed = run(tool)
    sent, rate = re.findall(r"(\d+) records sent, ([\d.]+) records/sec", printed)[-1]
    expect(cluster, "records acknowledged and stored", (int(sent), stored(cluster, name)), (records, records))
    return Load(cluster.cost_since(cpu, records / float(rate)), client.cpu)


def consume(cluster: Cluster, name: str, records: int, size: int) -> Load:
    """The tool verifies the checksum that the producer gave each batch."""
    tool = java("org.apache.kafka.tools.ConsumerPerformance", *TOOL_JVM)
    tool += ["--bootstrap-server", cluster.brokers, "--topic", name, "--num-records", str(records), "--group", name]
    tool += ["--timeout", str(PATIENCE * 1000)]
    cpu = cluster.cpu()
    client, printed = run(tool)
    table = [line.split(", ") for line in printed.splitlines() if re.match(r"start\.time, |\d{4}-", line)]
    got = dict(zip(table[0], table[-1], strict=True))
    expect(cluster, "records consumed", int(got["data.consumed.in.nMsg"]), records)
    expect(cluster, "MiB consumed", round(float(got["data.consumed.in.MB"]) - records * size / MIB, 3), 0)
    return Load(cluster.cost_since(cpu, int(got["fetch.time.ms"]) / 1000), client.cpu)


def latency(cluster: Cluster, rate: int, seconds: int, size: int) -> tuple[float, float]:
    """Returns the median and p99, in milliseconds. The producer keeps its pace whatever the broker does."""
    warm_up, count = rate, rate * (seconds + 1)
    sent: list[float] = []
    with topic(cluster, 1) as name:
        producer = Producer(client_config(cluster) | {"acks": "all", "linger.ms": 0})
        consumer = Consumer(client_config(cluster) | {"group.id": name, "enable.auto.commit": False})
        consumer.assign([TopicPartition(name, 0, 0)])

        def send() -> None:
            began = time.monotonic()
            for index in range(count):
                time.sleep(max(0, began + index / rate - time.monotonic()))
                sent.append(time.monotonic())
                producer.produce(name, b"%0*d" % (size, index))
            producer.flush(PATIENCE)

        def receive(index: int) -> float:
            record = consumer.poll(PATIENCE)
            now = time.monotonic()
            expect(cluster, "the next record", record.value() if record is not None else None, b"%0*d" % (size, index))
            return (now - sent[index]) * 1000

        # One record goes ahead, so that both clients are connected when the clock starts.
        producer.produce(name, b"first")
        consumer.poll(PATIENCE)
        sender = threading.Thread(target=send, daemon=True)
        sender.start()
        delays = list(itertools.islice(map(receive, range(count)), warm_up, None))
        sender.join()
        consumer.close()
    return statistics.median(delays), statistics.quantiles(delays, n=100)[-1]
