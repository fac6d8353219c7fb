"""The socket to a rank's JVM.

A frame is two 32-bit lengths, that many 64-bit words, and that many bytes. No wait here has a
deadline of its own: the JVM holds them all, and disconnects when the rank ends.
"""

import os
import select
import socket
import struct
import time
import weakref
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from spark_collectives._protocol.errors import CollectiveException
from spark_collectives._protocol.messages import EXCEPTIONS, HANDSHAKE, Status

_HEADER = struct.Struct("<ii")
_ENDED = "This rank has ended. A communicator lives only until its rank's function returns."

#: Most replies come whole in one read of this size.
_READ_BYTES = 256

#: Waking a sleeping thread would take as long as a small collective does.
_SPIN_SECONDS = 1e-3


class Reply(NamedTuple):
    status: int
    words: tuple[int, ...]
    data: bytes


_BARE_OK = Reply(Status.OK, (), b"")
_BARE_OK_FRAME = struct.pack("<iiq", 1, 0, Status.OK)


class Connection:
    """One rank's connection. The caller lets one thread at a time use it."""

    def __init__(self, connection_info: str, spins: bool = True) -> None:
        self._spins = spins
        secret, path = connection_info.split(" ", 1)
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._unusable_reason: str | None = None
        self._received = b""
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)
        _OPEN.add(self)
        self._socket.connect(path)
        self._socket.sendall(bytes.fromhex(secret))
        if self.request(os.getpid()).data != HANDSHAKE:
            raise RuntimeError(
                "The spark-collectives jar and the Python package are of different versions. "
                "Take the jar out of spark.jars, so that configure adds the package's own."
            )

    def request(self, *words: int, data: bytes = b"") -> Reply:
        """Send a request and return its reply, or raise the error that the JVM met."""
        if self._unusable_reason is not None:
            raise RuntimeError(self._unusable_reason)
        frame = _frame(words, data)
        # If a signal's handler raises from here on, replies no longer match their requests.
        self._unusable_reason = "An earlier call of this rank was interrupted, so it cannot go on."
        self._write(frame)
        reply = self.receive()
        self._unusable_reason = None
        if reply.status > Status.STEP:
            raise EXCEPTIONS[reply.status](reply.data.decode())
        return reply

    def send(self, *words: int, data: bytes = b"") -> None:
        """Send a request that has no reply."""
        self._write(_frame(words, data))

    def _write(self, frame: bytes) -> None:
        try:
            self._socket.sendall(frame)
        except OSError as error:
            raise CollectiveException(_ENDED) from error

    def receive(self) -> Reply:
        if not self._received:
            if self._spins:
                self._spin()
            self._read(_READ_BYTES)
            if self._received == _BARE_OK_FRAME:
                self._received = b""
                return _BARE_OK
        count, size = _HEADER.unpack(self._take(_HEADER.size))
        body = self._take(8 * count + size)
        words = struct.unpack_from(f"<{count}q", body)
        return Reply(words[0], words[1:], body[8 * count :])

    def has_reply(self, seconds: float) -> bool:
        """Return whether :meth:`receive` has something to return or to raise, within a time."""
        return bool(self._received or self._readable.poll(1000 * seconds))

    def _spin(self) -> None:
        deadline = time.monotonic() + _SPIN_SECONDS
        while not self._readable.poll(0) and time.monotonic() < deadline:
            os.sched_yield()  # The JVM may be waiting for this very core.

    def _take(self, size: int) -> bytes:
        while len(self._received) < size:
            self._read(size - len(self._received))
        taken, self._received = self._received[:size], self._received[size:]
        return taken

    def _read(self, limit: int) -> None:
        try:
            more = self._socket.recv(limit)
        except OSError as error:
            raise CollectiveException(_ENDED) from error
        if not more:
            raise CollectiveException(_ENDED)
        self._received += more

    def wait_closed(self) -> None:
        """Return once either side has closed. Any thread may call it."""
        poller = select.poll()
        with suppress(ValueError):  # This side has closed already.
            poller.register(self._socket, select.POLLHUP)
            poller.poll()

    def close(self) -> None:
        self._unusable_reason = _ENDED
        with suppress(OSError):  # The JVM may have closed first.
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _close_in_child(self) -> None:
        self._unusable_reason = "A forked process cannot use its parent's communicator or shards."
        self._socket.close()


@lru_cache(64)
def _frame_format(words: int) -> struct.Struct:
    return struct.Struct(f"<ii{words}q")


def _frame(words: tuple[int, ...], data: bytes) -> bytes:
    try:
        return _frame_format(len(words)).pack(len(words), len(data), *words) + data
    except struct.error as error:
        raise ValueError(f"Ranks and counts must be integers of at most 64 bits: {error}") from None


_OPEN: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def _close_all_in_child() -> None:
    # A child that kept the socket, such as a data loader's, would hide its parent's death.
    for connection in list(_OPEN):
        connection._close_in_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_all_in_child)
