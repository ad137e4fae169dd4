"""Measures source -> log, in records per CPU-second of the whole process, broker included."""

import argparse
import csv
import http.client
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import postgres
from inputs import generated
from measure import LOGCHUTE, WORK, Cost, finish, median, run

RECORDS_A_REQUEST = 5_000


def as_csv(events: Path) -> Path:
    path = events.with_suffix(".csv")
    if not path.exists():
        partial = path.with_suffix(".partial")
        with events.open() as lines, partial.open("w", newline="") as out:
            first = json.loads(next(lines))
            table = csv.DictWriter(out, list(first))
            table.writeheader()
            table.writerows(itertools.chain([first], map(json.loads, lines)))
        partial.rename(path)
    return path


def command(keys: str) -> list[str | Path]:
    shutil.rmtree(WORK / "run", ignore_errors=True)
    (WORK / "run").mkdir()
    pipeline = WORK / "run" / "pipeline.yaml"
    pipeline.write_text(f"name: bench\nsources: [{{name: in, topic: events, {keys}}}]\n")
    return [LOGCHUTE, "run", pipeline, "--json", "--listen", "127.0.0.1:0", "--http", "off"]


def checked(count: int, cost: Cost, summary: str) -> Cost:
    source = json.loads(summary)["sources"][0]
    if source["read"] != count or source.get("dead"):
        sys.exit(f"the source was given {count} records, and counts {source}")
    return cost


def read_file(path: Path, count: int) -> Cost:
    return checked(count, *run([*command(f'type: file, paths: "{path}"'), "--once", "--log-level", "error"]))


def post(events: Path, count: int) -> Cost:
    began = time.monotonic()
    listener = command('type: http, listen: "127.0.0.1:0"')
    with subprocess.Popen(listener, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        try:
            found = (re.search(r"protocol=http address=(\S+)", line) for line in process.stderr)
            connection = http.client.HTTPConnection(next(match[1] for match in found if match))
            with events.open("rb") as lines:
                while body := b"".join(itertools.islice(lines, RECORDS_A_REQUEST)):
                    connection.request("POST", "/", body)
                    reply = connection.getresponse()
                    if (reason := reply.read()) and reply.status != 200:
                        sys.exit(f"the source answered {reply.status}: {reason.decode()}")
            connection.close()
        finally:
            os.kill(process.pid, signal.SIGTERM)
        return checked(count, *finish(process, began))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    args, _ = parser.parse_known_args()
    if "POSTGRES_URL" not in os.environ:
        sys.exit("POSTGRES_URL is not set; run this under: test/services/with postgres --")
    count, events = args.records, generated(args.records)
    table = as_csv(events)
    sources: list[Callable[[], dict[str, Cost]]] = [
        lambda: {"file, JSON Lines": read_file(events, count)},
        lambda: {"file, CSV": read_file(table, count)},
        lambda: {"http, JSON Lines": post(events, count)},
        lambda: postgres.one_round(count),
    ]
    rounds = [{name: cost for source in sources for name, cost in source().items()} for _ in range(args.rounds)]
    shutil.rmtree(WORK / "run")

    print(f"{f'medians of {args.rounds} rounds':<28}{'records per CPU s':>20}{'peak MiB':>10}")
    for name in rounds[0]:
        cost = median([costs[name] for costs in rounds])
        print(f"{name:<28}{count / cost.cpu:>20,.0f}{cost.peak_mib:>10.0f}")


if __name__ == "__main__":
    main()
