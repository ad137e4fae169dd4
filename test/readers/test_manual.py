"""Runs each SQL and Python example of the manual, on the tables that they name."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import duckdb
import pytest
from landing import BINARY, Pipeline
from pyspark.sql import SparkSession

ROOT = Path(__file__).parents[2]
CLICKS = 3


def examples(language: str) -> list[object]:
    block = re.compile(rf"(?ms)(?<!-->\n)^```{language}\n(.*?)^```")  # test/manual checks those with a comment.
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/README.md")]
    found = [pytest.param(text, id=page.stem) for page in sorted(pages) for text in block.findall(page.read_text())]
    assert found
    return list(found)


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """Works beside the starter's out/orders, and an out/clicks whose second file has a new column."""
    with chdir(folder := tmp_path_factory.mktemp("manual")):
        subprocess.run([BINARY, "init"], check=True)
        subprocess.run([BINARY, "run", "pipeline.yaml", "--once"], check=True)
        clicks = Pipeline(tmp_path_factory.mktemp("clicks"), path=str(folder / "out" / "clicks"))
        clicks.land([{"id": 1, "price": 9.5}, {"id": 2, "price": "free"}])
        clicks.land([{"id": 3, "later": True}])
        yield folder


@pytest.mark.parametrize("query", examples("sql"))
@pytest.mark.usefixtures("folder")
def test_a_query_finds_rows(query: str) -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    assert db.execute(query).fetchall()


@pytest.mark.parametrize("code", examples("python"))
def test_a_program_reads_every_row_and_column(code: str, folder: Path, session: SparkSession) -> None:
    names = {"spark": session}
    exec(code.replace('"out/', f'"{folder}/out/'), names)  # Spark keeps the working folder that it started in.
    table = names["table"].toArrow() if "spark." in code else names["table"]
    assert table.num_rows == CLICKS
    assert {"price", "later"} <= set(table.column_names)
