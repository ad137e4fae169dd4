"""Measures PostgreSQL -> log: a copy, a stream of changes, and a poll. It needs POSTGRES_URL."""

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Cost, median, run

ROOT = Path(__file__).resolve().parents[2]
LOGCHUTE = ROOT / "bin" / "logchute"

CREATE = """
CREATE TABLE {name} (
    id bigserial PRIMARY KEY, at timestamptz, customer text, total numeric(10, 2),
    paid boolean, tags text[], page jsonb)
"""

INSERT = """
INSERT INTO {name} (at, customer, total, paid, tags, page)
SELECT now(), md5(n::text), n % 100000 / 100.0, n % 3 = 0,
    ARRAY['web', 'ref' || n % 50], jsonb_build_object('path', '/p/' || n)
FROM generate_series(1, {count}) n
"""

DROP = """
SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '{name}';
DROP PUBLICATION IF EXISTS {name};
DROP TABLE {name}
"""


def execute(sql: str) -> None:
    psql = max((ROOT / ".cache").glob("postgresql-*/bin/psql"), default=Path("psql"))
    subprocess.run([psql, "-Xqc", sql, os.environ["POSTGRES_URL"]], stdout=subprocess.DEVNULL, check=True)


def read(folder: Path, keys: str, count: int) -> Cost:
    """Runs one source to its end, where it must have read so many records."""
    folder.mkdir(exist_ok=True)
    pipeline = folder / "pipeline.yaml"
    pipeline.write_text(f'name: bench\nsources: [{{name: in, topic: rows, url: "${{POSTGRES_URL}}", {keys}}}]\n')
    cost, printed = run([LOGCHUTE, "run", pipeline, "--once", "--json", "--log-level", "error"])
    if (got := json.loads(printed)["sources"][0]["read"]) != count:
        sys.exit(f"the source read {got} records of {count}")
    return cost


def one_round(count: int) -> dict[str, Cost]:
    name = f"bench_{secrets.token_hex(4)}"
    follow = f"type: postgres, tables: {name}, slot: {name}"
    execute(CREATE.format(name=name))
    try:
        with tempfile.TemporaryDirectory(dir=ROOT / ".cache") as work:
            execute(INSERT.format(name=name, count=count))
            costs = {
                "sql, by increasing id": read(Path(work, "poll"), f"type: sql, table: {name}, increasing: id", count)
            }
            costs["postgres, copy"] = read(Path(work, "follow"), follow, count)
            execute(INSERT.format(name=name, count=count))
            costs["postgres, changes"] = read(Path(work, "follow"), follow, count)
            return costs
    finally:
        execute(DROP.format(name=name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=500_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    rounds = [one_round(args.records) for _ in range(args.rounds)]
    print(f"{f'medians of {args.rounds} rounds':<28}{'records per CPU s':>20}{'peak MiB':>10}")
    for name in rounds[0]:
        cost = median([costs[name] for costs in rounds])
        print(f"{name:<28}{args.records / cost.cpu:>20,.0f}{cost.peak_mib:>10.0f}")


if __name__ == "__main__":
    main()
