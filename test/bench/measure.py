"""Runs a process and reports what it cost."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
ROOT = Path(__file__).resolve().parents[2]
LOGCHUTE = ROOT / "bin" / "logchute"
WORK = ROOT / ".cache" / "bench"


@dataclass(frozen=True)
class Cost:
    """CPU is user plus system, in seconds. Memory is the peak resident size."""

    cpu: float
    wall: float
    peak_mib: float


def run(command: Sequence[str | Path]) -> tuple[Cost, str]:
    """Runs a command to its end, and returns its cost and standard output."""
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        return finish(process, began)


def finish(process: subprocess.Popen[str], began: float) -> tuple[Cost, str]:
    """Waits for a process that nothing has waited for, and returns its cost and standard output."""
    assert process.stdout is not None
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, process.args, output)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - began, peak_bytes / MIB), output


def cpu_seconds(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid gives on Linux. /proc counts only in hundredths of a second."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.cpu for cost in costs),
        statistics.median(cost.wall for cost in costs),
        statistics.median(cost.peak_mib for cost in costs),
    )
