"""The benchmarks' records, made once and kept under .cache."""

import itertools
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from measure import WORK


@dataclass(frozen=True)
class Input:
    """The path may be a pattern, and the layout is one of peer.py's."""

    path: Path
    layout: str = "flat"


def made(path: Path, command: Sequence[str | Path], source: BinaryIO | None = None) -> Path:
    if not path.exists():
        partial = path.with_suffix(".partial")
        with partial.open("wb") as out:
            subprocess.run(command, stdin=source, stdout=out, check=True)
        partial.rename(path)
    return path


def generated(count: int) -> Path:
    return made(WORK / f"events-{count}.jsonl", [WORK / "events", str(count), "1"])


def derived(flat: Path, how: str) -> Path:
    return WORK / f"{flat.stem}-{flat.stat().st_size}-{how}"


def reshaped(flat: Path, layout: str) -> Input:
    with flat.open("rb") as source:
        return Input(made(derived(flat, f"{layout}.jsonl"), [WORK / "reshape", layout], source), layout)


def count_lines(path: Path) -> int:
    with path.open("rb") as lines:
        return sum(1 for _ in lines)


def split(flat: Path, files: int) -> Input:
    folder = derived(flat, f"{files}-files")
    if not folder.exists():
        partial, each = folder.with_suffix(".partial"), -(-count_lines(flat) // files)
        partial.mkdir(exist_ok=True)
        with flat.open("rb") as lines:
            for number in range(files):
                (partial / f"{number:05}.jsonl").write_bytes(b"".join(itertools.islice(lines, each)))
        partial.rename(folder)
    return Input(folder / "*.jsonl")
