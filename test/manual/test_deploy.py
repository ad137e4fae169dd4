"""The archive of `make dist`, for this machine, and the systemd unit."""

import hashlib
import subprocess
import tarfile
from pathlib import Path

from clone import BINARY, ROOT


def run(*command: str | Path, cwd: Path = ROOT, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_the_archive_lands_the_starter_with_no_environment(tmp_path: Path) -> None:
    system, machine = run("go", "env", "GOOS", "GOARCH").split()
    run("deploy/archive", "v0-test", tmp_path, f"{system}/{machine}")
    name = f"logchute-v0-test-{system}-{machine}"
    archive = tmp_path / f"{name}.tar.gz"
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert (tmp_path / "SHA256SUMS").read_text().split() == [digest, archive.name]
    with tarfile.open(archive) as tar:
        assert {(member.uid, member.uname) for member in tar} == {(0, "")}
    run("tar", "-xf", archive, cwd=tmp_path)

    program = tmp_path / name / "logchute"
    assert "CGO_ENABLED=0" in run("go", "version", "-m", program)
    assert "github.com/twmb/franz-go@" in (tmp_path / name / "THIRD-PARTY-LICENSES").read_text()
    assert run(program, "version").startswith("logchute v0-test ")
    run(program, "init", cwd=tmp_path, env={})
    assert "landed 50," in run(program, "run", "pipeline.yaml", "--once", cwd=tmp_path, env={})


def test_systemd_finds_no_fault_in_the_unit(tmp_path: Path) -> None:
    unit = tmp_path / "logchute.service"
    unit.write_text((ROOT / "deploy" / unit.name).read_text().replace("/usr/local/bin/logchute", str(BINARY)))
    assert unit.name not in run("systemd-analyze", "verify", unit)
