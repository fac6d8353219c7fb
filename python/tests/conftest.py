"""One Spark session for all tests: the cluster that $MASTER names, or three local executors.

With --connect it is a session of a Spark Connect server, which runs on the same, or of the one that
$SPARK_REMOTE names.
"""

import json
import os
import runpy
import sys

import pytest
from pyspark.sql import SparkSession

import support
from connect_server import connect_server, with_library
from manual import CHECKOUT
from spark_collectives import Collectives, configure

SETTINGS = {
    "spark.master": os.environ.get("MASTER", "local-cluster[3,1,1024]"),
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "3",
    "spark.sql.session.timeZone": "Asia/Tokyo",
    "spark.executorEnv.OMP_NUM_THREADS": "1",
}


def pytest_addoption(parser):
    parser.addoption("--connect", action="store_true", help="run over Spark Connect")


def pytest_collection_modifyitems(config, items):
    other_kind = "classic" if config.getoption("connect") else "connect"
    config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(other_kind)])
    items[:] = [item for item in items if not item.get_closest_marker(other_kind)]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    os.environ.pop("MASTER", None)  # A client refuses it.
    if "SPARK_REMOTE" in os.environ:
        yield os.environ["SPARK_REMOTE"]
        return
    settings = {**SETTINGS, **with_library(), "spark.collectives.clientTimeout": "8s"}
    with connect_server(tmp_path_factory.mktemp("server"), settings) as address:
        yield address


@pytest.fixture(scope="session")
def spark(request):
    if request.config.getoption("connect"):
        address = request.getfixturevalue("server")
        session = configure(SparkSession.builder.remote(address)).getOrCreate()
        session.addArtifacts(support.__file__, pyfile=True)
    else:
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ["SPARK_SCALA_VERSION"] = support.SCALA
        session = configure(SparkSession.builder.config(map=SETTINGS)).getOrCreate()
        session.sparkContext.addPyFile(support.__file__)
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


@pytest.fixture
def run_example(spark, capsys, monkeypatch):
    """Runs a script of barrier-examples on the shared session, and returns its JSON result."""
    examples = CHECKOUT / "barrier-examples" / "python"
    monkeypatch.syspath_prepend(examples)

    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, "--json", *map(str, arguments)])
        runpy.run_path(str(examples / name), run_name="__main__")
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    return run_script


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
