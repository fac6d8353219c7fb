"""A Spark Connect server in a process of its own, which only this host can reach."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from spark_collectives._jvm.classes import PLUGIN
from spark_collectives._jvm.jars import bundle
from support import SPARK_HOME, wait_until

SERVER = "org.apache.spark.sql.connect.service.SparkConnectServer"


def with_library():
    return {"spark.jars": bundle("2.13"), "spark.plugins": PLUGIN}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def connect_server(directory, settings):
    """Yield the address of a server that runs in a directory."""
    port = free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
        **settings,
    }
    command = [SPARK_HOME / "bin/spark-submit", "--class", SERVER]
    command += [f"--conf={key}={value}" for key, value in settings.items()]
    environment = {
        **os.environ,
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    log = Path(directory, "server.log")
    with (
        log.open("w") as output,
        subprocess.Popen(
            [*command, "spark-internal"],
            cwd=directory,
            env=environment,
            stdout=output,
            stderr=subprocess.STDOUT,
        ) as server,
    ):
        try:
            wait_until(lambda: server.poll() is not None or _listens(port), 120)
            assert server.poll() is None, log.read_text()[-4000:]
            yield f"sc://127.0.0.1:{port}"
        finally:
            server.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
