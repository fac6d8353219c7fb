"""Runs the training processes on this host, under a small JVM of their own and with no task."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, cast

from spark_collectives._jvm.classes import ENTRY_POINT
from spark_collectives._protocol.errors import CollectiveException
from spark_collectives._protocol.messages import EXCEPTIONS, Status
from spark_collectives._testing.local_group import class_path, java_command
from spark_collectives._torch.launcher import launch
from spark_collectives._torch.training import Training

_JOIN_SECONDS = 60.0


def run_locally(training: Training, size: int, settings: Mapping[str, str]) -> bytes | None:
    """Return rank 0's pickled value, if it gave one."""
    if not any(Path(class_path()[-1]).parent.glob("spark-core_*")):
        raise RuntimeError(
            "local_mode=True needs Java and Spark's jars on this host, which pyspark-client lacks. "
            "Install pyspark, or pass local_mode=False to train on the cluster."
        )
    options = ["-Dlog4j2.level=WARN", "-XX:+UseSerialGC"]
    main = [ENTRY_POINT, "--training", str(size), *chain.from_iterable(settings.items())]
    threads: list[threading.Thread] = []

    def start(target: Callable[..., None], *arguments: object) -> None:
        # Jupyter finds the cell for a thread's output in a context variable.
        thread = threading.Thread(
            target=copy_context().run, args=(target, *arguments), name="collectives", daemon=True
        )
        threads.append(thread)
        thread.start()

    with (
        tempfile.TemporaryDirectory(prefix="collectives-") as directory,
        subprocess.Popen(
            java_command([*options, *main]),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            # Otherwise Spark's classes warn of a host name that nothing here uses.
            env={**os.environ, "SPARK_LOCAL_IP": "127.0.0.1"},
        ) as jvm,
    ):
        value = Path(directory, "value")
        lines = cast("IO[str]", jvm.stdout)
        start(_show, jvm.stderr)
        try:
            for line in lines:
                kind, _, rest = line.rstrip("\n").partition(" ")
                if kind == "rank":
                    start(_launch, replace(training, value_path=str(value)), rest)
                elif kind == "end":
                    if (status := Status[rest.split()[0]]) is not Status.OK:
                        raise EXCEPTIONS[status](lines.read().rstrip())
                    return value.read_bytes() if value.exists() else None
            raise CollectiveException("The JVM that supervises the training ended early.")
        finally:
            # The JVM halts once its input is closed, and each launcher then kills its process.
            cast("IO[str]", jvm.stdin).close()
            for thread in threads:
                thread.join(_JOIN_SECONDS)


def _launch(training: Training, connection_info: str) -> None:
    directory = os.path.dirname(connection_info.split(" ", 1)[1])
    # If the group fails before this rank has connected, the JVM has the cause.
    with suppress(FileNotFoundError, ConnectionError, CollectiveException):
        launch(training, connection_info, os.path.join(directory, "output"))


def _show(lines: IO[str]) -> None:
    for line in lines:
        print(line, end="", file=sys.stderr, flush=True)
