"""A real HDFS is stopped under a running pipeline. `pytest -s` shows how long each sign of that took."""

import re
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from nodes import ROOT, eventually
from playwright.sync_api import expect
from rig import Logchute, shop
from tab import Tab


class HDFS:
    """Drives the command in ./hdfs."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.url = process.stdout.readline().strip()
        assert self.url, "HDFS did not start"

    def order(self, word: str) -> None:
        print(word, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline().strip() == word


@pytest.fixture
def hdfs(tmp_path_factory: pytest.TempPathFactory) -> Iterator[HDFS]:
    command = ["go", "run", "./test/console/hdfs", tmp_path_factory.mktemp("hdfs")]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield HDFS(process)


def await_all(event: str, signs: dict[str, Callable[[], object]]) -> None:
    began = time.monotonic()

    def all_seen() -> bool:
        for name in [name for name, seen in signs.items() if seen()]:
            print(f"{event}: {name} said so after {time.monotonic() - began:.1f} s")
            del signs[name]
        return not signs

    eventually(f"all say that {event}", all_seen)


def test_status_and_the_console_say_that_hdfs_is_stopped_and_that_it_is_back(
    tab: Tab, hdfs: HDFS, tmp_path: Path
) -> None:
    address = hdfs.url.removeprefix("hdfs://")
    # The sink is idle when HDFS stops, so no write fails to give it away.
    with Logchute(tmp_path, shop(type="hdfs", path=f"{hdfs.url}/orders")) as logchute:
        logchute.append(['{"id": 1}'])
        tab.open(logchute)
        expect(tab.figure("Landed")).to_have_text("1")
        fault = tab.page.locator(".notice", has_text="The sink shop.lake is retrying").filter(has_text=address)
        failing = re.compile(rf"hdfs sink +retrying.*shop\.lake has been failing.*{re.escape(address)}", re.DOTALL)

        hdfs.order("stop")
        await_all("HDFS is stopped", {"status": lambda: failing.search(logchute.status()), "the console": fault.count})
        logchute.append(['{"id": 2}', '{"id": 3}'])
        expect(tab.figure("Waiting to land")).to_have_text("2")
        tab.says("1 connector in trouble")

        hdfs.order("start")
        running = tab.node("sink lake").get_by_text("running")
        signs = {"status": lambda: re.search("hdfs sink +running", logchute.status()), "the console": running.count}
        await_all("HDFS is back", signs)
        expect(tab.figure("Landed")).to_have_text("3")
        expect(tab.page.locator(".notice")).to_have_count(0)
        assert "has been failing" not in logchute.status()
