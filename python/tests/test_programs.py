"""Whole programs, each with a JVM of its own: the examples, and the ways to start a session."""

import json
import subprocess
import zipfile
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

from spark_collectives import configure
from support import BACKEND, SCALA, SPARK_HOME, driver_environment

SPARK_SUBMIT = SPARK_HOME / "bin/spark-submit"

PROGRAM = """
import json, pytest
from pyspark.sql import SparkSession
from spark_collectives import Collectives, configure

with SparkSession.builder.getOrCreate() as plain:
    with pytest.raises(RuntimeError, match="started without spark.plugins"):
        Collectives.on(plain.range(1))
    with pytest.raises(RuntimeError, match="Stop it, and start it with"):
        configure(SparkSession.builder).getOrCreate()

for _ in range(2):
    builder = configure(SparkSession.builder, cuda=12).config("spark.plugins", "Own")
    with builder.getOrCreate() as spark:
        result = Collectives.on(spark.range(1)).map_ranks(lambda c, s: {"n": [c.size]}, "n int")
        sizes = [row.n for row in result.collect()]
        settings = [spark.conf.get(key).split(",") for key in ("spark.jars", "spark.plugins")]
print(json.dumps([sizes, *settings]))
"""

PLUGIN = """
public class Own implements org.apache.spark.api.plugin.SparkPlugin {
  public org.apache.spark.api.plugin.DriverPlugin driverPlugin() { return null; }
  public org.apache.spark.api.plugin.ExecutorPlugin executorPlugin() { return null; }
}
"""


def last_line(*command, cwd):
    environment = driver_environment()
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def test_configure_appends_to_the_users_settings_under_spark_submit(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "Own.java").write_text(PLUGIN)
    jars = SPARK_HOME / "jars" / "*"
    subprocess.run(["javac", "-proc:none", "-cp", jars, "Own.java"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(tmp_path / "own.jar", "w") as jar:
        jar.write(tmp_path / "Own.class", "Own.class")

    sizes, jars, plugins = last_line(
        SPARK_SUBMIT, "--master", "local[2]", "--jars", "own.jar", "program.py", cwd=tmp_path
    )

    assert sizes == [2, 2]
    bundle = f"spark-collectives-cuda12_{SCALA}-bundle.jar"
    assert [Path(jar).name for jar in jars] == ["own.jar", bundle]
    assert plugins == ["Own", "io.sparkcollectives.CollectivesPlugin"]


def test_an_unknown_cuda_is_refused():
    with pytest.raises(ValueError, match="cuda must be 12 or 13, but is 11"):
        configure(SparkSession.builder, cuda=11)


def test_the_statistics_example(run_example):
    result = run_example("stats.py")

    assert (result["backend"], result["rows"], sum(result["rowsPerRank"])) == (BACKEND, 1797, 1797)
    assert sum(result["mean"]) * 1797 == pytest.approx(561_718)
    assert result["strongestCorrelation"] == pytest.approx(0.937622622433, abs=1e-9)


def test_the_classifier_example(run_example):
    result = run_example("classifier.py")

    assert result["backend"] == BACKEND
    assert result["accuracy"] > 0.9
