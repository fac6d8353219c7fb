"""Bytes that are written once and read at random."""

import mmap
import os
import tempfile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

_MEMORY_BYTES = 256 << 20


def local_directory() -> str:
    """Return Spark's scratch directory, which Spark clears even if this process is killed."""
    return os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or tempfile.gettempdir()


class Spool:
    """Holds its bytes in memory while they are few, and else in a mapped file that has no name.

    The system then keeps as much of the file in memory as it has room for.
    """

    def __init__(self) -> None:
        self.size = 0
        self._buffer = bytearray()
        self._file: IO[bytes] | None = None
        self._mapping: mmap.mmap | None = None

    def write(self, data: bytes | NDArray[Any]) -> None:
        view = memoryview(data) if isinstance(data, bytes) else data.ravel().view(np.uint8).data
        self.size += len(view)
        self._buffer += view
        if len(self._buffer) > _MEMORY_BYTES:
            self._spill()

    def _spill(self) -> IO[bytes]:
        directory = local_directory()
        try:
            self._file = self._file or tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
            self._file.write(self._buffer)
            self._file.flush()
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot spill a rank's rows to {directory}: {error.strerror}. Give "
                "spark.local.dir more room, or use more processes.",
            ) from None
        self._buffer = bytearray()
        return self._file

    def finish(self) -> NDArray[np.uint8]:
        """Return all that was written."""
        if self._file is None:
            return np.frombuffer(self._buffer, np.uint8)
        with self._spill() as file:
            self._mapping = mmap.mmap(file.fileno(), self.size)
        return np.frombuffer(self._mapping, np.uint8)

    def read_ahead(self, start: int, stop: int) -> None:
        """Have the system start to read these bytes, which would else come a page at a time."""
        if self._mapping is not None and start < stop:
            start -= start % mmap.PAGESIZE
            self._mapping.madvise(mmap.MADV_WILLNEED, start, stop - start)
