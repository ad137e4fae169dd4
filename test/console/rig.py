"""The real binary, and the system's Chromium to look at it with."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from nodes import BINARY, PATIENCE, eventually
from playwright.sync_api import Browser, Playwright


def launch_chromium(playwright: Playwright) -> Browser:
    """Starts a browser that asks nothing of the network by itself, and can resolve no name."""
    program = shutil.which("chromium")
    if program is None:
        raise RuntimeError("chromium is not on the PATH; on Debian, install the package chromium")
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-domain-reliability",
        "--no-pings",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    return playwright.chromium.launch(executable_path=program, args=flags, timeout=PATIENCE * 1000)


def shop(**sink: object) -> dict[str, Any]:
    """A pipeline from the file orders.jsonl, through the topic orders, to a table."""
    lake = {"name": "lake", "type": "parquet", "topics": ["orders"], "path": "table", "flush": {"every": "200ms"}}
    return {
        "name": "shop",
        "topics": {"orders": {"partitions": 1}},
        "sources": [{"name": "till", "type": "file", "paths": ["orders.jsonl"], "topic": "orders"}],
        "sinks": [lake | sink],
    }


class Logchute:
    """A process with all its files under one folder: `logchute run`, or with no pipeline `logchute broker`."""

    def __init__(self, folder: Path, *pipelines: Mapping[str, Any], token: str = "", brokers: str = "") -> None:
        self.folder = folder
        self._log = folder / "logchute.log"
        self._environment = os.environ | {"LOGCHUTE_HTTP_TOKEN": token}
        self._http = "127.0.0.1:0"
        self._arguments = ["run", *map(self.write, pipelines)] if pipelines else ["broker"]
        self._arguments.append(f"--brokers={brokers}" if brokers else "--listen=127.0.0.1:0")

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        print(self._log.read_text(), file=sys.stderr)

    @property
    def url(self) -> str:
        return f"http://{self._http}/"

    @property
    def address(self) -> str:
        """Where the broker takes Kafka clients."""
        return str(json.loads(self.status("--json"))["broker"]["address"])

    def start(self) -> None:
        """Starts the process, at the address that it had before if it has run."""
        command = [str(BINARY), *self._arguments, f"--http={self._http}"]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, env=self._environment, stdout=log, stderr=log)
        eventually("the process answers", self._answers)
        self._http = re.findall(r'serving HTTP"? address=(\S+)', self._log.read_text())[0]

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def reload(self) -> None:
        self._process.send_signal(signal.SIGHUP)

    def write(self, pipeline: Mapping[str, Any]) -> str:
        """Writes a pipeline's file, and returns its name."""
        file = self.folder / f"{pipeline['name']}.yaml"
        file.write_text(json.dumps(pipeline, indent=2))  # JSON is YAML.
        return file.name

    def append(self, lines: Iterable[str], file: str = "orders.jsonl") -> None:
        with (self.folder / file).open("a", encoding="utf-8") as out:
            out.writelines(line + "\n" for line in lines)

    def status(self, *flags: str) -> str:
        return self.command("status", "--data-dir=.logchute", *flags)

    def command(self, *arguments: str) -> str:
        """Runs another command in the folder, and returns its output."""
        run = self._run(*arguments)
        if run.returncode != 0:
            raise RuntimeError(f"logchute exited with {run.returncode}:\n{run.stderr}")
        return run.stdout

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [str(BINARY), *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=self._environment, capture_output=True, text=True, timeout=PATIENCE
        )

    def _answers(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"logchute has exited with {self._process.returncode}")
        # With a data directory named, `status` does not fall back on the default address.
        return self._run("status", "--data-dir=.logchute").returncode == 0
