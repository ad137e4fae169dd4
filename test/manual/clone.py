"""The clone under test, and its built binary."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("LOGCHUTE_BIN") or ROOT / "bin" / "logchute").resolve()


def logchute(*args: str) -> str:
    return subprocess.run([BINARY, *args], stdout=subprocess.PIPE, text=True, check=True).stdout
