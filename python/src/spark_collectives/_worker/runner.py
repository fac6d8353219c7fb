"""Connects to the JVM, runs the user's function, and reports how it ended."""

import os
import pickle
import struct
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from uuid import UUID

from spark_collectives._arrays.rank_device import RankDevice
from spark_collectives._comm.client import JvmClient
from spark_collectives._comm.communicator import Communicator
from spark_collectives._comm.shard import Shard
from spark_collectives._protocol.connection import Connection
from spark_collectives._protocol.errors import CollectiveException, format_traceback
from spark_collectives._protocol.messages import Request
from spark_collectives._worker import output, zip_importers


class RankRunner:
    """A rank that is connected to its JVM. It ends with :meth:`finish` or :meth:`fail`."""

    def __init__(self, connection_info: str) -> None:
        self.connection = Connection(connection_info)
        _, (high, low, attempt, *info), self._output_schema = self.connection.receive()
        device = RankDevice(UUID(bytes=struct.pack(">qq", high, low)) if high or low else None)
        device.select()
        self._client = JvmClient(self.connection, device, attempt)
        self.communicator = Communicator(self._client, *info[:4])
        self.shards = [Shard(self._client, *info[at : at + 2]) for at in range(4, len(info), 2)]

    def emit(self, result: object) -> None:
        if result is not None:
            # Ranks that return nothing need no Arrow.
            from spark_collectives._worker.result_encoder import encode

            # A result may be a view of an array that a call has yet to fill.
            self._client.wait_for_all()
            if isinstance(result, Iterator):
                result = self._once_written(result)
            for message in encode(result, self._output_schema, self._client.time_zone):
                self._client.emit(memoryview(message).cast("B"))

    def _once_written(self, pieces: Iterator[object]) -> Iterator[object]:
        for piece in pieces:
            if piece is not None:
                self._client.check_no_group("yield")
                self._client.wait_for_writes()
                yield piece

    def finish(self) -> None:
        output.flush()
        self._client.finish()

    def fail(self, error: BaseException, heading: str = "") -> None:
        """Make an error the rank's cause, and keep all memory until the JVM has ended the rank."""
        output.flush()
        with suppress(CollectiveException):
            self.connection.send(Request.RAISE, data=heading.encode() + format_traceback(error))
            self.connection.wait_closed()


def run_task(pickled_function: bytes, partition: int, records: Iterable[bytes]) -> list[bytes]:
    """Run a rank in one of Spark's Python workers."""
    connection_info, *for_output = (record.decode() for record in records)
    if connection_info == "launch":
        # The function starts a training process, and that is the rank.
        pickle.loads(pickled_function)(*for_output)
    else:
        with output.sent_to(*for_output) if for_output else nullcontext():
            _run(pickled_function, connection_info)
    zip_importers.forget_redundant()
    return []


def _run(pickled_function: bytes, connection_info: str) -> None:
    runner = RankRunner(connection_info)
    returning = threading.Event()

    def exit_with_jvm() -> None:
        runner.connection.wait_closed()
        if not returning.is_set():
            os._exit(1)

    threading.Thread(target=exit_with_jvm, name="collectives-watch", daemon=True).start()
    try:
        function: Callable[..., object] = pickle.loads(pickled_function)
        runner.emit(function(runner.communicator, *runner.shards))
        returning.set()
        runner.finish()
    except BaseException as error:
        runner.fail(error)
        os._exit(1)
    runner.connection.close()
