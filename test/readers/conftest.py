from collections.abc import Iterator

import pytest
import spark
from pyspark.sql import SparkSession


@pytest.fixture(scope="session")
def session(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SparkSession]:
    started = spark.start(tmp_path_factory.mktemp("spark"))
    yield started
    started.stop()
