"""Packs a folder that has a main.py into a plugin's program: python -m logchute.pack FOLDER PROGRAM.

The program is a zip file that runs on the Python that packed it, with that Python's packages. The same files
always give the same bytes, so a checksum of the program stands for the plugin's own code.
"""

import argparse
import os
import shlex
import sys
import zipfile
from pathlib import Path

# -I keeps out PYTHON* variables and the user's own packages, and -u has what is printed seen before a crash.
LAUNCHER = '#!/bin/sh\nexec {python} -I -u "$0" "$@"\n'
MAIN = 'import runpy\nrunpy.run_module("main", run_name="__main__", alter_sys=True)\n'


def pack(folder: Path, program: Path) -> None:
    """Replaces the program in one step, so that a restart of the plugin never finds half of it."""
    program.parent.mkdir(parents=True, exist_ok=True)
    partial = program.with_name(f".{program.name}.partial")
    with partial.open("wb") as out:
        out.write(os.fsencode(LAUNCHER.format(python=shlex.quote(sys.executable))))
        with zipfile.ZipFile(out, "w") as archive:
            archive.writestr(zipfile.ZipInfo("__main__.py"), MAIN)
            for path in sorted(folder.rglob("*")):
                name = path.relative_to(folder)
                if path.is_file() and not any(part == "__pycache__" or part.startswith(".") for part in name.parts):
                    archive.writestr(zipfile.ZipInfo(name.as_posix()), path.read_bytes())
    partial.chmod(0o755)
    partial.replace(program)


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m logchute.pack", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("program", type=Path)
    args = parser.parse_args()
    if not (args.folder / "main.py").is_file():
        parser.error(f"{args.folder} has no main.py")
    pack(args.folder, args.program)


if __name__ == "__main__":
    _main()
