"""One Spark session for all tests: the cluster that $MASTER names, or three local executors."""

import os
import sys
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

import support
from spark_collectives import Collectives, configure


@pytest.fixture(scope="session")
def spark():
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_SCALA_VERSION"] = support.SCALA
    session = (
        configure(SparkSession.builder)
        .master(os.environ.get("MASTER", "local-cluster[3,1,1024]"))
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "3")
        .config("spark.sql.session.timeZone", "Asia/Tokyo")
        .config("spark.executorEnv.OMP_NUM_THREADS", "1")
        .getOrCreate()
    )
    session.sparkContext.addPyFile(str(Path(support.__file__)))
    yield session
    session.stop()


@pytest.fixture(scope="session")
def size(spark):
    return int(spark.conf.get("spark.cores.max", "3"))


@pytest.fixture(scope="session")
def ranks(spark, size):
    """An input with no rows, on a rank for each executor."""
    return Collectives.on(spark.range(0, 0, 1, size)).ranks(size)


@pytest.fixture
def run(ranks):
    """Runs a function of a communicator on all ranks, and returns their values."""
    return lambda function: support.values_of(ranks, lambda comm, shard: function(comm))


@pytest.fixture(
    params=[
        "numpy",
        "torch",
        pytest.param("cupy", marks=pytest.mark.gpu),
        pytest.param("torch-cuda", marks=pytest.mark.gpu),
    ]
)
def library(request):
    return support.Library(request.param)
