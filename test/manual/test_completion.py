"""Presses Tab in each real shell, set up with the line that the manual gives."""

import os
import pty
import re
import select
import subprocess
from collections.abc import Iterator

import pytest
from clone import BINARY, ROOT, logchute

PATIENCE = 120
HOME, ENTER = "\x01", "\r"

# For each shell: its command, and what a user's start-up file has already.
SHELLS = {
    "bash": (["bash", "--norc"], "source /usr/share/bash-completion/bash_completion"),
    "zsh": (["zsh", "--no-rcs"], "bindkey -e; autoload compinit; compinit -u"),
    "fish": (["fish", "--no-config"], "set fish_autosuggestion_enabled 0"),
}


class Terminal:
    def __init__(self, fd: int) -> None:
        self._fd = fd

    def enter(self, keys: str) -> str:
        """Types a line that prints <<words>>, and returns those."""
        os.write(self._fd, (keys + ENTER).encode())
        shown = b""
        while not (printed := re.findall(rb"<<([\w ./-]*)>>", shown)):
            assert select.select([self._fd], [], [], PATIENCE)[0], f"the shell shows only {shown!r}"
            shown += os.read(self._fd, 4096)
        return printed[0].decode()

    def complete(self, typed: str) -> str:
        return self.enter(f"{typed}\t{HOME}show ")


@pytest.fixture(scope="module", params=SHELLS)
def terminal(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Terminal]:
    home, project = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("project")
    logchute("init", str(project))
    (home / "show").write_text('#!/bin/sh\necho "<<$*>>"\n')
    (home / "show").chmod(0o700)
    command, before = SHELLS[request.param]
    ours, theirs = pty.openpty()
    env = {"HOME": str(home), "TERM": "xterm", "PATH": f"{home}:{BINARY.parent}:{os.environ['PATH']}"}
    with subprocess.Popen(command, cwd=project, env=env, preexec_fn=lambda: os.login_tty(theirs)) as shell:
        try:
            terminal = Terminal(ours)
            terminal.enter(f"{before}; {documented(request.param)}; show ready")
            yield terminal
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)


def documented(shell: str) -> str:
    page = (ROOT / "docs/operations/install.md").read_text()
    (line,) = re.findall(rf"`([^`]*logchute completion {shell}[^`]*)`", page)
    return line.replace(r"\|", "|")


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("val", "validate"),
        ("topic desc", "topic describe"),
        ("run pipeline.y", "run pipeline.yaml"),
        ("run pipeline.yaml --onc", "run pipeline.yaml --once"),
        ("schema pipeline.yaml --ddl d", "schema pipeline.yaml --ddl duckdb"),
        ("replay pipeline.yaml --sink ", "replay pipeline.yaml --sink lake"),
        ("consume o", "consume orders"),
    ],
)
def test_tab_completes(terminal: Terminal, typed: str, completed: str) -> None:
    assert terminal.complete(f"logchute {typed}") == f"logchute {completed}"
