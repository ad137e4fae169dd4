"""Lands records in a table with the real binary."""

import json
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

BINARY = Path(os.environ.get("LOGCHUTE_BIN") or Path(__file__).parents[2] / "bin" / "logchute").resolve()
VIEW = "readers_lake"


class Pipeline:
    """A file source and a table sink. Unless told otherwise, all that they touch is under one folder."""

    def __init__(self, folder: Path, **sink: object) -> None:
        self.table = folder / "table"
        self._input = folder / "input.jsonl"
        self._file = folder / "pipeline.yaml"
        pipeline = {
            "name": "readers",
            "sources": [{"name": "input", "type": "file", "paths": [self._input.name], "topic": "records"}],
            "sinks": [{"name": "lake", "type": "parquet", "topics": ["records"], "path": self.table.name, **sink}],
        }
        self._file.write_text(json.dumps(pipeline, indent=2))  # JSON is YAML.

    def land(self, records: Iterable[object]) -> None:
        """Adds records to the input and lands them in one run."""
        self.land_lines(json.dumps(record, ensure_ascii=False) for record in records)

    def land_lines(self, lines: Iterable[str]) -> None:
        with self._input.open("a", encoding="utf-8") as out:
            out.writelines(line + "\n" for line in lines)
        self._logchute("run", "--once")

    def ddl(self, engine: str) -> str:
        """Returns the script that defines VIEW."""
        return self._logchute("schema", "--sink", "lake", "--ddl", engine)

    def _logchute(self, verb: str, *flags: str) -> str:
        command = [str(BINARY), verb, str(self._file), *flags]
        run = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
        if run.returncode != 0:
            raise RuntimeError(f"logchute exited with {run.returncode}:\n{run.stderr}")
        return run.stdout
