"""Brokers as processes of the real binary, with default settings."""

import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("LOGCHUTE_BIN") or ROOT / "bin" / "logchute").resolve()
PATIENCE = 300  # seconds


def eventually(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.05)


def _unused_addresses(count: int) -> list[str]:
    """The ports lie below those that the system hands out, so a node that restarts finds its own free."""
    found: list[str] = []
    ports = iter(random.sample(range(10_000, 30_000), 1000))
    while len(found) < count:
        port = next(ports)
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        found.append(f"127.0.0.1:{port}")
    return found


class Cluster:
    """Nodes 1 to size, with their data and logs under folder."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder, self._size = folder, size
        addresses = _unused_addresses(3 * size)
        self._listen, self._raft, self._serf = addresses[0::3], addresses[1::3], addresses[2::3]
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self.seeds = ",".join(self._listen)

    def __enter__(self) -> Self:
        try:
            self.start(*range(1, self._size + 1))
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for node in list(self._processes):
            self.kill(node)
            if failure:
                print(f"node {node} logged:\n{self._log(node).read_text()}", file=sys.stderr)

    def start(self, *nodes: int) -> None:
        for node in nodes:
            command = [str(BINARY), "broker", f"--node-id={node}", f"--data-dir=node-{node}"]
            command += [f"--listen={self._listen[node - 1]}", "--http=off"]
            if self._size > 1:
                command += [f"--raft={self._raft[node - 1]}", f"--serf={self._serf[node - 1]}"]
                command += [f"--join={','.join(self._serf)}", f"--bootstrap-expect={self._size}"]
            with self._log(node).open("w") as log:
                self._processes[node] = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        eventually("the brokers serve", lambda: all(self._serving(node) for node in nodes))

    def kill(self, node: int) -> None:
        process = self._processes.pop(node)
        process.kill()
        process.wait()

    def _log(self, node: int) -> Path:
        return self._folder / f"node-{node}.log"

    def _serving(self, node: int) -> bool:
        if self._processes[node].poll() is not None:
            raise RuntimeError(f"node {node} has exited")
        return "broker is serving" in self._log(node).read_text()
