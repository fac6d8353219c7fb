"""A shard's columns on the host, in forms from which any rows can be taken."""

import math
import pickle
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from spark_collectives._loader.spool import Spool


class DenseColumn:
    """Rows of one shape, which make one tensor."""

    def __init__(self, values: NDArray[Any], spool: Spool | None = None) -> None:
        self.values = values
        self.nbytes = values.nbytes
        self._spool = spool

    def take(self, rows: NDArray[np.int64]) -> torch.Tensor:
        return torch.from_numpy(self.values.take(rows, axis=0))

    def read_ahead(self, rows: range) -> None:
        if self._spool:
            row_bytes = self.values.itemsize * math.prod(self.values.shape[1:])
            self._spool.read_ahead(rows.start * row_bytes, rows.stop * row_bytes)


class EncodedColumn:
    """Rows of any size, each as bytes, of which ``decode`` makes a batch."""

    def __init__(self, data: Spool, offsets: Spool, decode: Callable[[list[Any]], Any]) -> None:
        self.nbytes = data.size + offsets.size
        self._spool = data
        self._data = data.finish().data
        self._offsets = offsets.finish().view(np.int64)
        self._decode = decode

    def take(self, rows: NDArray[np.int64]) -> Any:
        bounds = zip(self._offsets[rows].tolist(), self._offsets[rows + 1].tolist(), strict=True)
        return self._decode([self._data[start:stop] for start, stop in bounds])

    def read_ahead(self, rows: range) -> None:
        self._spool.read_ahead(int(self._offsets[rows.start]), int(self._offsets[rows.stop]))


HostColumn = DenseColumn | EncodedColumn


class ObjectWriter:
    """Makes a column of Python values, whose batch is a list."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._data = Spool()
        self._offsets = Spool()
        self._offsets.write(np.zeros(1, np.int64))

    def write(self, values: Sequence[Any]) -> None:
        encoded = [self._encode(value) for value in values]
        self._offsets.write(self._data.size + np.cumsum(list(map(len, encoded)), dtype=np.int64))
        self._data.write(b"".join(encoded))

    def finish(self) -> HostColumn:
        return EncodedColumn(self._data, self._offsets, _unpickle)

    def _encode(self, value: Any) -> bytes:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def _null_error(self) -> ValueError:
        return ValueError(
            f"Column '{self._name}' cannot be a tensor, because it holds nulls. Drop or fill them "
            "first."
        )


class BooleanWriter(ObjectWriter):
    def finish(self) -> HostColumn:
        return DenseColumn(self._data.finish().view(np.bool_), self._data)

    def _encode(self, value: bool | None) -> bytes:
        if value is None:
            raise self._null_error()
        return bytes([value])


class RaggedWriter(ObjectWriter):
    """Makes a column of arrays that differ in length, whose batch is a list of tensors."""

    def __init__(self, name: str, dtype: np.dtype[Any]) -> None:
        super().__init__(name)
        self._dtype = dtype

    def finish(self) -> HostColumn:
        return EncodedColumn(self._data, self._offsets, partial(_tensors, self._dtype))

    def _encode(self, value: list[float | None] | None) -> bytes:
        if value is None or None in value:
            raise self._null_error()
        return np.array(value, self._dtype).tobytes()


class SparseWriter(ObjectWriter):
    """Makes a column of vectors that are filled with zeros only once they are in a batch."""

    def finish(self) -> HostColumn:
        return EncodedColumn(self._data, self._offsets, _filled)

    def _encode(self, value: Any) -> bytes:
        if value is None:
            raise self._null_error()
        return super()._encode(value)


def _unpickle(rows: list[memoryview]) -> list[Any]:
    return list(map(pickle.loads, rows))


def _tensors(dtype: np.dtype[Any], rows: list[memoryview]) -> list[torch.Tensor]:
    return [torch.from_numpy(np.frombuffer(row, dtype).copy()) for row in rows]


def _filled(rows: list[memoryview]) -> torch.Tensor:
    return torch.from_numpy(np.stack([vector.toArray() for vector in _unpickle(rows)]))
