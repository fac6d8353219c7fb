"""Copies columns out of a shard, with bounded memory."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from pyspark.sql import types

from spark_collectives._comm.shard import Shard
from spark_collectives._loader.columns import (
    BooleanWriter,
    DenseColumn,
    HostColumn,
    ObjectWriter,
    RaggedWriter,
    SparseWriter,
)
from spark_collectives._loader.spool import Spool

#: A column up to this size is copied in one piece, which is fastest.
_WHOLE_BYTES = 512 << 20
_PIECE_BYTES = 32 << 20
_PIECE_ROWS = 256
#: A large column stays sparse if at most one in so many of its elements is stored.
_SPARSE_RATIO = 16

#: The types of ``Shard.to_numpy``.
_DTYPES: dict[type, np.dtype[Any]] = {
    types.ByteType: np.dtype(np.int8),
    types.ShortType: np.dtype(np.int32),
    types.IntegerType: np.dtype(np.int32),
    types.LongType: np.dtype(np.int64),
    types.FloatType: np.dtype(np.float32),
    types.DoubleType: np.dtype(np.float64),
}


def read_columns(shard: Shard, names: Sequence[str]) -> list[HostColumn]:
    """Return the columns of a shard that has rows."""
    fields = [_field(shard.schema, name) for name in names]
    writers: dict[str, ObjectWriter] = {}
    large: list[str] = []
    columns: dict[str, HostColumn] = {}
    for name, kind in {field.name: field.dataType for field in fields}.items():
        if writer := _writer(shard, name, kind):
            writers[name] = writer
        elif _dense_bytes(shard, name, kind) > _WHOLE_BYTES:
            large.append(name)
        else:
            columns[name] = DenseColumn(shard.to_numpy(name))
    if large:
        columns.update(_read_in_pieces(shard, large))
    if writers:
        columns.update(_read_values(shard, writers))
    return [columns[field.name] for field in fields]


def _field(schema: types.StructType, name: str) -> types.StructField:
    found = [field for field in schema if field.name == name]
    found = found or [field for field in schema if field.name.lower() == name.lower()]
    if not found:
        raise ValueError(f"The input has no column '{name}'. Its columns are {schema.names}.")
    if len(found) > 1:
        raise ValueError(
            f"The name '{name}' is ambiguous among the columns {schema.names}. Rename them apart "
            "first."
        )
    return found[0]


def _writer(shard: Shard, name: str, kind: types.DataType) -> ObjectWriter | None:
    """Return what takes a column value by value, or None if the JVM can give it as an array."""
    if isinstance(kind, types.BooleanType):
        return BooleanWriter(name)
    if _is_vector(kind):
        is_large = _dense_bytes(shard, name, kind) > _WHOLE_BYTES
        return SparseWriter(name) if is_large and _is_sparse(shard, name) else None
    element = _element(kind)
    if not isinstance(element, types.NumericType):
        return ObjectWriter(name)
    if type(element) not in _DTYPES:
        raise ValueError(
            f"Column '{name}' cannot be a tensor, because it is {kind.simpleString()}. Cast its "
            "numbers to float or double first."
        )
    try:
        shard.width(name)
    except ValueError:
        # All ranks know each other's lengths, so they all come here.
        return RaggedWriter(name, _DTYPES[type(element)])
    return None


def _is_vector(kind: types.DataType) -> bool:
    # By name, since importing pyspark.ml takes a second.
    return type(kind).__name__ == "VectorUDT"


def _element(kind: types.DataType) -> types.DataType:
    if _is_vector(kind):
        return types.DoubleType()
    return kind.elementType if isinstance(kind, types.ArrayType) else kind


def _dense_bytes(shard: Shard, name: str, kind: types.DataType) -> int:
    return shard.row_count * shard.width(name) * _DTYPES[type(_element(kind))].itemsize


def _is_sparse(shard: Shard, name: str) -> bool:
    sample = [vector for (vector,) in islice(shard.rows([name]), _PIECE_ROWS) if vector is not None]
    stored = sum(len(vector.values) for vector in sample)
    return stored * _SPARSE_RATIO <= len(sample) * shard.width(name)


def _read_in_pieces(shard: Shard, names: list[str]) -> Iterator[tuple[str, HostColumn]]:
    spools = {name: Spool() for name in names}
    layouts = {}
    for piece in shard.batches(_PIECE_BYTES):
        for name, spool in spools.items():
            values = piece.to_numpy(name)
            spool.write(values)
            layouts[name] = values.dtype, (shard.row_count, *values.shape[1:])
    piece.close()
    for name, (dtype, shape) in layouts.items():
        yield name, DenseColumn(spools[name].finish().view(dtype).reshape(shape), spools[name])


def _read_values(
    shard: Shard, writers: dict[str, ObjectWriter]
) -> Iterator[tuple[str, HostColumn]]:
    rows = shard.rows(list(writers))
    while piece := list(islice(rows, _PIECE_ROWS)):
        for writer, values in zip(writers.values(), zip(*piece, strict=True), strict=True):
            writer.write(values)
    return ((name, writer.finish()) for name, writer in writers.items())
