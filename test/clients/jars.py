"""Fetches jars with Maven."""

import os
import shutil
import subprocess
import zlib
from pathlib import Path

from nodes import ROOT

# For a quick start in little memory.
JVM_FLAGS = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]


def fetch(name: str) -> Path:
    """Returns the folder, under .cache, that holds what NAME.pom.xml depends on."""
    pom = Path(__file__).with_name(f"{name}.pom.xml")
    folder = ROOT / ".cache" / f"{name}-{zlib.crc32(pom.read_bytes())}"
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        command = ["mvn", "--batch-mode", "--quiet", f"--file={pom}", f"-Dmaven.repo.local={ROOT / '.cache' / 'maven'}"]
        command += ["org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"]
        subprocess.run([*command, "-DincludeScope=runtime", f"-DoutputDirectory={partial}"], check=True)
        partial.rename(folder)
    return folder


def spark_connector() -> str:
    """Returns the class path of Spark's Kafka source. Spark has its other dependencies, some in other versions."""
    wanted = [jar for jar in fetch("spark").iterdir() if "kafka" in jar.name or "commons-pool2" in jar.name]
    return os.pathsep.join(map(str, wanted))
