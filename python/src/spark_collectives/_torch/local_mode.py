"""Runs the training processes on this host, under a small JVM of their own and with no task."""

import os
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from spark_collectives._driver.local_jvm import serve_group
from spark_collectives._jvm.classes import ENTRY_POINT
from spark_collectives._protocol.errors import CollectiveException
from spark_collectives._protocol.messages import EXCEPTIONS, Status
from spark_collectives._torch.launcher import launch
from spark_collectives._torch.training import Training

_JVM_OPTIONS = ("-Dlog4j2.level=WARN", "-XX:+UseSerialGC")
_JOIN_SECONDS = 60.0


def run_locally(training: Training, size: int, settings: Mapping[str, str]) -> bytes | None:
    """Return rank 0's pickled value, if it gave one."""
    main = [ENTRY_POINT, "--training", str(size), *chain.from_iterable(settings.items())]
    launchers: list[threading.Thread] = []
    with tempfile.TemporaryDirectory(prefix="collectives-") as directory:
        value = Path(directory, "value")

        def start(connection_info: str) -> None:
            arguments = replace(training, value_path=str(value)), connection_info
            launchers.append(threading.Thread(None, _launch, "collectives-launcher", arguments))
            launchers[-1].start()

        try:
            status, _, message = serve_group([*_JVM_OPTIONS, *main], start, _show)
        finally:
            # The JVM is gone, so each launcher is killing its process.
            for launcher in launchers:
                launcher.join(_JOIN_SECONDS)
        if status is not Status.OK:
            raise EXCEPTIONS[status](message)
        return value.read_bytes() if value.exists() else None


def _launch(training: Training, connection_info: str) -> None:
    directory = os.path.dirname(connection_info.split(" ", 1)[1])
    # If the group fails before this rank has connected, the JVM has the cause.
    with suppress(FileNotFoundError, ConnectionError, CollectiveException):
        launch(training, connection_info, os.path.join(directory, "output"))


def _show(line: str) -> None:
    with suppress(Exception):  # No training fails for want of an open stream.
        print(line, end="", file=sys.stderr, flush=True)
