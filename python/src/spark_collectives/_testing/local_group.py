"""Ranks as threads, for unit tests."""

import operator
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Generic, TypeVar, cast

import pyspark

from spark_collectives._comm.communicator import Communicator
from spark_collectives._jvm.classes import ENTRY_POINT
from spark_collectives._jvm.jars import bundle
from spark_collectives._protocol.errors import CollectiveException
from spark_collectives._protocol.messages import EXCEPTIONS, Status
from spark_collectives._worker.runner import RankRunner

T = TypeVar("T")

_GRACE_SECONDS = 1.0


class LocalGroup:
    """Runs ranks as threads, without starting Spark, for unit tests of code that takes a ``comm``.

    They use the CPU backend of a small JVM, and fail as they would in a stage.
    """

    @staticmethod
    def run(
        ranks: int,
        function: Callable[[Communicator], T],
        settings: Mapping[str, str] | None = None,
    ) -> list[T]:
        """Run ``function`` on each rank, and return their values in rank order.

        If a rank raises an exception, so does this. ``settings`` are ``spark.collectives.*``
        settings, such as a short timeout. A thread that never returns is left behind.
        """
        pairs = map(str, chain.from_iterable((settings or {}).items()))
        main = [ENTRY_POINT, str(operator.index(ranks)), *pairs]
        return run_on_jvm(main, function)


def class_path() -> list[str]:
    jars = Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent, "jars")
    scala = "2.12" if any(jars.glob("spark-core_2.12-*")) else "2.13"
    return [str(bundle(scala)), str(jars / "*")]


def java_command(arguments: Sequence[str], more_classes: Sequence[str] = ()) -> list[str]:
    java = Path(os.environ["JAVA_HOME"], "bin", "java") if os.environ.get("JAVA_HOME") else "java"
    return [str(java), "-cp", os.pathsep.join([*class_path(), *more_classes]), *arguments]


def run_on_jvm(
    main: Sequence[str], function: Callable[[Communicator], T], more_classes: Sequence[str] = ()
) -> list[T]:
    """Start a JVM that serves a local group, and run each of its ranks in a thread."""
    command = java_command(main, more_classes)
    ranks = _RankThreads(function)
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, encoding="utf-8"
        ) as jvm,
    ):
        # The JVM halts once its input is closed, as it is on any way out of this block.
        lines = cast("IO[str]", jvm.stdout)
        for line in lines:
            kind, _, rest = line.rstrip("\n").partition(" ")
            if kind == "rank":
                ranks.start(rest)
            elif kind == "end":
                status, failed_rank = rest.split()
                return ranks.outcome(Status[status], int(failed_rank), lines.read().rstrip())
        log.seek(0)
        raise CollectiveException(f"The local group's JVM ended early:\n{log.read()[-4000:]}")


class _RankThreads(Generic[T]):
    def __init__(self, function: Callable[[Communicator], T]) -> None:
        self._function = function
        self._threads: list[threading.Thread] = []
        self._values: dict[int, T] = {}
        self._errors: dict[int, BaseException] = {}

    def start(self, connection_info: str) -> None:
        thread = threading.Thread(
            target=self._run, args=(connection_info,), name="collectives-rank", daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def _run(self, connection_info: str) -> None:
        # If the group fails before this rank has connected, the JVM has the cause.
        with suppress(OSError, CollectiveException):
            runner = RankRunner(connection_info)
            try:
                self._values[runner.communicator.rank] = self._function(runner.communicator)
                runner.finish()
            except BaseException as error:
                self._errors[runner.communicator.rank] = error
                runner.fail(error)
            finally:
                runner.connection.close()

    def outcome(self, status: Status, failed_rank: int, message: str) -> list[T]:
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        if status is Status.OK:
            return [self._values[rank] for rank in range(len(self._threads))]
        raise self._errors.get(failed_rank) or EXCEPTIONS[status](message)
