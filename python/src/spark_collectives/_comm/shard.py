"""The input rows of one rank."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import Row
from pyspark.sql.types import StructType

from spark_collectives._arrays.adapter import Array, ArrayFactory
from spark_collectives._arrays.host_adapters import make_numpy
from spark_collectives._comm.client import JvmClient
from spark_collectives._protocol.errors import CollectiveException
from spark_collectives._protocol.messages import NONE, Request

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from scipy.sparse import csr_array

    from spark_collectives._values.column_type import ColumnType


class Shard:
    """The input rows of one rank, which stay in the JVM until they are asked for.

    All that it returns is a copy, which belongs to the caller. No method talks to other ranks, so
    ranks need not agree on which ones they call. A rank with no rows still has the right types.
    """

    def __init__(self, client: JvmClient, handle: int, row_count: int) -> None:
        #: The number of rows on this rank, which may be zero.
        self.row_count = row_count
        self._client = client
        self._handle = handle

    def __repr__(self) -> str:
        return f"Shard(row_count={self.row_count})"

    @cached_property
    def schema(self) -> StructType:
        """The schema of the rows."""
        reply = self._client.request(Request.SCHEMA, self._handle)
        return StructType.fromJson(json.loads(reply.data))

    def width(self, name: str) -> int:
        """Return the elements in each row of a column. It is the same on all ranks."""
        return self._client.request(Request.WIDTH, self._handle, data=name.encode()).words[0]

    def to_numpy(self, name: str | Sequence[str]) -> NDArray[Any]:
        """Return a column of numbers as ``(rows,)``, or of arrays or vectors as ``(rows, width)``.

        A sparse vector is filled with zeros. A list of names gives columns of numbers side by side,
        as ``(rows, len(names))`` of their common type. Nulls, rows of unequal length and other
        types raise ``ValueError``.
        """
        if isinstance(name, str):
            values: NDArray[Any] = self._column(name, make_numpy)
            return values
        columns = [self.to_numpy(each) for each in name]
        for each, column in zip(name, columns, strict=True):
            if column.ndim > 1:
                raise ValueError(f"Column '{each}' holds arrays or vectors. Read it by itself.")
        return np.stack(columns, axis=1) if columns else np.empty((self.row_count, 0))

    def to_scipy(self, name: str) -> "csr_array":
        """Return a column of MLlib vectors without their zeros, as ``(rows, width)``."""
        from scipy.sparse import csr_array

        reply = self._client.request(Request.SPARSE_COLUMN, self._handle, data=name.encode())
        *parts, width = reply.words
        offsets, indices, values = (self._client.fetch(parts[at:], make_numpy) for at in (0, 3, 6))
        return csr_array((values, indices, offsets), shape=(self.row_count, width))

    def column(self, name: str) -> Array:
        """Return :meth:`to_numpy`'s array on the rank's device: a :class:`DeviceArray` on NCCL."""
        return self._column(name, self._client.binder.default_factory)

    def _column(self, name: str, factory: ArrayFactory) -> Array:
        *value, width = self._client.request(Request.COLUMN, self._handle, data=name.encode()).words
        flat = self._client.fetch(value, factory)
        return flat if width == NONE else flat.reshape((self.row_count, width))

    def to_arrow(self) -> "pa.Table":
        """Return all rows, with the types that Spark itself gives them in Arrow.

        A year-month interval, which pyarrow cannot read, is a number of months.
        """
        return self._table()[0]

    def to_pandas(self) -> "pd.DataFrame":
        """Return :meth:`to_arrow`'s table as a pandas frame. Timestamps keep their time zone.

        A column that NumPy's types would change, such as huge integers with nulls, gets one of
        pandas' nullable or Arrow dtypes.
        """
        from spark_collectives._values.to_pandas import to_pandas

        return to_pandas(*self._table(), self._client.time_zone)

    def rows(self, names: Sequence[str] | None = None) -> Iterator[Row]:
        """Return the rows from the first, with all columns or these. It may be called again.

        Values are Arrow's Python values, or else PySpark's objects, such as MLlib's vectors.
        """
        from spark_collectives._values.to_python import to_python

        schema, kinds, batches = self._record_batches()
        if missing := [name for name in names or () if schema.names.count(name) != 1]:
            raise ValueError(f"The shard has no single column '{missing[0]}' in {schema.names}.")
        chosen = range(len(kinds)) if names is None else list(map(schema.names.index, names))
        make_row = Row(*(schema.names[at] for at in chosen))
        for batch in batches:
            columns = [to_python(batch[at], kinds[at], self._client.time_zone) for at in chosen]
            yield from map(make_row, *columns) if columns else repeat(make_row(), batch.num_rows)

    def _table(self) -> "tuple[pa.Table, list[ColumnType]]":
        import pyarrow as pa

        schema, kinds, batches = self._record_batches()
        return pa.Table.from_batches(batches, schema), kinds

    def _record_batches(self) -> "tuple[pa.Schema, list[ColumnType], Iterator[pa.RecordBatch]]":
        import pyarrow as pa

        from spark_collectives._values.column_type import read_schema

        zone = self._client.time_zone.label.encode()
        reply = self._client.request(Request.ARROW_BATCHES, self._handle, data=zone)
        schema, kinds = read_schema(reply.data)
        values = self._iterate(reply.words[0])
        messages = (pa.py_buffer(self._client.fetch(value, make_numpy)) for value in values)
        return schema, kinds, (pa.ipc.read_record_batch(data, schema) for data in messages)

    def batches(self, max_bytes: int = 256 << 20) -> Iterator["Shard"]:
        """Return the rows as consecutive smaller shards, for data that is larger than memory.

        Each holds at most ``max_bytes``, or else one row, and is closed when the next is taken.
        Ranks may have different numbers of batches, and an empty rank has none.
        """
        (cursor,) = self._client.request(Request.BATCHES, self._handle, max_bytes).words
        return self._shards(cursor)

    def _shards(self, cursor: int) -> Iterator["Shard"]:
        previous = None
        for description in self._iterate(cursor):
            if previous is not None:
                previous.close()
            previous = Shard(self._client, *description)
            yield previous

    def _iterate(self, cursor: int) -> Iterator[tuple[int, ...]]:
        while item := self._client.request(Request.NEXT, cursor).words:
            yield item
        self._client.request(Request.DROP, cursor)

    def close(self) -> None:
        """Free the rows before the rank ends, as a loop over ``all_gather(shard)`` should."""
        self._client.request(Request.DROP, self._handle)

    def __enter__(self) -> "Shard":
        return self

    def __exit__(self, *unused: object) -> None:
        with suppress(CollectiveException):
            self.close()
