"""Runs Apache Kafka or Logchute on loopback, as one node or several, and reads what its processes use."""

import contextlib
import functools
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from measure import ROOT, Cost, cpu_seconds, peak_mib

PATIENCE = 180

# What kafka-server-start.sh gives a broker.
SHIPPED_JVM = [
    *("-Xmx1G", "-Xms1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"),
    *("-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15"),
]

# Kafka's defaults, but for what a small cluster needs, and deleting a topic before the next run rather than during it.
SERVER_PROPERTIES = """\
node.id={id}
process.roles=broker,controller
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{peer}
controller.listener.names=CONTROLLER
controller.quorum.voters={voters}
log.dirs={data}
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=4
offsets.topic.replication.factor={nodes}
log.segment.delete.delay.ms=0
log.initial.task.delay.ms=0
"""


@functools.cache
def jars() -> Path:
    return Path(subprocess.check_output([ROOT / "test" / "services" / "kafka", "jars"], text=True).strip())


def java(main: str, *options: str) -> list[str]:
    quiet = ["-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    return ["java", *options, *quiet, "-cp", f"{jars()}/*", main]


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Cluster:
    """Brokers that keep everything under one folder. Leaving the context kills them and removes it."""

    def __init__(self, name: str, nodes: int, work: Path) -> None:
        self.name, self.nodes = name, nodes
        self.folder = work / re.sub(r"\W+", "-", name.lower())
        ports = free_ports(3 * nodes)
        self.ports, self.peer_ports, self.gossip_ports = ports[::3], ports[1::3], ports[2::3]
        self.brokers = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        self.processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def command(self, node: int) -> list[str]:
        raise NotImplementedError

    def data(self, node: int) -> Path:
        return self.folder / f"data-{node}"

    def prepare(self) -> None:
        """Leaves the cluster stopped, empty and ready to start."""
        self.discard()
        self.folder.mkdir(parents=True)

    def start(self) -> None:
        for node in range(self.nodes):
            with (self.folder / f"log-{node}").open("ab") as log:
                self.processes.append(subprocess.Popen(self.command(node), stdout=log, stderr=log))

    def stop(self) -> None:
        """Shuts down cleanly."""
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.wait(PATIENCE)
        self.processes.clear()

    def discard(self) -> None:
        for process in self.processes:
            process.kill()
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def wait_until(self, what: str, done: Callable[[], bool], pause: float = 0.05) -> None:
        deadline = time.monotonic() + PATIENCE
        while not done():
            if time.monotonic() > deadline or any(process.poll() is not None for process in self.processes):
                logs = "\n".join(path.read_text()[-2000:] for path in sorted(self.folder.glob("log-*")))
                raise SystemExit(f"{self.name}: gave up waiting until {what}\n{logs}")
            time.sleep(pause)

    def cpu(self) -> float:
        return sum(cpu_seconds(process.pid) for process in self.processes)

    def peak_mib(self) -> float:
        return sum(peak_mib(process.pid) for process in self.processes)

    def cost_since(self, cpu: float, wall: float) -> Cost:
        """Memory is the sum of each node's peak since it started."""
        return Cost(self.cpu() - cpu, wall, self.peak_mib())


class Kafka(Cluster):
    def __init__(self, nodes: int, work: Path) -> None:
        super().__init__("Kafka", nodes, work)

    def properties(self, node: int) -> Path:
        return self.folder / f"server-{node}.properties"

    def prepare(self) -> None:
        super().prepare()
        voters = ",".join(f"{node + 1}@127.0.0.1:{port}" for node, port in enumerate(self.peer_ports))
        for node, (port, peer) in enumerate(zip(self.ports, self.peer_ports, strict=True)):
            self.properties(node).write_text(
                SERVER_PROPERTIES.format(
                    id=node + 1, port=port, peer=peer, voters=voters, data=self.data(node), nodes=self.nodes
                )
            )
            tool = java("kafka.tools.StorageTool", "-XX:TieredStopAtLevel=1")
            options = ["--config", str(self.properties(node)), "--cluster-id", "bG9nY2h1dGUtYmVuY2gtMQ"]
            subprocess.run([*tool, "format", *options], check=True, capture_output=True)

    def command(self, node: int) -> list[str]:
        return [*java("kafka.Kafka", *SHIPPED_JVM), str(self.properties(node))]


class Logchute(Cluster):
    def __init__(self, nodes: int, work: Path, binary: Path, fsync: bool) -> None:
        super().__init__("Logchute, fsync" if fsync else "Logchute", nodes, work)
        self.binary, self.fsync = binary, fsync

    def command(self, node: int) -> list[str]:
        flags = {"data-dir": self.data(node), "listen": f"127.0.0.1:{self.ports[node]}", "http": "off"}
        flags["fsync"] = str(self.fsync).lower()
        if self.nodes > 1:
            flags |= {
                "node-id": str(node + 1),
                "raft": f"127.0.0.1:{self.peer_ports[node]}",
                "serf": f"127.0.0.1:{self.gossip_ports[node]}",
                "join": ",".join(f"127.0.0.1:{port}" for port in self.gossip_ports),
                "bootstrap-expect": str(self.nodes),
            }
        return [str(self.binary), "broker", *(f"--{name}={value}" for name, value in flags.items())]
