"""Reads the values of ``run`` from the driver's JVM, which holds only a few pieces at a time."""

import base64
import io
from typing import Any

from spark_collectives._values.unpickler import Unpickler


def read_values(source: Any) -> list[Any]:
    """Return the values of one run, from the JVM's ``RankValues``."""
    values: list[Any] = []
    sizes = list(source.sizes())
    while len(values) < len(sizes):
        data = _read(source, sizes[len(values)])
        if data is None:
            values, sizes = [], list(source.sizes())
        else:
            # Only rank 0 of a training has a value.
            values.append(Unpickler(data).load() if sizes[len(values)] else None)
    return values


def _read(source: Any, size: int) -> io.BytesIO | None:
    """Return nothing if the stage has had to run again."""
    data = io.BytesIO()
    while data.tell() < size:
        if (piece := source.nextAsText()) is None:
            return None
        data.write(base64.b64decode(piece))
    data.seek(0)
    return data
