"""Ranks as threads, for unit tests."""

import operator
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Generic, TypeVar

from spark_collectives._comm.communicator import Communicator
from spark_collectives._driver.local_jvm import serve_group
from spark_collectives._jvm.classes import ENTRY_POINT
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


def run_on_jvm(
    main: Sequence[str], function: Callable[[Communicator], T], more_classes: Sequence[str] = ()
) -> list[T]:
    """Start a JVM that serves a local group, and run each of its ranks in a thread."""
    ranks = _RankThreads(function)
    return ranks.outcome(*serve_group(main, ranks.start, more_classes=more_classes))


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
