"""Takes the console's picture: two pipelines, after a minute of made-up records. Usage: screenshot.py FILE.png"""

import json
import math
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright
from rig import Logchute, launch_chromium

SECONDS = 64
RATES = {"web": 2400, "mobile": 900, "checkout": 120}  # records a second, by source


def source(name: str, topic: str) -> dict[str, Any]:
    return {"name": name, "type": "file", "paths": [f"{name}.jsonl"], "topic": topic}


def sink(name: str, topic: str, flush: str) -> dict[str, Any]:
    return {"name": name, "type": "parquet", "topics": [topic], "path": name, "flush": {"every": flush}}


PIPELINES: list[dict[str, Any]] = [
    {
        "name": "clickstream",
        "topics": {"clicks": {"partitions": 6}},
        "sources": [source("web", "clicks"), source("mobile", "clicks")],
        "sinks": [sink("lake", "clicks", "10s")],
    },
    {"name": "shop", "sources": [source("checkout", "orders")], "sinks": [sink("ledger", "orders", "15s")]},
]


def feed(logchute: Logchute) -> None:
    chance, began, last = random.Random(1), time.monotonic(), 0.0
    while last < SECONDS:
        time.sleep(0.2)
        elapsed = time.monotonic() - began
        for phase, (name, rate) in enumerate(RATES.items()):
            count = round(rate * (elapsed - last) * (1 + 0.3 * math.sin(elapsed / 7 + 2 * phase)))
            records = (json.dumps({"user": chance.randrange(10**6), "via": name}) for _ in range(count))
            logchute.append(records, f"{name}.jsonl")
        last = elapsed


def main(picture: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as playwright,
        launch_chromium(playwright) as browser,
    ):
        page = browser.new_page(viewport={"width": 1180, "height": 600}, reduced_motion="reduce")
        for name in RATES:
            (Path(folder) / f"{name}.jsonl").touch()
        with Logchute(Path(folder), *PIPELINES) as logchute:
            page.goto(logchute.url)
            feed(logchute)
            page.get_by_text("Data is flowing").wait_for()
            page.screenshot(path=picture, full_page=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
