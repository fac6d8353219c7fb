"""What the driver shows when the session, the cluster or the workers' Python is set up wrongly."""

import re
import subprocess
import sys
import venv

import pytest
from py4j.protocol import Py4JJavaError

from spark_collectives import PythonRankException, collective_errors
from support import driver_environment

PROGRAM = """
import pytest
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession
from spark_collectives import Collectives, TransportException, collective_errors, configure

def start(key, value):
    builder = SparkSession.Builder().master("local[2]").config("spark.ui.enabled", "false")
    # The JVM keeps the first session's settings as its defaults.
    builder.config("spark.collectives.timeout", "9s")
    return configure(builder).config(f"spark.collectives.{key}", value).getOrCreate()

def check(message, call):
    with pytest.raises(Py4JJavaError, match=message) as caught:
        call()
    assert "\\tat " not in str(caught.value), str(caught.value)
    assert caught.value.java_exception.getStackTrace()

check("^spark.collectives.timeout", lambda: start("timeout", "soon"))
with start("timeout", "9s") as spark:
    ranks = Collectives.on(spark.range(1))
check("^This Dataset's Spark session has been stopped.$", ranks.all_gather)

with start("networkInterface", "absent0") as spark:
    result = Collectives.on(spark.range(1)).all_gather()
    check("^TransportException: .*no such interface", result.collect)
    with pytest.raises(TransportException, match="no such interface"), collective_errors():
        result.collect()
"""


@pytest.mark.classic
def test_errors_of_a_session_show_as_their_messages(tmp_path):
    environment = driver_environment()
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.classic
def test_other_java_errors_keep_their_stack_trace(spark, ranks):
    with pytest.raises(Py4JJavaError, match=r"IllegalStateException\n\tat java"):
        spark._jvm.java.util.ArrayList().iterator().remove()


@pytest.mark.classic
def test_a_python_that_executors_lack_is_named(spark, run, monkeypatch):
    monkeypatch.setattr(spark.sparkContext, "pythonExec", "/absent/python")

    with pytest.raises(Py4JJavaError) as caught:
        run(print)

    assert re.fullmatch(r'Cannot run program "/absent/python".*PYSPARK_PYTHON.*', str(caught.value))


@pytest.mark.classic
def test_a_python_without_numpy_is_named(spark, run, monkeypatch, tmp_path):
    venv.create(tmp_path, symlinks=True)
    monkeypatch.setattr(spark.sparkContext, "pythonExec", str(tmp_path / "bin/python"))

    message = rf"No module named 'numpy'.*{tmp_path}/bin/python\. .*PYSPARK_PYTHON"
    with pytest.raises(PythonRankException, match=message), collective_errors():
        run(print)


def test_a_python_without_the_functions_module_is_named(run):
    message = rf"No module named 'absent'\n.*{re.escape(sys.executable)}\. .*PYSPARK_PYTHON"
    with pytest.raises(PythonRankException, match=message), collective_errors():
        run(lambda comm: __import__("absent"))
