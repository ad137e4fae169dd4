"""Measures how the cost of file -> log -> Parquet grows with ten times as much of each thing."""

import argparse

from inputs import Input, generated, reshaped, split
from lander import DEFAULTS, Options, logchute, summarise
from report import Report

MEMORY_MIB = 256
TARGET = 1.2

Setup = tuple[Input, Options]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    args, _ = parser.parse_known_args()
    flat, report = Input(generated(args.records)), Report()

    def keyed(partitions: int) -> Setup:
        return flat, Options(topic=f"partitions: {partitions}", source="key: session")

    def folders(field: str) -> Setup:
        return flat, Options(sink=f"partition: {{fields: [{field}]}}")

    # Each has the small setup, the large one, and how many times the values that holds.
    comparisons: dict[str, tuple[Setup, Setup, int]] = {
        "10 times the records": ((flat, DEFAULTS), (Input(generated(10 * args.records)), DEFAULTS), 10),
        "10 to 100 topic partitions": (keyed(10), keyed(100), 1),
        "4 to 40 table partitions": (folders("device"), folders("country"), 1),
        "14 to 140 columns": ((flat, DEFAULTS), (reshaped(flat.path, "wide"), DEFAULTS), 1),
        "100 to 1,000 source files": ((split(flat.path, 100), DEFAULTS), (split(flat.path, 1000), DEFAULTS), 1),
    }
    flags = ["--memory", f"{MEMORY_MIB}MiB"]
    for work, (small, large, values) in comparisons.items():
        runs = [(logchute(*small, flags), logchute(*large, flags)) for _ in range(args.rounds)]
        before = summarise(report, work, "before", [run[0] for run in runs]).cost
        after = summarise(report, work, "after", [run[1] for run in runs]).cost
        report.at_most(work, "CPU per value", after.cpu / values / before.cpu, TARGET)
        report.at_most(
            work, "highest peak MiB", max(landed.cost.peak_mib for run in runs for landed in run), MEMORY_MIB
        )
    report.finish("growth")


if __name__ == "__main__":
    main()
