"""Measures what a Go plugin's process boundary adds to file -> log -> Parquet, beside DuckDB's whole conversion."""

import argparse
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from bench import LOGCHUTE, PEER, ROOT, WORK, duckdb, fresh_pipeline, generated, logchute, parquet_mib, report
from measure import Cost, run

PLUGINS = WORK / "plugins"
# The most that the boundary may add, as a share of DuckDB's CPU.
BUDGET = 0.5


def through_plugin(source: Path) -> tuple[Cost, float]:
    """The CPU is that of both processes, since Logchute waits for its plugins. The peak is the larger one's."""
    pipeline = fresh_pipeline(source)
    pipeline.write_text(pipeline.read_text().replace("type: parquet", "type: served"))
    cost, _ = run([LOGCHUTE, "run", pipeline, "--once", "--plugin-dir", PLUGINS])
    run([*PEER, "check", source, WORK / "run" / "table"])
    return cost, parquet_mib()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--input", type=Path, help="records to use in place of generated ones")
    args, _ = parser.parse_known_args()  # `make bench` gives every benchmark the same options.
    source = args.input or generated(args.records)
    subprocess.run(["go", "build", "-o", PLUGINS / "logchute-served", "./test/bench/plugin"], cwd=ROOT, check=True)

    rounds = [(logchute(source), through_plugin(source), duckdb(source)) for _ in range(args.rounds)]
    shutil.rmtree(WORK / "run")

    print(f"{f'medians of {args.rounds} rounds':<28}{'CPU s':>8}{'wall s':>8}{'peak MiB':>10}{'Parquet MiB':>13}")
    report("parquet, built in", [built_in for built_in, _, _ in rounds])
    report("parquet, as a plugin", [served for _, served, _ in rounds])
    peer = report("DuckDB, one thread", [theirs for _, _, theirs in rounds])
    added = statistics.median(served[0].cpu - built_in[0].cpu for built_in, served, _ in rounds)
    print(f"\nThe process boundary adds {added:.2f} CPU s, which is {added / peer.cpu:.2f} of DuckDB's")
    if added >= BUDGET * peer.cpu:
        sys.exit(f"that is over its budget of {BUDGET}")


if __name__ == "__main__":
    main()
