"""Reads the values of ``run`` from the JVM, which holds only a few pieces at a time."""

import io
from collections.abc import Callable
from typing import Any

from spark_collectives._values.unpickler import Unpickler


def read_values(
    sizes_of_run: Callable[[], list[int]], next_bytes: Callable[[], bytes | None]
) -> list[Any]:
    """Return the values of one run, by the methods of the JVM's ``RankValues``."""
    values: list[Any] = []
    sizes = sizes_of_run()
    while len(values) < len(sizes):
        data = _read(next_bytes, sizes[len(values)])
        if data is None:
            values, sizes = [], sizes_of_run()
        else:
            # Only rank 0 of a training has a value.
            values.append(Unpickler(data).load() if sizes[len(values)] else None)
    return values


def _read(next_bytes: Callable[[], bytes | None], size: int) -> io.BytesIO | None:
    """Return nothing if the stage has had to run again."""
    data = io.BytesIO()
    while data.tell() < size:
        if (piece := next_bytes()) is None:
            return None
        data.write(piece)
    data.seek(0)
    return data
